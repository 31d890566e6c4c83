"""What was sent and what came back, step by step, from a live agent or a saved log.

Requests repeat each other, so copying each would take space as the square of the steps. Instead,
steps share one list that only grows, and each notes how much of it was sent. A rewrite starts a new
list, and the next step keeps the old one as `before`.
"""

import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from agentscratch._wire.blocks import has_cache_marks
from agentscratch._wire.models import describe_model
from agentscratch.agent import Plugin
from agentscratch.client import Usage, with_cache_marks
from agentscratch.views.blocks import Json
from agentscratch.views.transcript import results_in


@dataclass
class Step:
    shared: list[Json]
    count: int
    before: list[Json] | None = None
    settings: Json = field(default_factory=dict)  # the request, but for its messages
    cache: bool = False
    reply: Any = None
    error: str = ""
    cost: float | None = None
    results: dict[str, Json] = field(default_factory=dict)
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    ending: Any = None  # the result of the run, if this was its last step

    @property
    def messages(self) -> list[Json]:
        return self.shared[: self.count]

    @property
    def usage(self) -> Any:
        return self.reply.usage if self.reply else Usage()

    def request(self) -> Json:
        request = self.settings | {"messages": self.messages}
        return with_cache_marks(request) if self.cache and not has_cache_marks(request) else request


@dataclass
class Recording:
    steps: list[Step] = field(default_factory=list)
    history: list[Json] = field(default_factory=list)
    before: list[Json] | None = None  # if the history was rewritten after the last step

    def follow(self, history: list[Json]) -> None:
        if history[: len(self.history)] == self.history:
            self.history += deepcopy(history[len(self.history) :])
        else:
            self.before = self.history if self.before is None else self.before
            self.history = deepcopy(history)

    def next_step(self) -> Step:
        "Where things stand, as the step that would come next."
        return Step(self.history, len(self.history), self.before)


# The recorder must be an agent's first plugin. It then sees the history before another plugin
# rewrites it, and a failed request before another plugin mends it. A sub-agent may be given the
# same plugins, and is not recorded.
class Recorder(Plugin):
    def __init__(self, agent: Any) -> None:
        self.agent, self.recording = agent, Recording()
        self.watchers: list[Callable[[], None]] = []
        self._notices: list[str] = []
        self._step: Step | None = None

    def _sent(self) -> Step:
        agent, recording = self.agent, self.recording
        recording.follow(agent.history)
        step, model = recording.next_step(), describe_model(agent.client)
        settings = {"model": model.name} | model.settings
        settings = settings | {"system": agent.system, "tools": agent.tools.schemas}
        step.settings = {name: value for name, value in settings.items() if value}
        step.cache, step.notices = model.marks_cache, self._notices
        recording.steps.append(step)
        recording.before, self._notices, self._step = None, [], step
        return step

    def before_run(self, run: Any) -> None:
        self.before_model(run)

    def before_model(self, run: Any) -> None:
        if run.agent is self.agent:
            self.recording.follow(self.agent.history)

    def on_model_error(self, run: Any, error: Exception) -> bool:
        if run.agent is self.agent:
            self._sent().error = str(error)
        return False

    def around_tool(self, run: Any, call: Any, proceed: Callable[[Any], Any]) -> Any:
        step, started = self._step, time.monotonic()
        try:
            return proceed(call)
        finally:
            if step and run.agent is self.agent:
                step.spans[call.id] = started, time.monotonic()

    def on_event(self, run: Any, event: Any) -> None:
        if run and run.agent is not self.agent:
            return
        if event.kind == "model_replied":
            step = self._sent()
            step.reply, step.cost = event.reply, run.price(event.reply.usage)
        elif event.kind == "tool_finished" and self._step:
            self._step.results[event.call.id] = event.result.block(event.call.id)
        elif event.kind in ("rewritten", "reconfigured"):
            self.recording.follow(self.agent.history)
        elif event.kind == "notice":
            self._notices.append(event.text)
        elif event.kind == "retry":
            self._notices.append(f"An attempt failed, and was retried. {event.error}")

    def after_run(self, run: Any, result: Any) -> None:
        if run.agent is self.agent:
            self.recording.follow(self.agent.history)
            if self._step:  # calls that were cut short have their results only in the history
                self._step.results |= results_in(self.agent.history[self._step.count :])
                self._step.ending, self._step = result, None
            for watcher in self.watchers:
                watcher()


# A saved log has the history as it stood before each rewrite and at the end, which are just the
# lists that the steps share.
def from_log(log: Any) -> Recording:
    recording, rewrites = Recording(history=log.history), list(log.rewrites)
    for number, logged in enumerate(log.steps):
        passed = []
        while rewrites and rewrites[0].steps <= number:
            passed.append(rewrites.pop(0))
        step = Step(rewrites[0].before if rewrites else log.history, logged.position)
        step.before = passed[0].before if passed else None
        step.settings, step.reply, step.cost = {"model": logged.model}, logged.reply, logged.cost
        for each in logged.calls:
            step.results[each.call.id] = each.result.block(each.call.id)
            if each.started is not None and each.finished is not None:
                step.spans[each.call.id] = each.started, each.finished
        recording.steps.append(step)
    recording.before = rewrites[0].before if rewrites else None
    return recording
