"""Show an error without stopping the lesson, and check a learner's answer.

Lessons break things on purpose. Run All has to get past those cells, yet a cell that was meant to
break and did not is a bug in the lesson.
"""

import linecache
import traceback
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def expect_error(kind: type[BaseException]) -> Iterator[None]:
    "Print the error that the block raises, and fail if it raises none."
    try:
        yield
    except kind as error:
        print(f"{type(error).__name__}: {error}".removesuffix(": "))
    else:
        raise AssertionError(f"This cell was meant to raise {kind.__name__}, and did not.")


# An exercise's check never stops the notebook either. It ends in one of three verdicts: not
# started, not yet, or solved. A wrong value is shown beside the right one.
class Wrong(BaseException):
    "Not an Exception, which the code under test may rightly catch."


class Check:
    "What an exercise is checked with. Each `rule` names the mistake that a failure points to."

    def __call__(self, yours: object, expected: object, rule: str) -> None:
        if yours != expected:
            raise Wrong(f"{rule}\n  expected: {_brief(expected)}\n  yours:    {_brief(yours)}")

    def that(self, holds: object, yours: object, rule: str) -> None:
        if not holds:
            raise Wrong(f"{rule}\n  yours: {_brief(yours)}")

    @contextmanager
    def raises(self, kind: type[BaseException], rule: str) -> Iterator[None]:
        try:
            yield
        except kind as error:
            if isinstance(error, NotImplementedError):
                raise
        else:
            raise Wrong(f"{rule}\n  expected: a {kind.__name__}\n  yours:    no exception")

    @contextmanager
    def survives(self, rule: str, kind: type[BaseException] = Exception) -> Iterator[None]:
        try:
            yield
        except NotImplementedError:
            raise
        except kind as error:
            raise Wrong(f"{rule}\n  yours: {explained(error)}") from None


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 400 else f"{text[:250]} ... {text[-140:]}"


# The message comes first, and then only the lines that the learner typed. Thirty lines from inside
# the SDK would bury it.
def explained(error: BaseException) -> str:
    lines = [f"{type(error).__name__}: {error}"]
    linecache.checkcache()  # or we would quote an earlier draft of the same file
    for frame, number in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").partition(".")[0] in ("__main__", "my_agent"):
            line = linecache.getline(frame.f_code.co_filename, number).strip()
            lines.append(f"  in {frame.f_code.co_name}: {line}")
    return "\n".join(lines[:1] + lines[1:][-5:])


@contextmanager
def your_turn() -> Iterator[Check]:
    "Give the block a `check(yours, expected, rule)` function, and print a verdict."
    try:
        yield Check()
    except Wrong as wrong:
        print(f"Not yet. {wrong}")
    except NotImplementedError:
        print("Not started. Write your answer in the cell above, run it, then run this one.")
    except Exception as error:
        print(f"Not yet. {explained(error)}")
    else:
        print("Solved.")
