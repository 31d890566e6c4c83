"""Models and clocks for a case to hand to the learner's code.

A fake model follows a script, records what it was sent, and fails the case if the real API would
have refused it. Nothing here imports the SDK until a case asks for the real client.

Some people write `block["id"]` and some write `block.id`. A `Record` takes both. In the other
direction, `wire` turns whatever was sent into plain data, so that a case has one form to look at.
"""

import copy
import dataclasses
import json
import sys
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NoReturn

from agentscratch.grader.trial import SECONDS, SETUP_SECONDS, Rejection, Trial
from agentscratch.grader.verdict import clip, shown
from agentscratch.sim.replies.script import blocks_in, resolve
from agentscratch.sim.replies.view import View
from agentscratch.sim.rules.problems import ADVICE
from agentscratch.sim.rules.request import lint

MODEL = "claude-sonnet-5-5"
RUNAWAY = 60  # model calls, when a script has no end


class Record(dict[str, Any]):
    "A dict that can also be read like one of an SDK's objects."

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"{shown(self, 200)} has no attribute {name!r}")
        return self[name]

    def model_dump(self, **options: Any) -> Any:
        "A plain copy."
        return wire(self)

    to_dict = model_dump


def record(value: Any) -> Any:
    "`value` with a `Record` in place of each dict."
    if isinstance(value, dict):
        return Record({key: record(item) for key, item in value.items()})
    return [record(item) for item in value] if isinstance(value, list) else value


def wire(value: Any) -> Any:
    "A copy of `value`, with dicts in place of SDK objects, dataclasses and namespaces."
    if isinstance(value, Mapping):
        return {key: wire(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [wire(item) for item in value]
    if hasattr(type(value), "model_dump"):
        return wire(value.model_dump(exclude_none=True))
    if isinstance(value, SimpleNamespace) or dataclasses.is_dataclass(type(value)):
        return wire(vars(value))
    return value


def blocks(message: Any, kind: str | None = None) -> list[Any]:
    "A message's blocks, or those of one type. A string counts as a text block."
    content = wire(message).get("content") or []
    content = content if isinstance(content, list) else [{"type": "text", "text": str(content)}]
    return [block for block in content if kind in (None, block.get("type"))]


def text_of(message: Any) -> str:
    "The text of a message, a reply or a tool result."
    return "".join(block["text"] for block in blocks(message, "text"))


def results(messages: Any) -> list[Any]:
    "Every `tool_result` block in a history, in order."
    return [block for message in messages for block in blocks(message, "tool_result")]


def _reject(t: Trial, advice: str, message: str) -> NoReturn:
    t.failure = t.failure or Rejection(advice, "what the API accepts", clip(message))
    t.fail(advice, actual=message)


def accepted(t: Trial, request: Any, *, ignore: Collection[str] = ()) -> None:
    "Fail if the API would reject this request or history, unless by a lint rule in `ignore`."
    for problem in lint(wire(request)):
        if problem.severity == "error" and problem.rule not in ignore:
            _reject(t, ADVICE[problem.rule], problem.message)


def _whole(request: dict[str, Any]) -> dict[str, Any]:
    "A request with what a drill's short signature leaves out: a model, a limit, tools' schemas."
    if isinstance(tools := request.get("tools"), list):
        bare = {"input_schema": {"type": "object"}}
        request = request | {"tools": [{"name": e, **bare} if type(e) is str else e for e in tools]}
    return {"model": MODEL, "max_tokens": 1024} | request


def _story(block: dict[str, Any]) -> str:
    if block["type"] != "tool_use":
        return shown(block["text"], 80) if block["type"] == "text" else f"<{block['type']}>"
    arguments = ", ".join(f"{name}={shown(value, 60)}" for name, value in block["input"].items())
    return f"calls {block['name']}({arguments})"


class FakeModel:
    """Gives `replies` in turn, then `then` for ever. `requests` and `replies` record both sides.

    Replies are written as for the simulator: text, `call(...)`, a list of those, or `say(...)`. One
    may also be an exception to raise, a whole reply dict, or a function of the request. Each is
    added to the trial's notes as it is given, so a failure tells the story so far.

    It answers `model(messages)`, `model.create(...)` and `model.messages.create(...)`.
    """

    def __init__(
        self,
        t: Trial,
        *replies: Any,
        then: Any = None,
        objects: bool = False,
        check: bool = True,
        ignore: Collection[str] = (),
    ) -> None:
        self.requests: list[dict[str, Any]] = []
        self.replies: list[Any] = []
        self._t, self._objects, self._check, self._ignore = t, objects, check, ignore
        self._script = [*replies, *([] if then is None else [then] * RUNAWAY)]
        self._endless, self._lock = then is not None, threading.RLock()
        self.messages = self

    def __repr__(self) -> str:
        return "<model>"

    @property
    def sent(self) -> list[Any]:
        "The messages of the latest request."
        if not self.requests:
            self._t.fail("The model must be called.", expected="a model call", actual="none")
        return list(self.requests[-1]["messages"])

    def create(self, messages: Any, **options: Any) -> Any:
        "Record and check a request, and give the next reply."
        with self._lock:
            request = wire({"messages": messages, **options})
            self.requests.append(request)
            self._heard(request["messages"])
            if self._check:
                accepted(self._t, _whole(request), ignore=self._ignore)
            reply = self._reply(self._next(request), request)
            self.replies.append(reply)
        return record(reply) if self._objects else copy.deepcopy(reply)

    __call__ = create

    def _heard(self, messages: Any) -> None:
        "A verdict has no room for requests, but an example shows them."

    def _next(self, request: dict[str, Any]) -> Any:
        count = len(self.requests)
        if count > len(self._script):
            if self._endless:
                self._t.fail(expected="the run to stop", actual=f"{count} model calls so far")
            rule = "Once the model has given its final answer, do not call it again."
            self._t.fail(rule, expected=f"{count - 1} model calls", actual=f"call number {count}")
        step = self._script[count - 1]
        step = step(request) if callable(step) else step
        if isinstance(step, BaseException):
            self._t.note(f"reply {count}: raises {step!r}")
            raise step
        return step

    def _reply(self, step: Any, request: dict[str, Any]) -> Any:
        label = f"reply {len(self.requests)}"
        if isinstance(step, dict) and step.get("type", "message") == "message":
            self._t.note(f"{label}: {shown(step, 300)}")
            return step
        said = resolve(step, View(request, "", 0, (), (), ()))
        content = blocks_in(said)
        calls = [block for block in content if block["type"] == "tool_use"]
        for block in calls:
            block.setdefault("id", f"toolu_{self._t.word()}")
        self._t.note(f"{label}: {', '.join(map(_story, content)) or 'nothing'}")
        read, written = (len(json.dumps(each, default=str)) // 4 for each in (request, content))
        return {
            "role": "assistant",
            "content": content,
            "stop_reason": said.stop_reason or ("tool_use" if calls else "end_turn"),
            "usage": {"input_tokens": read, "output_tokens": written},
        }


def thinking(t: Trial) -> dict[str, str]:
    "A block of a kind that a loop must pass on without understanding it."
    return {"type": "thinking", "thinking": t.word(), "signature": t.word()}


def said_in(message: Any) -> list[Any]:
    "A message's blocks, less the fields that an SDK or a cache mark may add."
    fields = ("type", "text", "thinking", "signature", "id", "name", "input")
    return [{key: block[key] for key in fields if key in block} for block in blocks(message)]


def replies_kept(t: Trial, model: FakeModel, rule: str = "") -> None:
    "Fail unless the latest request holds every earlier reply, whole."
    kept = [said_in(each) for each in model.sent if each["role"] == "assistant"]
    t.equal(kept, [said_in(reply) for reply in model.replies[:-1]], rule)


class ScriptedModelError(Exception):
    "An example's model was sent what the API rejects, or was called once too often."


class _Aloud(Trial):
    "Stands in for the trial in an example: notes are printed, and a failure is an exception."

    def note(self, text: str) -> None:
        print(f"[scripted model] {text}")

    def fail(self, rule: str = "", *, expected: str = "", actual: str = "") -> NoReturn:
        raise ScriptedModelError(f"{rule or self.rule}\n  {actual}")


class DemoModel(FakeModel):
    "A `FakeModel` for an example to run. It needs no trial, and prints what it hears and says."

    def __init__(
        self, *replies: Any, then: Any = None, objects: bool = False, check: bool = True
    ) -> None:
        aloud = _Aloud(None, "The run must stop.", "demo", "", lambda **news: None)
        super().__init__(aloud, *replies, then=then, objects=objects, check=check)

    def _heard(self, messages: Any) -> None:
        last = messages[-1] if isinstance(messages, list) and messages else messages
        last = last.get("content", last) if isinstance(last, dict) else last
        self._t.note(f"call {len(self.requests)} ends with: {clip(repr(last), 400)}")


@contextmanager
def _client(t: Trial, url: str) -> Iterator[Any]:
    if t.quick:
        from agentscratch.grader.stand_in import stand_in

        try:
            yield stand_in(t, url)
        finally:
            if "anthropic" in sys.modules:  # a stand-in cannot see `type(block) is TextBlock`
                t.doubt()
    else:
        import anthropic as sdk

        with sdk.DefaultHttpxClient(trust_env=False, verify=False) as http:  # plain, on loopback
            yield sdk.Anthropic(base_url=url, api_key="none", max_retries=0, http_client=http)


@contextmanager
def real_client(t: Trial, model: FakeModel) -> Iterator[Any]:
    """An `anthropic.Anthropic` aimed at a simulator that thinks, then says what `model` says.

    A quick trial gets its stand-in. The time that the SDK takes to import is not counted against
    the learner.
    """
    t.limit(SETUP_SECONDS)
    from agentscratch.sim import Simulator, say

    def answer(view: View) -> Any:
        reply = model.create(**view.request)
        return say(*reply["content"], stop_reason=reply["stop_reason"])

    with Simulator(thinking=True) as sim, _client(t, sim.url) as client:
        sim.policy(answer)
        t.limit(3 * SECONDS)
        try:
            yield t.alias(client, "client")
        except BaseException:
            if not sim.rejected:
                raise
        if sim.rejected:  # this is the cause of whatever the case made of it afterwards
            t.failure = None
            for request in sim.requests:
                accepted(t, request)
            _reject(t, "Send only what the API accepts.", sim.rejected[0])


class FakeClock:
    """Time that passes only when someone sleeps. `sleeps` lists each wait.

    A drill about backoff or deadlines passes `clock.sleep` and `clock.now` to the learner's code,
    and so never waits.
    """

    def __init__(self, start: float = 1000.0) -> None:
        self.time = start
        self.sleeps: list[float] = []

    def __repr__(self) -> str:
        return "<clock>"

    def now(self) -> float:
        "The time in seconds. A case moves it by adding to `time`."
        return self.time

    def sleep(self, seconds: float) -> None:
        "Move the time on, at once."
        if seconds < 0:
            raise ValueError("sleep length must be non-negative")
        self.sleeps.append(seconds)
        self.time += seconds
