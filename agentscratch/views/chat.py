"""Talk to any agent, watch it work, stop it, and approve its calls.

An `Exchange` is one run, and a plugin of the agent for as long as that lasts. It holds what is not
yet in the history: the text so far, the calls under way, and a question that awaits a click. The
question shows the whole of what it asks about, and anything but a yes is a no.
"""

import asyncio
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from agentscratch.agent import Plugin
from agentscratch.tools import ToolResult
from agentscratch.views.blocks import Json, Pen
from agentscratch.views.live import LiveView, button, frame, reveal, scrolling, text_box, widgets
from agentscratch.views.markup import as_json, dim, div, escape, for_notebook
from agentscratch.views.transcript import draw_ending, draw_messages, reply_blocks, row

if TYPE_CHECKING:
    from agentscratch.coder.approvals import Answer, Question


@dataclass
class Asked:
    drawn: str
    always: bool
    answers: SimpleQueue[tuple[str, str]] = field(default_factory=SimpleQueue)


class Exchange(Plugin):
    def __init__(self, agent: Any, approve: frozenset[str]) -> None:
        self.agent, self.approve = agent, approve
        self.run: Any = None
        self.asked: Asked | None = None
        self.text, self.stopped = "", False
        self.content: list[Json] = []
        self.results: dict[str, Json] = {}
        self.notes: list[str] = []

    def stop(self) -> None:
        self.stopped = True
        if self.run:
            self.run.cancel("You stopped the run.")

    def ask(self, reason: str, preview: str, always: str | None = None) -> tuple[str, str]:
        "Wait for a choice and its reason, or for the run to end."
        covers = div("dim", escape(f"Always would cover: {always}")) if always else ""
        shown = div("code", escape(preview), style="max-height:300px;overflow:auto")
        drawn = div("notice", f"<b>{escape(reason)}</b>", shown, covers)
        with self.run.prompt_lock:
            asked = self.asked = Asked(drawn, bool(always))
            try:
                while not self.run.cancelled:
                    with suppress(Empty):
                        return asked.answers.get(timeout=0.05)
                return "deny", "The run was stopped."
            finally:
                self.asked = None

    def before_run(self, run: Any) -> None:
        if run.agent is self.agent:
            self.run = run
            if self.stopped:
                self.stop()

    def before_model(self, run: Any) -> None:
        if run is self.run:
            self.content, self.results = [], {}

    def around_tool(self, run: Any, call: Any, proceed: Callable[[Any], Any]) -> Any:
        if call.name in self.approve:
            choice, why = self.ask(f"May {call.name} run?", as_json(call.input, 2))
            if choice != "allow":
                return ToolResult(f"Not run. The user said no. {why}".strip(), is_error=True)
        return proceed(call)

    def on_event(self, run: Any, event: Any) -> None:
        if event.kind == "notice":
            self.notes.append(div("notice", escape(event.text)))
        elif run is not self.run:
            return
        elif event.kind == "text_delta":
            self.text += event.text
        elif event.kind == "retry":
            self.text = ""
            self.notes.append(div("notice", escape(f"Trying again. {event.error}")))
        elif event.kind == "model_replied":
            self.text, self.content = "", event.reply.content
        elif event.kind == "tool_finished":
            self.results[event.call.id] = event.result.block(event.call.id)

    def draw(self) -> str:
        pen = Pen(20_000)
        text = [div("said text", escape(self.text))] if self.text else []
        working = div("said", dim("Waiting for you…" if self.asked else "Working…"))
        return row("assistant", *text or reply_blocks(self.content, self.results, pen), working)


# The run has a thread and an event loop of its own. Under `arun` it can walk away from a model or a
# tool that hangs, so Stop always works. The box is redrawn ten times a second at most, however fast
# the text comes.
class ChatBox(LiveView):
    "A chat with `agent`. The tools named in `approve` wait for a click before they run."

    _invitation = "chat"

    def __init__(self, agent: Any, *, approve: Iterable[str] = (), prompt: str = "") -> None:
        if not hasattr(agent, "arun"):
            raise TypeError(f"ChatBox needs an Agent, not {type(agent).__name__}.")
        if isinstance(approve, str):
            raise TypeError(f"approve must be a list of names, such as [{approve!r}].")
        self._agent, self._approve, self._prompt = agent, frozenset(approve), prompt
        if unknown := [name for name in self._approve if not agent.tools.get(name)]:
            raise ValueError(
                f"approve names {unknown[0]!r}, and the agent has no tool of that name."
            )
        self._exchange: Exchange | None = None
        self._shown: Asked | None = None
        self._notes: list[str] = []
        self._made: Any = None
        self._drawn: list[Json] | None = None

    def ask(self, question: "Question") -> "Answer":
        "An `ask` for `Approvals`, which puts its questions in this box."
        from agentscratch.coder.approvals import Answer

        if not (exchange := self._exchange) or not exchange.run:
            return Answer(False, reason="Only a run started in the chat box can ask for approval.")
        choice, why = exchange.ask(question.reason, question.preview, question.always)
        return Answer(choice != "deny", always=choice == "always", reason=why)

    def _still(self) -> str:
        drawn = draw_messages(self._agent.history, Pen())
        return drawn + row("you", div("plain text", escape(self._prompt) or dim("Your message")))

    def _send(self) -> None:
        prompt = self._words.value
        if prompt.strip() and not self._exchange:
            exchange = self._exchange = Exchange(self._agent, self._approve)
            self._words.value, self._notes = "", exchange.notes
            work = self._talk(exchange, prompt)
            threading.Thread(target=asyncio.run, args=[work], daemon=True).start()

    async def _talk(self, exchange: Exchange, prompt: str) -> None:
        agent = self._agent
        try:
            if agent.active:
                raise RuntimeError("This agent is in a run elsewhere. Finish that one first.")
            agent.plugins = (exchange, *agent.plugins)
            task = asyncio.create_task(agent.arun(prompt))
            while not task.done():
                self._refresh()
                await asyncio.wait([task], timeout=0.1)
            exchange.notes.append(draw_ending(task.result()))
        except (Exception, asyncio.CancelledError) as error:
            exchange.notes.append(div("failed", escape(f"{type(error).__name__}: {error}")))
            self._words.value = self._words.value or prompt
        finally:
            agent.plugins = tuple(plugin for plugin in agent.plugins if plugin is not exchange)
            self._exchange = None
            self._refresh()

    def _decide(self, choice: str) -> None:
        if self._shown:  # the question on the screen, which a second click cannot outlive
            self._shown.answers.put((choice, self._why.value))
            self._why.value = ""

    def _refresh(self) -> None:
        exchange, history = self._exchange, list(self._agent.history)
        if history != self._drawn:
            self._drawn = history
            self._log.value = for_notebook(draw_messages(history, Pen(20_000), most=120))
        notes = row("", *self._notes) if self._notes else ""
        self._now.value = for_notebook((exchange.draw() if exchange else "") + notes)
        asked = self._shown = exchange.asked if exchange else None
        self._question.value = for_notebook(asked.drawn) if asked else ""
        reveal(self._always, asked and asked.always)
        reveal(self._approval, asked)
        self._go.disabled, self._stop.disabled = bool(exchange), not exchange

    def _widget(self) -> Any:
        if self._made:
            return self._made
        w = widgets()
        self._log, self._now, self._question = w.HTML(), w.HTML(), w.HTML()
        self._words, self._why = (
            text_box("Your message", self._send),
            text_box("Why not? (optional)"),
        )
        self._words.value, self._go = self._prompt, button("Send", self._send, "primary")
        self._stop = button("Stop", lambda: self._exchange.stop() if self._exchange else None)
        self._always = button("Always", lambda: self._decide("always"))
        allow = button("Allow", lambda: self._decide("allow"), "success")
        deny = button("Deny", lambda: self._decide("deny"), "danger")
        choices = w.HBox([allow, self._always, deny, self._why], layout={"margin": "0 0 10px 0"})
        self._approval = w.VBox([self._question, choices])
        entry = w.HBox([self._words, self._go, self._stop])
        self._made = frame("chat", scrolling(self._log, self._now), self._approval, entry)
        self._refresh()
        return self._made
