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
from agentscratch.views.speaker import speaker
from agentscratch.views.transcript import results_in


@dataclass
class RecordedStep:
    """One call to the model, with whatever came of it."""

    shared: list[Json]
    count: int
    before: list[Json] | None = None
    settings: Json = field(default_factory=dict)  # the request, but for its messages
    cache: bool = False
    speaker: str = ""  # which a log does not know: it has only the model that was asked for
    reply: Any = None
    partial: str = ""  # the text of a reply that never finished
    error: str = ""
    usage: Any = Usage()
    cost: float | None = None
    cost_so_far: float | None = None  # as the runs count it, with what belongs to no step
    results: dict[str, Json] = field(default_factory=dict)
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    ending: Any = None  # the result of the run, if this was its last step

    @property
    def messages(self) -> list[Json]:
        return self.shared[: self.count]

    def request(self) -> Json:
        request = self.settings | {"messages": self.messages}
        return with_cache_marks(request) if self.cache and not has_cache_marks(request) else request


@dataclass
class Recording:
    """The steps of one conversation, and the totals of its finished runs."""

    steps: list[RecordedStep] = field(default_factory=list)
    history: list[Json] = field(default_factory=list)
    before: list[Json] | None = None  # if the history was rewritten after the last step
    ending: Any = None  # the result of the latest run, if it has no step to end with
    usage: Any = Usage()
    cost: float | None = 0.0

    def follow(self, history: list[Json]) -> None:
        if history[: len(self.history)] == self.history:
            self.history += deepcopy(history[len(self.history) :])
        else:
            self.before = self.history if self.before is None else self.before
            self.history = deepcopy(history)

    def next_step(self) -> RecordedStep:
        """Where things stand, as the step that would come next."""
        return RecordedStep(self.history, len(self.history), self.before)


def add_costs(*costs: float | None) -> float | None:
    return None if None in costs else sum(cost or 0.0 for cost in costs)


class StepRecorder(Plugin):
    """Keeps a `Recording` of one agent, whose first plugin it must be.

    It then sees the history before another plugin rewrites it, and a failed request before another
    plugin mends it. A sub-agent may be given the same plugins, and is not recorded.
    """

    def __init__(self, agent: Any) -> None:
        self.agent, self.recording = agent, Recording()
        self.watchers: list[Callable[[], None]] = []  # called after each run
        self._notices: list[str] = []
        self._step: RecordedStep | None = None  # the latest, until its run ends
        self._calls = 0  # of this run's model calls, how many have a step
        self._usage_before: Any = Usage()  # the run's, before the latest call

    def _catch_up(self, run: Any, *, rewritten: bool = False) -> None:
        """Add a step if a model call has begun. No event says so, and it may never get a reply."""
        if run.steps == self._calls:
            if rewritten and not run.cancelled:  # a summary is no part of the call that follows
                self._usage_before = run.usage
            return
        agent, recording = self.agent, self.recording
        if not rewritten:
            recording.follow(agent.history)
        step, model = recording.next_step(), describe_model(agent.client)
        settings = {"model": model.name, **model.settings}
        settings |= {"system": agent.system, "tools": agent.tools.schemas}
        step.settings = {name: value for name, value in settings.items() if value}
        step.cache, step.speaker = model.marks_cache, speaker(agent.client)
        step.notices = self._notices
        recording.steps.append(step)
        recording.before = recording.ending = None
        self._notices, self._step, self._calls = [], step, run.steps

    def _count_costs(self, run: Any) -> None:
        if not (step := self._step):
            return
        step.cost_so_far = add_costs(self.recording.cost, run.cost)
        if step.reply:  # it was priced when it came, and the model may have changed since
            return
        if not step.error:  # it was stopped, and is billed as far as it got
            before = vars(self._usage_before)
            step.usage = Usage(**{name: n - before[name] for name, n in vars(run.usage).items()})
        step.cost = run.price(step.usage)

    def before_run(self, run: Any) -> None:
        if run.agent is self.agent:
            self.recording.follow(self.agent.history)

    def before_model(self, run: Any) -> None:
        if run.agent is self.agent:
            self._count_costs(run)
            self._usage_before = run.usage
            self.recording.follow(self.agent.history)

    def on_model_error(self, run: Any, error: Exception) -> bool:
        if run.agent is self.agent:
            self._catch_up(run)
            self.recording.steps[-1].error = str(error)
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
        rewritten = event.kind in ("rewritten", "reconfigured")
        if run:
            self._catch_up(run, rewritten=rewritten)
        if rewritten:
            self.recording.follow(self.agent.history)
        elif event.kind == "notice":
            self._notices.append(event.text)
        elif not (step := self._step):
            return
        elif event.kind == "text_delta":
            step.partial += event.text
        elif event.kind == "retry":
            step.partial = ""
            step.notices.append(f"An attempt failed, and was retried. {event.error}")
        elif event.kind == "model_replied":
            step.reply, step.usage, step.partial = event.reply, event.reply.usage, ""
            step.cost = run.price(step.usage) if event.reply.cost is None else event.reply.cost
            self._count_costs(run)
        elif event.kind == "tool_finished":
            step.results[event.call.id] = event.result.block(event.call.id)

    def after_run(self, run: Any, result: Any) -> None:
        if run.agent is not self.agent:
            return
        recording = self.recording
        self._catch_up(run)
        self._count_costs(run)
        recording.follow(self.agent.history)
        if step := self._step:  # calls that were cut short have their results only in the history
            step.results |= results_in(self.agent.history[step.count :])
        (step or recording).ending = result
        recording.usage += run.usage
        recording.cost = add_costs(recording.cost, run.cost)
        self._step, self._calls = None, 0
        for watcher in self.watchers:
            watcher()


def from_log(log: Any) -> Recording:
    """A session's log has the history before each rewrite and at the end: the lists to share."""
    recording = Recording(history=log.history, usage=log.usage, cost=log.cost)
    rewrites = list(log.rewrites)
    for number, logged in enumerate(log.steps):
        passed = []
        while rewrites and rewrites[0].steps <= number:
            passed.append(rewrites.pop(0))
        step = RecordedStep(rewrites[0].before if rewrites else log.history, logged.position)
        step.before = passed[0].before if passed else None
        step.settings = {"model": logged.model}
        step.reply, step.usage, step.cost = logged.reply, logged.reply.usage, logged.cost
        for each in logged.calls:
            step.results[each.call.id] = each.result.block(each.call.id)
            if each.started is not None and each.finished is not None:
                step.spans[each.call.id] = each.started, each.finished
        recording.steps.append(step)
    recording.before = rewrites[0].before if rewrites else None
    for each in log.stops:
        if each.replied and each.steps:
            recording.steps[each.steps - 1].ending = each
        elif each.steps < len(recording.steps):
            note = f"An earlier run got no reply, and stopped with {each.stop}. {each.detail}"
            recording.steps[each.steps].notices.append(note)
        else:
            recording.ending = each
    return recording
