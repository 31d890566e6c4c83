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
class _Wrong(Exception):
    pass


class Check:
    "What a `your_turn` block checks with."

    def __call__(self, yours: object, expected: object, rule: str) -> None:
        if yours != expected:
            raise _Wrong(f"{rule}\n  expected: {expected!r}\n  yours:    {yours!r}")

    @contextmanager
    def raises(self, kind: type[Exception], rule: str) -> Iterator[None]:
        try:
            yield
        except kind as error:
            if isinstance(error, NotImplementedError):
                raise
        else:
            raise _Wrong(f"{rule}\n  expected: a {kind.__name__}\n  yours:    no exception")


# When the learner's code raises, the message comes first, and then only the lines that were typed
# in the notebook. Thirty lines from inside the SDK would bury it.
@contextmanager
def your_turn() -> Iterator[Check]:
    "Give the block a `check(yours, expected, rule)` function, and print a verdict."
    try:
        yield Check()
    except _Wrong as wrong:
        print(f"Not yet. {wrong}")
    except NotImplementedError:
        print("Not started. Write your answer in the cell above, run it, then run this one.")
    except Exception as error:
        print(f"Not yet. {type(error).__name__}: {error}")
        for frame, number in traceback.walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__") == "__main__":
                line = linecache.getline(frame.f_code.co_filename, number).strip()
                print(f"  in {frame.f_code.co_name}: {line}")
    else:
        print("Solved.")
