"""The half of the grader that shares a process with the learner's code.

This process may hang or die at any moment. So it does not return a verdict at the end: it reports
each field of one as it becomes known, and the watcher always holds the latest.
"""

import builtins
import faulthandler
import gc
import json
import linecache
import logging
import os
import pickle
import site
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import agentscratch
from agentscratch._runtime.startup import skip_slow_imports
from agentscratch.grader.lazy_sdk import load_sdk_lazily
from agentscratch.grader.submission import Submission
from agentscratch.grader.trial import (
    SECONDS,
    SETUP_SECONDS,
    Case,
    Failure,
    Trial,
    name_of,
    raised,
    rule_of,
)
from agentscratch.grader.verdict import clip

MAX_PRINTED = 2_000_000  # bytes in one case
MAX_MEMORY = 1_500_000_000
LOAD_SECONDS = 20.0  # for the learner's imports
CRASH = {"cause": "crash"}
FLOOD = CRASH | {"rule": "Your code must not print without end."}
FLOOD |= {"actual": "printed more than 2 MB"}
MEMORY = CRASH | {"actual": "ran out of memory: a check may use 1.5 GB"}
EXIT = "Your code must return or raise, not end the program."
_CALL = Trial.call.__code__
_LOADS = "Your file must load. Put any trial run under `if __name__ == '__main__':`."


_LIBRARIES = (
    "<frozen",
    os.path.dirname(agentscratch.__file__) + os.sep,
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    os.path.dirname(os.__file__),
    *site.getsitepackages(),
    site.getusersitepackages(),
)


def own_frames(frames: Iterable[tuple[str, int, str]], submission: Submission) -> str:
    "A traceback of the learner's share of `frames`, which are (file, line number, function)."
    lines = []
    for filename, number, function in frames:
        if filename in submission.sources:
            source = "".join(submission.sources[filename].split("\n")[number - 1 : number])
        elif filename.startswith((*_LIBRARIES, "<")):
            continue
        else:
            source = linecache.getline(filename, number)
        in_cell = submission.pickled is not None and filename in submission.sources
        place = "your cell" if in_cell else Path(filename).name
        lines.append(f"{place}, line {number}, in {function}\n    {source.strip()}")
    return clip("\n".join(lines if len(lines) <= 8 else [*lines[:3], "...", *lines[-4:]]))


def _frames(error: BaseException) -> list[tuple[str, int, str]]:
    walk = traceback.walk_tb(error.__traceback__)
    return [(f.f_code.co_filename, number, f.f_code.co_name) for f, number in walk]


def _explain(error: BaseException, submission: Submission, in_case: bool) -> dict[str, Any]:
    news = CRASH | {"traceback": own_frames(frames := _frames(error), submission)}
    if isinstance(error, Failure):
        said = {name: getattr(error, name) for name in ("rule", "expected", "actual", "cause")}
        return news | said
    if isinstance(error, SyntaxError) and error.filename in submission.sources:
        where = clip("".join(traceback.format_exception_only(error)).strip())
        return CRASH | {"rule": "Your code must be valid Python.", "actual": where}
    if isinstance(error, SystemExit):
        return news | {"rule": EXIT, "actual": f"called exit({clip(repr(error.code))})"}
    if isinstance(error, MemoryError):
        return news | MEMORY
    called = any((file, name) == (_CALL.co_filename, _CALL.co_name) for file, _, name in frames)
    if in_case and not (called or news["traceback"]):
        return {"actual": f"something that the check could not use, since it {raised(error)}"}
    actual = raised(error)
    if (first := error.__cause__ or error.__context__) and own_frames(_frames(first), submission):
        actual += f"\nafter it {raised(first)}"  # what a broad `except` caught
    return news | {"actual": actual}


@dataclass(frozen=True)
class Job:
    "Run `cases` on a submission that must define `names`."

    submission: Submission
    cases: Sequence[Case]
    names: Sequence[str]
    seed: int
    scratch: str
    quick: bool = False

    def trial(self, case: Case, code: Any, tell: Callable[..., None]) -> Trial:
        "The trial for one case."
        if missing := [name for name in self.names if not hasattr(code, name)]:
            rule = "Define every name that the task asks for."
            raise Failure(rule, ", ".join(self.names), f"no {', '.join(missing)}")
        seed = f"{self.seed} {name_of(case)}"
        return Trial(code, rule_of(case), seed, self.scratch, tell, self.quick)


def _run(job: Job, tell: Callable[..., None]) -> None:
    for done, case in enumerate(job.cases):
        os.ftruncate(2, 0)  # prints go to a file, and only this case's are of interest
        os.lseek(2, 0, os.SEEK_SET)
        tell(done=done, case="", rule=_LOADS, given="", expected="", doubt=False)
        tell(seconds=LOAD_SECONDS)
        trial = None
        try:
            trial = job.trial(case, job.submission.load(), tell)
            tell(case=name_of(case), rule=trial.rule, seconds=SECONDS)
            case(trial)
            if trial.failure:
                raise trial.failure
        except BaseException as error:
            error = (trial and trial.failure) or error
            blank = done == 0 and type(error) is NotImplementedError and not error.args
            return tell(**_explain(error, job.submission, trial is not None), blank=blank)
        if os.fstat(2).st_size > MAX_PRINTED:
            return tell(**FLOOD)
    tell(done=len(job.cases), case="", rule="", given="", expected="", doubt=False)


def _no_input(prompt: object = "") -> NoReturn:
    rule = "Your code must not call input(): nobody is typing during a check."
    raise Failure(rule, "", f"called input({prompt!r})")


def _prepare() -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    vars(builtins).update(input=_no_input, display=print)
    gc.set_threshold(200_000)  # importing the SDK makes many objects, and no garbage
    skip_slow_imports()
    load_sdk_lazily()
    if sys.platform == "linux":
        import resource

        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (2 * MAX_MEMORY, 2 * MAX_MEMORY))


def _clean() -> bool:
    """Whether this check left nothing behind, so that the process can serve the next one.

    Keeping it saves importing the SDK again. That is only fair with no thread still running, no
    logging set up, and no module of the learner's that they may be about to edit.
    """
    deadline = time.monotonic() + 0.2
    while threading.active_count() > 1 and time.monotonic() < deadline:
        time.sleep(0.005)
    sys.modules.pop("your_code", None)
    files = (getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values()))
    ours = all(not isinstance(file, str) or file.startswith(_LIBRARIES) for file in files)
    return ours and threading.active_count() == 1 and not logging.root.handlers


def serve() -> NoReturn:
    """Run the jobs that arrive on standard input, until it closes.

    A thread could not time out `9**9**9`, which never lets go of the interpreter. `faulthandler`
    can, since its timer is written in C. It prints where each thread had got to and ends the
    process, even if the watcher is gone.
    """
    # Copies of the pipes to the watcher, out of reach of what the learner prints or reads.
    jobs, reports = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    lock, home = threading.Lock(), os.getcwd()
    _prepare()

    def tell(**news: Any) -> None:
        with lock:
            if "seconds" in news:
                faulthandler.dump_traceback_later(news["seconds"], file=2, exit=True)
            reports.write(json.dumps(news).encode() + b"\n")
            reports.flush()

    streams = sys.stdout, sys.stderr
    with suppress(EOFError, OSError):
        while True:
            folder, sys.path[:], job = pickle.load(jobs)
            tell(pid=os.getpid(), seconds=SETUP_SECONDS)
            os.chdir(folder)
            _run(pickle.loads(job), tell)
            faulthandler.cancel_dump_traceback_later()
            sys.stdout, sys.stderr = streams
            os.chdir(home)
            tell(finished=True, clean=_clean())
    os._exit(0)
