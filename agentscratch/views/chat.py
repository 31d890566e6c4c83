"""Talk to any agent, watch it work, stop it, and approve its calls."""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from agentscratch._runtime.text import printable
from agentscratch.agent import Plugin
from agentscratch.tools import ToolResult
from agentscratch.views import background
from agentscratch.views.blocks import Json, Renderer
from agentscratch.views.live import LiveView, button, frame, hold, scrolling, text_box, widgets
from agentscratch.views.markup import as_json, dim, div, escape, for_notebook
from agentscratch.views.speaker import speaker
from agentscratch.views.transcript import (
    draw_ending,
    draw_messages,
    draw_printed,
    draw_speaker,
    draw_unfinished,
    reply_blocks,
    row,
)

if TYPE_CHECKING:
    from agentscratch.coder.approvals import Answer, Question


@dataclass(eq=False)
class OpenQuestion:
    """A question that waits for a click."""

    drawn: str
    offers_always: bool
    answers: SimpleQueue[tuple[str, str]] = field(default_factory=SimpleQueue)


@dataclass(frozen=True)
class Aside:
    """Something that the chat shows and the history lacks, with the message that it follows."""

    drawn: str
    index: int
    follows: list[Json]  # that message, or none at the start

    def holds_in(self, history: list[Json]) -> bool:
        return history[self.index : self.index + 1] == self.follows or not self.follows


class ChatTurn(Plugin):
    """One run, and a plugin of the agent while that lasts. It has what the history does not."""

    def __init__(self, agent: Any, approve: frozenset[str]) -> None:
        self.agent, self.approve = agent, approve
        self.run: Any = None
        self.question: OpenQuestion | None = None
        self.text, self.thought, self.stopped = "", "", False
        self.content: list[Json] = []
        self.results: dict[str, Json] = {}
        self.printed: list[str] = []
        self.notes: list[str] = []
        self.asides: list[Aside] = []

    def _pending(self) -> str:
        return draw_printed("".join(self.printed)) + "".join(row("", n) for n in self.notes)

    def settle(self, ending: str = "") -> None:
        """Fix what was printed and announced after the history's last message."""
        history, unfinished = self.agent.history, draw_unfinished(self.text)
        drawn = (row("assistant", unfinished) if unfinished else "") + self._pending() + ending
        self.text, self.content, self.results, self.notes = "", [], {}, []
        self.thought = ""
        self.printed.clear()
        if drawn:
            self.asides.append(Aside(drawn, len(history) - 1, history[-1:]))

    def stop(self) -> None:
        self.stopped = True
        if self.run:
            self.run.cancel("You stopped the run.")

    def ask(self, reason: str, preview: str, always: str | None = None) -> tuple[str, str]:
        "Wait for a choice and its reason, or for the run to end."
        covers = div("dim", escape(f"Always would cover: {always}")) if always else ""
        exact = escape(printable(preview, keep="\n\t"))
        shown = div("code", exact, style="max-height:300px;overflow:auto")
        drawn = div("notice", f"<b>{escape(reason)}</b>", shown, covers)
        with self.run.prompt_lock:
            question = self.question = OpenQuestion(drawn, bool(always))
            try:
                while not self.run.cancelled:
                    with suppress(Empty):
                        return question.answers.get(timeout=0.05)
                return "deny", "The run was stopped."
            finally:
                self.question = None

    def before_run(self, run: Any) -> None:
        if run.agent is self.agent:
            self.run = run
            if self.stopped:
                self.stop()

    def before_model(self, run: Any) -> None:
        if run is self.run:
            self.settle()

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
        elif event.kind == "thinking_delta":
            self.thought += event.text
        elif event.kind == "retry":
            self.text = self.thought = ""
            self.notes.append(div("notice", escape(f"Trying again. {event.error}")))
        elif event.kind == "model_replied":
            self.text, self.thought, self.content = "", "", event.reply.content
        elif event.kind == "tool_finished":
            self.results[event.call.id] = event.result.block(event.call.id)

    def draw(self) -> str:
        renderer = Renderer(20_000)
        parts = ("said text dim", self.thought), ("said text", self.text)
        text = [div(kind, escape(words)) for kind, words in parts if words]
        working = div("said", dim("Waiting for you…" if self.question else "Working…"))
        reply = text or reply_blocks(self.content, self.results, renderer)
        return (row("assistant", *reply) if reply else "") + self._pending() + row("", working)


class ChatBox(LiveView):
    """A chat with `agent`. The tools named in `approve` wait for a click before they run."""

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
        self._turn: ChatTurn | None = None  # while a run lasts
        self._asides: list[Aside] = []  # of earlier runs
        self._latest: list[Aside] = []
        self._shown: OpenQuestion | None = None
        self._made: Any = None
        self._drawn: object = None

    def ask(self, question: "Question") -> "Answer":
        """An `ask` for `Approvals`, which puts its questions in this box."""
        from agentscratch.coder.approvals import Answer

        # A released lesson defines its own Question and Answer, and accepts no other Answer.
        answer: type[Answer] = getattr(sys.modules[type(question).__module__], "Answer", Answer)
        if not (turn := self._turn) or not turn.run:
            return answer(False, reason="Only a run started in the chat box can ask for approval.")
        choice, why = turn.ask(question.reason, question.preview, question.always)
        return answer(choice != "deny", always=choice == "always", reason=why)

    def _still(self) -> str:
        drawn = draw_speaker(speaker(self._agent.client)) + draw_messages(
            self._agent.history, Renderer()
        )
        return drawn + row("you", div("plain text", escape(self._prompt) or dim("Your message")))

    def _send(self) -> None:
        prompt = self._words.value
        if prompt.strip() and not self._turn:
            turn = self._turn = ChatTurn(self._agent, self._approve)
            self._asides += self._latest
            self._words.value, self._latest = "", turn.asides
            background.start(lambda: asyncio.run(self._talk(turn, prompt)), turn.printed.append)

    async def _talk(self, turn: ChatTurn, prompt: str) -> None:
        """Under `arun` a run can leave a model or a tool that hangs, so Stop always works."""
        agent, ending = self._agent, ""
        try:
            if agent.active:
                raise RuntimeError("This agent is in a run elsewhere. Finish that one first.")
            agent.plugins = (turn, *agent.plugins)
            task = asyncio.create_task(agent.arun(prompt))
            while not task.done():  # ten redraws a second, however fast the text comes
                self._refresh()
                await asyncio.wait([task], timeout=0.1)
            ending = draw_ending(task.result())
        except (Exception, asyncio.CancelledError) as error:
            ending = div("failed", escape(f"{type(error).__name__}: {error}"))
            self._words.value = self._words.value or prompt
        finally:
            agent.plugins = tuple(plugin for plugin in agent.plugins if plugin is not turn)
            turn.settle(row("", ending))
            self._turn = None
            self._refresh()

    def _draw_log(self, history: list[Json]) -> str:
        """An aside goes if its message is rewritten. One of the latest run moves to the end."""
        after: dict[int, str] = defaultdict(str)
        for aside in self._asides:
            after[aside.index] += aside.drawn if aside.holds_in(history) else ""
        for aside in self._latest:
            after[aside.index if aside.holds_in(history) else len(history) - 1] += aside.drawn
        return draw_messages(history, Renderer(20_000), most=120, after=after)

    def _choices(self, question: OpenQuestion) -> list[Any]:
        """Each question has buttons of its own, so that a late click cannot answer the next."""
        w, why = widgets(), text_box("Why not? (optional)")

        def decide(choice: str) -> None:
            question.answers.put((choice, why.value))

        styles = {"Allow": "success", "Always": "", "Deny": "danger"}
        buttons = [
            button(label, partial(decide, label.lower()), style)
            for label, style in styles.items()
            if label != "Always" or question.offers_always
        ]
        hold(*buttons)
        choices = w.HBox([*buttons, why], layout={"margin": "0 0 10px 0"})
        return [w.HTML(for_notebook(question.drawn)), choices]

    def _refresh(self) -> None:
        turn, history = self._turn, list(self._agent.history)
        self._speaker.value = for_notebook(draw_speaker(speaker(self._agent.client)))
        if (state := (history, self._asides + self._latest)) != self._drawn:
            self._drawn, self._log.value = state, for_notebook(self._draw_log(history))
        self._now.value = for_notebook(turn.draw() if turn else "")
        if (question := turn.question if turn else None) is not self._shown:
            self._shown = question
            self._approval.children = self._choices(question) if question else []
        self._go.disabled, self._stop.disabled = bool(turn), not turn

    def _widget(self) -> Any:
        if self._made:
            return self._made
        w = widgets()
        self._speaker, self._log, self._now, self._approval = w.HTML(), w.HTML(), w.HTML(), w.VBox()
        self._words = text_box("Your message", self._send)
        self._words.value, self._go = self._prompt, button("Send", self._send, "primary")
        self._stop = button("Stop", lambda: self._turn.stop() if self._turn else None)
        entry = w.HBox([self._words, self._go, self._stop])
        log = scrolling(self._log, self._now)
        self._made = frame("chat", self._speaker, log, self._approval, entry)
        self._refresh()
        return self._made
