"""Hand trials to an executor for as long as there is money for them, and record each one."""

import hashlib
import json
import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from urllib.parse import quote

from agentscratch import Stop, Usage
from agentscratch._runtime.checks import check_limits, check_numbers
from agentscratch._wire.models import capped, describe_model
from agentscratch._wire.text import plain
from agentscratch.client import Message
from agentscratch.evals.grading import first_failure
from agentscratch.evals.report import Report, report_of
from agentscratch.evals.results import Record, Tally, Trial, recording
from agentscratch.evals.sandbox import launcher_for, missing_sandbox, scratch
from agentscratch.evals.tasks import EvalError, Task, check_names
from agentscratch.evals.trials import Job, Setup, agent_for, run_trial


def describe_setup(setup: Setup, task: Task, trial_cost: float | None) -> tuple[Record, float]:
    """What sets `setup` apart, and the most that one of its trials may cost.

    Making one agent finds a missing key or an unknown price before anything is spent, and gives the
    facts by which a results file knows the setup again. A run checks its budget before each call,
    so it can go over by the length of one reply, and the amount allows for that.
    """
    with scratch(task) as folder, agent_for(setup, folder, trial_cost) as agent:
        # With its budget spent, a client's default `max_tokens` falls to what can overshoot it.
        model, limit = describe_model(capped(agent.client, 0)), agent.limits.max_cost
        request, price = model.settings, model.cost
        text = json.dumps([agent.system, agent.tools.schemas], ensure_ascii=False)
        text = text.replace(str(folder), "").replace(str(date.today()), "")
        facts = {
            "model": model.name,
            "request": request,
            "limits": vars(agent.limits),
            "plugins": [type(plugin).__name__ for plugin in agent.plugins],
            "prompt_and_tools": hashlib.sha256(text.encode()).hexdigest()[:16],
        }
        rate, reply = price(Usage(1000, 1000)), price(Usage(0, request.get("max_tokens", 0)))
    if limit is not None and rate is None:
        raise EvalError(
            f"The price of {facts['model'] or setup.name} is not known, so spending cannot be "
            "capped. In the configuration, give input and output under [prices], in dollars per "
            "million tokens: 0 for a free model. In Python, give the client prices=Prices(...)."
        )
    return plain(facts | dict(setup.settings)), limit + (reply or 0) if limit and rate else 0


GIVE_UP_AFTER = 8  # trials in a row with no score


@dataclass
class Dispatcher:
    """Starts trials and collects them. Only this process hands out money, so workers share nothing.

    A trial starts only if its whole allowance fits under the cap. The cap therefore never cuts a
    trial short, which would count against whichever tasks take longest.
    """

    executor: Executor
    tally: Tally
    record: Callable[[Record], None]
    progress: Callable[[Trial, Report], None] | None
    transcripts: Path | None
    running: dict[Future[tuple[Trial, list[Message]]], Job] = field(default_factory=dict)
    unscored: int = 0  # in a row

    def start(self, job: Job, held: float) -> None:
        which = {"setup": job.setup.name, "task": job.task.name, "number": job.number}
        self.record({"type": "started", **which, "held": held})
        try:
            self.running[self.executor.submit(run_trial, job)] = job
        except RuntimeError as error:  # it is broken, or has been shut down
            self.record({"type": "trial", **vars(job.unscored(Stop.ERROR, str(error), 0))})
            raise EvalError(f"The executor takes no more work: {error}") from error

    def collect(self) -> None:
        "Wait for a trial to end, and record it."
        future = wait(self.running, return_when=FIRST_COMPLETED).done.pop()
        job = self.running.pop(future)
        if future.cancelled():
            trial, history = job.unscored(Stop.CANCELLED, "It was not started.", 0), list[Message]()
        elif error := future.exception():
            trial, history = job.unscored(Stop.ERROR, f"The worker failed: {error!r}", None), []
        else:
            trial, history = future.result()
        self.record({"type": "trial", **vars(trial)})
        self.unscored = self.unscored + 1 if trial.passed is None else 0
        if self.transcripts and history:
            name = quote(f"{trial.setup}.{trial.task}.{trial.number}.json", safe=" ")
            (self.transcripts / name).write_text(json.dumps(history), encoding="utf-8")
        if self.progress:
            self.progress(trial, report_of(self.tally))

    def run(
        self, jobs: deque[Job], holds: dict[str, float], cap: float | None, workers: int
    ) -> str:
        "Work through `jobs`. Returns the reason, if we stopped early."
        while jobs and self.unscored < GIVE_UP_AFTER:
            held = holds[jobs[0].setup.name]
            needed = self.tally.spent + self.tally.unaccounted + held
            if len(self.running) < workers and (cap is None or needed <= cap + 1e-9):
                self.start(jobs.popleft(), held)
            elif self.running:
                self.collect()
            else:
                return f"The next trial may cost ${held:.2f}, which could pass the ${cap:.2f} cap."
        while self.running:
            self.collect()
        return f"{GIVE_UP_AFTER} trials in a row could not be scored." if jobs else ""

    def wind_down(self, halt: Path) -> None:
        "Stop the trials that are under way, and record what they cost."
        halt.touch()
        self.progress = self.transcripts = None
        while self.running:
            self.collect()


# Without a sandbox, a model's commands would run as you, with nobody to approve them. That has to
# be asked for.
def has_sandbox(allow_unsandboxed: bool) -> bool:
    if (why := missing_sandbox()) and not allow_unsandboxed:
        raise EvalError(
            f"There is no sandbox, because {why}. The model's commands would run as you, unasked, "
            "and could read the answers. Install bubblewrap, or accept that with "
            "--allow-unsandboxed (in Python, allow_unsandboxed=True)."
        )
    return not why


def unfinished(
    tally: Tally, tasks: Sequence[Task], setups: Sequence[Setup]
) -> Iterable[tuple[Setup, Task, int]]:
    "Trials with no score yet, in an order that leaves the setups level if we stop early."
    for number in range(1, tally.planned + 1):
        for task in tasks:
            for setup in setups:
                earlier = tally.trials.get((setup.name, task.name, number))
                if earlier is None or earlier.passed is None:
                    yield setup, task, number


# The `ExitStack` undoes things in reverse. So on Ctrl-C the trials are wound down while the results
# file is still open.
def evaluate(
    tasks: Sequence[Task],
    setups: Sequence[Setup],
    *,
    trials: int = 3,
    results: str | os.PathLike[str] | None = None,
    max_cost: float | None = 5.0,
    trial_cost: float = 0.5,
    workers: int = 4,
    executor: Executor | None = None,
    progress: Callable[[Trial, Report], None] | None = None,
    transcripts: str | os.PathLike[str] | None = None,
    allow_unsandboxed: bool = False,
) -> Report:
    "Try each task `trials` times with each setup, carrying on from `results` if it exists."
    check_numbers(trials=trials, workers=workers, whole=True)
    check_numbers(trial_cost=trial_cost)
    check_limits(max_cost=max_cost, zero=True)
    check_names("task", (task.name for task in tasks))
    check_names("setup", (setup.name for setup in setups))
    sandboxed, each = has_sandbox(allow_unsandboxed), None if max_cost is None else trial_cost
    facts, holds = {}, {}
    for setup in setups:
        facts[setup.name], holds[setup.name] = describe_setup(setup, tasks[0], each)
        facts[setup.name]["sandboxed"] = sandboxed
    design = {"setups": facts, "tasks": {task.name: task.digest for task in tasks}}
    with ExitStack() as stack:
        tally, record = stack.enter_context(recording(Path(results) if results else None, design))
        record({"type": "plan", "trials": trials})
        if saved := (Path(transcripts).resolve() if transcripts else None):
            saved.mkdir(parents=True, exist_ok=True)
        hide = (saved,) if saved else ()
        with scratch(tasks[0]) as folder:  # if the checks cannot run, find out before we pay
            first_failure(tasks[0], folder, launcher_for(tasks[0], folder, sandboxed, hide))
        halt = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "halt"
        executor = executor or stack.enter_context(ThreadPoolExecutor(workers))
        dispatcher = Dispatcher(executor, tally, record, progress, saved)
        stack.callback(dispatcher.wind_down, halt)
        todo = unfinished(tally, tasks, setups)
        jobs = deque(Job(*which, each, sandboxed, hide, halt) for which in todo)
        return report_of(tally, stopped=dispatcher.run(jobs, holds, max_cost, workers))
