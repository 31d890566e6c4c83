"""The checks of each part of the learner's agent: `check_<part>(part, check)`.

They go through a part's functions in the order of its cell, so that a learner can write one at a
time. A check accepts any answer that does what the lesson asks, however it is worded.
"""

import os
import signal
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from agentscratch.course.exercises import Wrong, explained

SECONDS = 30.0  # for a part's checks, which take one or two


@dataclass(frozen=True)
class Verdict:
    passed: bool
    text: str = ""
    imports: bool = True


class Stuck(BaseException):
    "Not an Exception, which the part may rightly catch."


@contextmanager
def _in_time() -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise Stuck(
            f"it was still running after {SECONDS:g} seconds. Look for a loop that never ends, or "
            "a wait for something that never comes."
        )

    with ExitStack() as undo:
        with suppress(AttributeError, ValueError):  # Windows has no alarm, and nor has a thread
            undo.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, give_up))
            undo.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_REAL, SECONDS, 2)  # again, in case a `finally` waits too
        yield


def _unforeseen(error: BaseException) -> str:
    "The error, the learner's lines that led to it, and the line of the check that called them."
    ours = [f for f in traceback.extract_tb(error.__traceback__) if f.name.startswith("check_")]
    lines = [f"\n  The check was trying: {frame.line}" for frame in ours[:1]]
    theirs = explained(error)
    if isinstance(error, TypeError | AttributeError) and "\n  in " not in theirs:
        lines.append("\n  Does your function take and return what its first line promises?")
    if isinstance(error, NameError):
        lines.append("\n  A part is a file of its own, and cannot see the notebook's other cells.")
    return theirs + "".join(lines)


def judge(part: str, load: Callable[[], ModuleType]) -> Verdict:
    "Import a part and check it, in a scratch folder, with a simulator and a keyboard of its own."
    from unittest.mock import patch

    from agentscratch.course.checks import _core, _guards, _program, _stamina, _tools
    from agentscratch.course.checks._bench import Bench

    name, groups = f"check_{part}", (_core, _tools, _guards, _stamina, _program)
    (checks,) = [getattr(group, name) for group in groups if hasattr(group, name)]
    module = None
    with tempfile.TemporaryDirectory() as scratch, Bench() as check:
        (folder := Path(scratch, ".hidden", "shop")).mkdir(parents=True)
        variables = {"ANTHROPIC_BASE_URL": check.sim.url, "ANTHROPIC_API_KEY": "for-the-checks"}
        variables["MY_AGENT_HOME"] = str(Path(scratch, "home"))
        try:
            keyboard = patch("builtins.input", check.keyboard)
            with patch.dict(os.environ, variables), keyboard, chdir(folder), _in_time():
                checks(module := load(), check)
        except Wrong as wrong:
            return Verdict(False, f"Not yet. {wrong}")
        except NotImplementedError as error:
            function = traceback.extract_tb(error.__traceback__)[-1].name
            return Verdict(False, f"Next, write `{function}`.")
        except (Exception, SystemExit, Stuck) as error:
            return Verdict(False, f"Not yet. {_unforeseen(error)}", imports=module is not None)
    return Verdict(True)
