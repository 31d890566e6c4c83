"""What the author of a drill checks with.

A case is a function whose name starts with `case_`, and whose docstring is the rule that it checks.
It is given a trial, which holds the learner's code, makes up inputs from a seed, and knows how to
fail.

A fake model fails a case from deep inside the learner's loop, where an `except Exception` is
waiting. So a failure is not an `Exception`. The trial also remembers its first one, in case a bare
`except` or a thread swallows it.
"""

import asyncio
import inspect
import random
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, TypeAlias, TypeVar

from agentscratch.grader.verdict import clip, shown

SECONDS = 5.0  # for one case, unless it asks for another limit
SETUP_SECONDS = 120.0  # for the grader's own imports, which are not the learner's fault
_T = TypeVar("_T")


class Failure(BaseException):
    "The learner's code broke a rule."

    cause = "rule"

    def __init__(self, rule: str, expected: str = "", actual: str = "") -> None:
        super().__init__(rule, expected, actual)
        self.rule, self.expected, self.actual = rule, expected, actual

    def __str__(self) -> str:
        return f"{self.rule}\n  expected: {self.expected}\n  actual:   {self.actual}"


class Rejection(Failure):
    "The rule is one of the API's."

    cause = "request"


def raised(error: BaseException) -> str:
    "An exception, in the words of a verdict."
    try:
        return clip(f"raised {type(error).__name__}: {error}".removesuffix(": "))
    except Exception:
        return f"raised {type(error).__name__}"


def finished(value: Any) -> Any:
    "The result of a coroutine, on a thread of its own since a notebook already runs a loop."
    if not inspect.iscoroutine(value):
        return value
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, value).result()


def _call_text(function: Any, parts: list[str]) -> str:
    name, line = getattr(function, "__name__", type(function).__name__), ", ".join(parts)
    if len(line) > 80 and len(parts) > 1:
        rows = parts[:1]
        for part in parts[1:]:
            if len(joined := f"{rows[-1]}, {part}") < 80 and "\n" not in joined:
                rows[-1] = joined
            else:
                rows.append(part)
        line = ("\n" + ",\n".join(rows)).replace("\n", "\n    ")
    return f"{name}({line})"


class Trial:
    """One run of one case. `code` has the learner's names, and `rng` is seeded.

    Each case draws from a generator of its own, so replaying it alone gives the same inputs. `tell`
    passes news to the process that is watching: if this one hangs, that one still knows what it was
    given. A `quick` trial may use a stand-in for what is slow to load.
    """

    def __init__(
        self,
        code: Any,
        rule: str,
        seed: str,
        scratch: str,
        tell: Callable[..., None],
        quick: bool = False,
    ) -> None:
        self.code, self.rule, self.rng, self.quick = code, rule, random.Random(seed), quick
        self.failure: Failure | None = None
        self._scratch, self._tell = scratch, tell
        self._notes: list[str] = []
        self._words: set[str] = set()
        self._aliases: list[tuple[object, str]] = []
        self._call = ""

    def word(self) -> str:
        "A made-up word of eight letters, which this trial has not given before."
        word = "".join(self.rng.choice("bdfgklmnprstvz") + self.rng.choice("aeiou") for _ in "1234")
        if word in self._words:
            return self.word()
        self._words.add(word)
        return word

    def words(self, count: int) -> list[str]:
        "Several of them."
        return [self.word() for _ in range(count)]

    @cached_property
    def folder(self) -> Path:
        "An empty folder, removed after the check."
        return Path(tempfile.mkdtemp(dir=self._scratch)).resolve()

    def limit(self, seconds: float) -> None:
        "Allow the rest of this case `seconds`, from now."
        self._tell(seconds=seconds)

    def doubt(self) -> None:
        "If this case fails, a stand-in may be to blame, so check again without one."
        self._tell(doubt=True)

    def note(self, text: str) -> None:
        "Add a line to what a failure shows as given."
        self._notes.append(text)
        self._announce()

    def forget(self) -> None:
        "Drop the notes so far, before another run in the same case."
        self._notes.clear()

    def alias(self, value: _T, name: str) -> _T:
        "Give back `value`, and show it as `name` in calls: for an argument that is only noise."
        self._aliases.append((value, name))
        return value

    def _shown(self, value: object) -> str:
        return next((name for each, name in self._aliases if each is value), "") or shown(value)

    def _announce(self) -> None:
        self._tell(given=f"{self._call}\n{clip(chr(10).join(self._notes), 2500)}".strip())

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        "Call the learner's function, plain or async, so that a failure can show the call."
        parts = [*map(self._shown, args), *(f"{k}={self._shown(v)}" for k, v in kwargs.items())]
        self._call = _call_text(function, parts)
        self._announce()
        return finished(function(*args, **kwargs))

    def fail(self, rule: str = "", *, expected: str = "", actual: str = "") -> NoReturn:
        "End the case. Here and below, `rule` defaults to the case's docstring."
        self.failure = self.failure or Failure(rule or self.rule, clip(expected), clip(actual))
        raise self.failure

    def require(self, holds: object, rule: str = "", *, expected: str, actual: object) -> None:
        "Fail unless `holds`. `expected` is in words, and `actual` is a value."
        if not holds:
            self.fail(rule, expected=expected, actual=shown(actual))

    def equal(self, actual: object, expected: object, rule: str = "") -> None:
        "Fail unless the two are equal."
        self.require(actual == expected, rule, expected=shown(expected), actual=actual)

    def raises(self, kind: type[BaseException], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        "Fail unless the call raises `kind`, and give the exception."
        wanted = "an exception" if kind is Exception else kind.__name__
        try:
            value = self.call(function, *args, **kwargs)
        except (Failure, MemoryError):
            raise
        except BaseException as error:
            if isinstance(error, kind):
                return error
            self._tell(expected=wanted)
            raise
        self.fail(expected=wanted, actual=f"returned {shown(value)}")


Case: TypeAlias = Callable[[Trial], None]


def cases_in(names: Mapping[str, Any], prefix: str = "case_") -> list[Case]:
    "The functions in a namespace whose names start with `prefix`, in the order written."
    return [each for name, each in names.items() if name.startswith(prefix) and callable(each)]


def name_of(case: Case) -> str:
    "What the learner calls a case: `case_two_calls` is `two-calls`."
    return case.__name__.removeprefix("case_").replace("_", "-")


def rule_of(case: Case) -> str:
    "A case's docstring up to its hint, on one line."
    return " ".join((case.__doc__ or "").partition("Hint:")[0].split())


def hint_of(case: Case) -> str:
    "What follows `Hint:` in a case's docstring, on one line."
    return " ".join((case.__doc__ or "").partition("Hint:")[2].split())


def advice_on(case: Case, broken: str) -> str:
    "A case's hint, after the rule that was `broken` if that was not the case's own."
    lead = f"First mend what stopped your check. {broken}\n\nFor the case as a whole: "
    aside = lead if broken not in ("", rule_of(case)) else ""
    return f"**For the case `{name_of(case)}`.** {aside}{hint_of(case)}"
