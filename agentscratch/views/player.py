"""A model whose replies come from a form."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from queue import SimpleQueue
from typing import Any

from agentscratch.client import Reply
from agentscratch.views import background
from agentscratch.views.blocks import Json, Renderer, of_type
from agentscratch.views.live import (
    LiveView,
    button,
    frame,
    hold,
    lines_box,
    reveal,
    scrolling,
    text_box,
    widgets,
)
from agentscratch.views.markup import dim, div, escape, for_notebook
from agentscratch.views.panels import draw_settings
from agentscratch.views.transcript import draw_ending, draw_messages, draw_printed, marks_of, row


class _Abandoned(BaseException):
    "Not an Exception, which a loop might catch and retry."


class Game:
    """One run of the loop, on a thread. Its model notes each request and waits for a reply."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.request: Json = {"messages": []}
        self.turn, self.waiting, self.outcome = 0, False, ""
        self.settled = threading.Event()  # the loop is waiting for a reply, or has ended
        self.replies: SimpleQueue[Reply | None] = SimpleQueue()
        self._changed = changed
        self._printed: list[tuple[int, str]] = []  # with the index of the message before each

    def start(self, loop: Callable[[Any], object]) -> None:
        self.thread = background.start(partial(self._play, loop), self._print)

    def _print(self, text: str) -> None:
        self._printed.append((len(self.request["messages"]) - 1, text))

    def _play(self, loop: Callable[[Any], object]) -> None:
        try:
            value: Any = loop(self.model)
            ending = draw_ending(value) if hasattr(value, "detail") else ""
            returned = div("result", "<b>The loop returned</b>", Renderer().text(repr(value)))
            self.outcome = ending or returned
        except _Abandoned:
            return
        except Exception as error:
            self.outcome = div("failed", "<b>The loop raised</b>", Renderer().text(repr(error)))
        self.waiting = False
        self._changed()
        self.settled.set()

    def model(
        self, messages: Sequence[Json], system: str | None = None, tools: Sequence[Json] = ()
    ) -> Reply:
        earlier = self.request["messages"]
        if list(messages[: len(earlier)]) != earlier:  # another conversation, such as a sub-agent's
            self._printed.clear()
        self.request = deepcopy(
            {"system": system, "tools": list(tools), "messages": list(messages)}
        )
        self.turn, self.waiting = self.turn + 1, True
        self._changed()
        self.settled.set()
        if (reply := self.replies.get()) is None:
            raise _Abandoned
        return reply

    def reply(self, calls: Sequence[Json], text: str = "") -> None:
        if not self.waiting:  # a second click
            return
        self.waiting, messages = False, self.request["messages"]
        used = sum(len(of_type(message, "tool_use")) for message in messages)
        content = [{"type": "text", "text": text}] if text.strip() else []
        content += [call | {"id": f"you_{used + n:02}"} for n, call in enumerate(calls, 1)]
        reply = Reply(content, "tool_use" if calls else "end_turn")
        self.request = self.request | {"messages": [*messages, reply.message]}
        self.settled.clear()
        background.wrap_streams()
        self._changed()
        self.replies.put(reply)

    def draw(self) -> str:
        messages, renderer = self.request["messages"], Renderer(8000, ids=True, folds=False)
        marks = marks_of(messages) if self.waiting else {}
        printed: dict[int, list[str]] = defaultdict(list)
        for index, text in list(self._printed):
            printed[min(index, len(messages) - 1)].append(text)
        after = {index: draw_printed("".join(texts)) for index, texts in printed.items()}
        drawn = draw_settings(self.request, Renderer(8000))
        drawn += draw_messages(messages, renderer, marks=marks, after=after)
        return drawn + (row("", self.outcome) if self.outcome else "")

    def title(self) -> str:
        if self.waiting and self.request["system"] and not self.request["tools"]:
            # It is all that says what is wanted, and the log has scrolled past it.
            wanted = dim(f"No tools. The system prompt begins: {str(self.request['system'])[:200]}")
            return div("heading", f"Request {self.turn} ", wanted)
        if self.waiting:
            return div("heading", f"Request {self.turn} ", dim("This is all that you know."))
        return div("heading", "The loop has ended" if self.outcome else "The loop is working…")


def argument(text: str, schema: Json) -> object:
    "What was typed, as JSON if it is JSON and the tool does not want a string."
    kinds = [
        option.get("type")
        for option in [schema, *schema.get("anyOf", [])]
        if isinstance(option, dict)
    ]
    try:
        return text if "string" in kinds else json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


class CallForm:
    """A field for each parameter. Nothing is checked, since a model can send nonsense too."""

    def __init__(self, tools: Sequence[Json]) -> None:
        w, self.tools = widgets(), {schema["name"]: schema for schema in tools}
        self.choice = w.Dropdown(options=list(self.tools), layout={"width": "170px"})
        self.about, self.rows = w.HTML(layout={"flex": "1", "margin": "5px 8px"}), w.VBox()
        self.box = w.VBox([w.HBox([self.choice, self.about]), self.rows])
        self.choice.observe(lambda change: self.clear(), "value")
        self.clear()

    def clear(self) -> None:
        w, schema = widgets(), self.tools.get(self.choice.value, {})
        self.about.value = for_notebook(dim(schema.get("description", "")))
        properties = schema.get("input_schema", {}).get("properties", {})
        self.schemas = {k: v if isinstance(v, dict) else {} for k, v in properties.items()}
        self.fields = {
            name: lines_box(str(each.get("description") or each.get("type") or "value"))
            for name, each in self.schemas.items()
        }
        label = {"width": "162px", "margin": "6px 2px 2px 10px"}
        self.rows.children = [
            w.HBox([w.HTML(for_notebook(div("code", escape(name))), layout=label), field])
            for name, field in self.fields.items()
        ]

    def take(self) -> Json:
        typed = {name: field.value for name, field in self.fields.items() if field.value}
        arguments = {name: argument(text, self.schemas[name]) for name, text in typed.items()}
        self.clear()
        return {"type": "tool_use", "name": self.choice.value, "input": arguments}

    @property
    def blank(self) -> bool:
        return not any(field.value for field in self.fields.values())


class YouAreTheModel(LiveView):
    "Calls `loop(model)` in the background, with a model whose replies are yours."

    _invitation = "reply: call a tool, or give an answer"

    def __init__(self, loop: Callable[[Any], object]) -> None:
        if not callable(loop):
            example = "lambda you: Agent(you, tools=[add]).run('What is 2 + 3?')"
            raise TypeError(f"YouAreTheModel needs a function of the model, such as {example}.")
        self._loop, self._lock = loop, threading.RLock()
        self._refresh: Callable[[], None] = lambda: None
        self._made: Any = None
        self._begin()
        self._game.settled.wait(5)  # so that the still form has the first request

    def _changed(self) -> None:
        with self._lock:
            self._refresh()

    def _begin(self) -> None:
        self._calls: list[Json] = []
        self._game = Game(self._changed)
        self._game.start(self._loop)

    def _still(self) -> str:
        return self._game.title() + self._game.draw()

    def _call(self, *, send: bool) -> None:
        if not self._game.waiting:
            return
        hold(*self._call_buttons)
        if not (send and self._calls and self._form.blank):
            self._calls.append(self._form.take())
        if send:
            calls, self._calls = self._calls, []
            self._game.reply(calls)
        self._changed()

    def _remove(self, call: Json) -> None:
        self._calls = [each for each in self._calls if each is not call]
        self._changed()

    def _queued(self, call: Json) -> Any:
        drawn = widgets().HTML(for_notebook(Renderer().call(call)), layout={"flex": "1"})
        remove = button("Remove", partial(self._remove, call))
        hold(remove)  # it may have taken the place of one that was just clicked
        return widgets().HBox([drawn, remove], layout={"align_items": "center"})

    def _answer(self) -> None:
        text, self._words.value = self._words.value, ""
        if text.strip():
            self._calls = []
            self._game.reply([], text)

    def _again(self) -> None:
        self._game.replies.put(None)
        self._begin()

    def _widget(self) -> Any:
        if self._made:
            return self._made
        w = widgets()
        title, log, queued, slot = w.HTML(), w.HTML(), w.VBox(), w.VBox()
        self._form, self._words = CallForm([]), text_box("Your answer", self._answer)
        send = button("Ask for this call", lambda: self._call(send=True), "primary")
        more = button("Add another call to this reply", lambda: self._call(send=False))
        self._call_buttons = send, more
        ask, say = (
            w.HTML(for_notebook(div("heading", words)))
            for words in ("Ask for a tool", "Give your answer")
        )
        calling = w.VBox(
            [ask, queued, slot, w.HBox([send, more], layout={"flex_flow": "row wrap"})]
        )
        answering = w.HBox([self._words, button("Answer", self._answer, "success")])
        turn = w.VBox([calling, say, answering])

        def refresh() -> None:
            game, tools = self._game, self._game.request.get("tools", [])
            if tools != list(self._form.tools.values()):
                self._form = CallForm(tools)
            slot.children = [self._form.box]
            queued.children = [self._queued(call) for call in self._calls]
            send.description = "Ask for these calls" if self._calls else "Ask for this call"
            reveal(calling, tools)
            reveal(turn, game.waiting)
            title.value, log.value = for_notebook(game.title()), for_notebook(game.draw())

        self._refresh = refresh
        self._changed()
        self._made = frame(
            "player",
            title,
            scrolling(log),
            turn,
            w.HBox([button("Start again", self._again)], layout={"justify_content": "flex-end"}),
        )
        return self._made
