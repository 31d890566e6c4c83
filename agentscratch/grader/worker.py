"""Run the cases in another process, and watch it.

Wrong code hangs, exits and eats memory, and the kernel that holds the learner's work must outlive
all of that. This guards against mistakes. It is no sandbox: the code runs with the learner's own
rights.

It gets no API keys, so that a check can never spend money, and it ignores `breakpoint()`. Its
prints go to a file, whose size is easy to watch.
"""

import atexit
import importlib
import json
import os
import pickle
import queue
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

import agentscratch
from agentscratch._runtime.processes import kill_group
from agentscratch.grader.runner import (
    CRASH,
    EXIT,
    FLOOD,
    MAX_MEMORY,
    MAX_PRINTED,
    MEMORY,
    Job,
    own_frames,
)
from agentscratch.grader.submission import DrillError, Submission
from agentscratch.grader.trial import SETUP_SECONDS, Case, name_of
from agentscratch.grader.verdict import Verdict, clip

_START = (
    "import sys; sys.path.append(sys.argv[1]); import agentscratch.grader.runner as r; r.serve()"
)


class _Worker:
    def __init__(self) -> None:
        hidden = ("ANTHROPIC_", "OPENAI_")
        env = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", _START, Path(agentscratch.__file__).parents[1]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.output,
            cwd=tempfile.gettempdir(),
            env=env | {"PYTHONIOENCODING": "utf-8:backslashreplace", "PYTHONBREAKPOINT": "0"},
            start_new_session=True,
        )
        self.news: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                with suppress(ValueError):
                    self.news.put(json.loads(line))
        self.news.put({"died": True})

    def send(self, job: Job) -> None:
        assert self.process.stdin
        path = [*map(os.path.abspath, sys.path), *job.submission.folders]
        with suppress(OSError):  # if it has died, the listener will say so
            pickle.dump((os.getcwd(), path, cloudpickle.dumps(job)), self.process.stdin)
            self.process.stdin.flush()

    def printed(self) -> str:
        self.output.seek(0)
        return self.output.read(MAX_PRINTED + 100_000).decode("utf-8", "replace")

    def kill(self) -> None:
        assert self.process.stdin
        if sys.platform != "win32" and self.process.returncode is None:
            kill_group(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()

    def close(self) -> None:
        self.kill()
        self.output.close()


_idle: list[_Worker] = []


def _take() -> _Worker:
    with suppress(IndexError):
        while (worker := _idle.pop()).process.poll() is not None:
            worker.close()
        return worker
    return _Worker()


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


def _memory(pid: int) -> int:
    "Linux caps the worker's memory itself. Elsewhere we rely on psutil, which comes with Jupyter."
    try:
        return int(importlib.import_module("psutil").Process(pid).memory_info().rss)
    except Exception:
        return 0


def _watch(worker: _Worker) -> dict[str, Any]:
    """The worker's news, until it finishes, dies or breaks a limit.

    It times itself out, so the deadline here is for when even that has failed.
    """
    state: dict[str, Any] = {"pid": worker.process.pid, "seconds": SETUP_SECONDS}
    since = looked = time.monotonic()
    while not state.keys() & {"finished", "died"}:
        try:
            state |= (news := worker.news.get(timeout=0.05))
            since = time.monotonic() if "seconds" in news else since
        except queue.Empty:
            if worker.process.poll() is not None and time.monotonic() > since + state["seconds"]:
                return state | {"died": True}  # and a child of its own holds the pipe open
        if (now := time.monotonic()) > looked + 0.05:
            looked = now
            if os.fstat(worker.output.fileno()).st_size > MAX_PRINTED:
                return state | FLOOD
            if _memory(state["pid"]) > MAX_MEMORY:
                return state | MEMORY
            if now > since + state["seconds"] + 5:
                return state | _too_slow(state)
    return state


def _too_slow(state: dict[str, Any]) -> dict[str, Any]:
    stopped = f"still running after {state['seconds']:g} seconds, so it was stopped"
    return CRASH | {"actual": stopped}


def _last_words(worker: _Worker, state: dict[str, Any], code: Submission) -> dict[str, Any]:
    "What the worker printed and, if it died, whether it timed out and where."
    printed, *dump = re.split(r"Timeout \([\d:.]+\)!\r?\n", worker.printed(), maxsplit=1)
    news = {"printed": clip(printed)}
    if dump:
        found = re.findall(r'File "(.*)", line (\d+) in (.*?)\r?\n', dump[0])
        escaped = {name.encode("ascii", "backslashreplace").decode(): name for name in code.sources}
        frames = [(escaped.get(file, file), int(line), name) for file, line, name in found[::-1]]
        return news | _too_slow(state) | {"traceback": own_frames(frames, code)}
    if "died" in state:
        ended = f"the process ended, with exit code {worker.process.returncode}"
        return news | CRASH | {"rule": EXIT, "actual": ended}
    return news


def _outcome(job: Job) -> dict[str, Any]:
    "Have a worker run `job`, and keep it for the next one if it is fit."
    worker, state = _take(), {}
    try:
        worker.send(job)
        state = _watch(worker)
        if not state.get("clean"):
            worker.kill()
        return state | _last_words(worker, state, job.submission)
    finally:
        if state.get("clean"):
            _idle.append(worker)
        else:
            worker.close()


def _chosen(cases: Sequence[Case], name: str | None) -> list[Case]:
    chosen = [each for each in cases if name in (None, name_of(each))]
    if not chosen:
        raise DrillError(
            f"No case is called {name!r}. There are: {', '.join(map(name_of, cases))}."
        )
    return chosen


def grade(
    submission: Submission,
    cases: Sequence[Case],
    *,
    names: Sequence[str] = (),
    seed: int | None = None,
    case: str | None = None,
) -> Verdict:
    """Run `cases`, or the one called `case`, until one fails. Without a seed, inputs are new.

    Any list of cases will do: a level of a mock interview is its own after those of the levels
    before.
    """
    cases = _chosen(cases, case)
    seed = random.SystemRandom().randrange(100_000) if seed is None else seed
    for quick in (True, False):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            state = _outcome(Job(submission, cases, names, seed, scratch, quick))
        if not state.get("doubt"):
            break
    known = {name: state[name] for name in Verdict.__dataclass_fields__ if name in state}
    return Verdict(seed, len(cases), whole=case is not None, **known)


def replay(
    code: Any, cases: Sequence[Case], *, names: Sequence[str] = (), seed: int, case: str
) -> None:
    "For a debugger: run one case here on loaded `code`, with no limits and nothing caught."
    chosen = _chosen(cases, case)[0]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        job = Job(Submission({}), [chosen], names, seed, scratch)
        chosen(trial := job.trial(chosen, code, lambda **news: None))
    if trial.failure:
        raise trial.failure
