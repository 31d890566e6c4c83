"""A new folder, a new agent, one prompt, and then the checks.

A `Job` is all that a worker needs. It is plain data and one function, so it can be pickled for
another process. Threads and processes have no common way to be told to stop, so we use a file: once
`halt` exists, trials end.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any

from agentscratch import Agent, Plugin, ProviderError, Run, Stop, ToolCall, ToolResult
from agentscratch._wire.errors import ContextFull
from agentscratch.client import Message
from agentscratch.coder.approvals.launch import Proceed, launched
from agentscratch.coder.context.compaction import FAILED
from agentscratch.coder.shell.sandbox import WALLS, walls_for
from agentscratch.coder.workspace import Workspace
from agentscratch.evals.grading import first_failure
from agentscratch.evals.results import Trial
from agentscratch.evals.sandbox import launcher_for, scratch
from agentscratch.evals.tasks import Task
from agentscratch.events import Event


@dataclass(frozen=True)
class Setup:
    "One configuration to measure. `make_agent` is given each trial's folder."

    name: str
    make_agent: Callable[[Path], Agent]
    _: KW_ONLY
    settings: Mapping[str, Any] = field(default_factory=dict)  # whatever else sets it apart


@dataclass(frozen=True)
class Job:
    setup: Setup
    task: Task
    number: int
    trial_cost: float | None
    sandboxed: bool
    hide: tuple[Path, ...]
    halt: Path

    def unscored(self, stop: Stop, detail: str, cost: float | None) -> Trial:
        return Trial(self.setup.name, self.task.name, self.number, None, stop, detail, cost=cost)


# Our plugin goes last, next to the tools, so its sandbox is the one that counts. Sub-agents inherit
# it. It also notices an outage that the agent survives in a weakened state, as when a sub-agent or
# a summary fails.
class TrialGuard(Plugin):
    "Puts every shell command in the trial's sandbox, and notes any outage."

    def __init__(self, launcher: tuple[str, ...]) -> None:
        self.launcher, self.outage = launcher, ""

    def around_tool(self, run: Run, call: ToolCall, proceed: Proceed) -> ToolResult:
        (first, *rest), workspace = self.launcher, getattr(run.family[-1].agent, "workspace", None)
        if not (isinstance(workspace, Workspace) and tuple(rest[: len(WALLS)]) == WALLS):
            return launched(self.launcher, call, proceed)
        walls = walls_for(workspace, first, bool(call.input.get("background")))  # to reach its jobs
        return launched((*walls, *rest[len(WALLS) :]), call, proceed)

    def on_model_error(self, run: Run, error: ProviderError) -> bool:
        if not isinstance(error, ContextFull) and error.status != 400:
            self.outage = f"ProviderError: {error}"
        return False

    def on_event(self, run: Run | None, event: Event) -> None:
        if event.kind == "notice" and event.text.startswith(f"{FAILED} ProviderError"):
            self.outage = event.text


@contextmanager
def halting(agent: Agent, halt: Path) -> Iterator[None]:
    "Cancel the agent's run if the file `halt` appears."
    over = threading.Event()

    def watch() -> None:
        while not over.wait(0.05):
            if (run := agent.active) and halt.exists():
                run.cancel("The evaluation was interrupted.")

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()


# Every trial has a time limit, so that one hang cannot hold up the rest.
@contextmanager
def agent_for(setup: Setup, folder: Path, trial_cost: float | None) -> Iterator[Agent]:
    agent = setup.make_agent(folder)
    try:
        own = agent.limits
        cost = min((c for c in (own.max_cost, trial_cost) if c is not None), default=None)
        seconds = 900 if own.max_seconds is None else own.max_seconds
        agent.limits = replace(own, max_cost=cost, max_seconds=seconds)
        yield agent
    finally:
        getattr(agent, "close", lambda: None)()


# The files decide, however the run ended: an agent that reaches a limit or crashes is graded on
# what it left. Only when the provider or the user ended the run is there no score.
def attempt(job: Job, agent: Agent, launcher: tuple[str, ...]) -> tuple[Trial, bool]:
    "The agent's run as a trial with no score yet, and whether it had a fair chance."
    agent.plugins = [*agent.plugins, guard := TrialGuard(launcher)]
    began = time.monotonic()
    with halting(agent, job.halt), suppress(KeyboardInterrupt):
        try:
            agent.run(job.task.prompt)
        except ProviderError as error:
            guard.outage = f"ProviderError: {error}"
        except Exception:
            if agent.last_result is None:
                raise
    if (result := agent.last_result) is None:
        return job.unscored(Stop.INTERRUPTED, "It was not started.", 0), False
    trial = replace(
        job.unscored(result.stop, guard.outage or result.detail, result.cost),
        steps=result.steps,
        input_tokens=result.usage.total_input_tokens,
        output_tokens=result.usage.output_tokens,
        seconds=round(time.monotonic() - began, 2),
    )
    halted = result.stop == Stop.INTERRUPTED or (
        result.stop == Stop.CANCELLED and job.halt.exists()
    )
    return trial, not (guard.outage or halted)


def run_trial(job: Job) -> tuple[Trial, list[Message]]:
    "How the trial went, and its conversation."
    history: list[Message] = []
    trial = job.unscored(Stop.INTERRUPTED, "It was not started.", 0)
    if job.halt.exists():
        return trial, history
    try:
        with scratch(job.task, job.number) as folder:
            launcher = launcher_for(job.task, folder, job.sandboxed, job.hide)
            with agent_for(job.setup, folder, job.trial_cost) as agent:
                (trial, fair), history = attempt(job, agent, launcher), agent.history
            if fair:
                failure = first_failure(job.task, folder, launcher)
                ending = "" if trial.stop == Stop.DONE else trial.detail
                detail = f"{ending} {failure or ''}".strip()
                trial = replace(trial, passed=not failure, detail=detail)
    except (Exception, KeyboardInterrupt) as error:  # what it has cost must still be reported
        trial = replace(trial, stop=Stop.ERROR, detail=f"{type(error).__name__}: {error}")
    return trial, history
