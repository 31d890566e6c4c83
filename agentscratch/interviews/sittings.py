"""The clock and the record of each attempt at a round, and the closing report.

Nothing about a sitting lives in memory. It is worked out from the progress log each time, so the
clock survives a restart, and a notebook and a terminal agree.
"""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from agentscratch._runtime.text import printable
from agentscratch.grader.progress import duration
from agentscratch.interviews.rounds import LEVELS, Round


@dataclass
class Sitting:
    "One attempt. `passes` has the time at which each level fell, counted from the start."

    primed: bool = False  # the solutions had been read beforehand
    started: float | None = None
    length: float | None = None  # known once it is over
    passes: list[float] = field(default_factory=list)
    failures: list[int] = field(default_factory=list)  # the level of each failed check
    regressions: int = 0
    hints: set[tuple[int, str]] = field(default_factory=set)  # the level, and its case or ""
    asked: set[int] = field(default_factory=set)
    missed: set[int] = field(default_factory=set)  # questions that a failure got to first
    unmatched: list[str] = field(default_factory=list)  # what was asked and got no answer
    failing: str = ""  # the case that the latest check failed
    broken: str = ""  # the rule that it broke there
    checked: str = ""  # the fingerprint of the code in the latest check

    @property
    def level(self) -> int:
        "The level that the candidate has reached."
        return min(LEVELS, len(self.passes) + 1)

    @property
    def revealed(self) -> int:
        "How many levels are open: all of them, once the round is over."
        return self.level if self.length is None else LEVELS

    @property
    def elapsed(self) -> float:
        "Seconds on the clock."
        if self.length is not None:
            return self.length
        return 0 if self.started is None else max([time.time() - self.started, 0, *self.passes])


def _apply(now: Sitting, event: Mapping[str, Any], at: float) -> None:
    "Count an event of a running round. Two checks may run at once, so a pass names its level."
    match event:
        case {"kind": "pass", "level": int(level)} if level == now.level:
            now.passes.append(at)
            now.length = at if level == LEVELS else None
            now.failing, now.checked = "", str(event.get("code", ""))
        case {"kind": "fail", "level": int(level), "questions": list(questions)}:
            now.failures.append(level)
            now.failing, now.checked = str(event.get("case", "")), str(event.get("code", ""))
            now.broken = str(event.get("rule", ""))
            now.regressions += bool(event.get("regression"))
            now.missed |= {each for each in questions if isinstance(each, int)} - now.asked
        case {"kind": "recheck", "rule": str(rule)}:
            now.failing, now.broken = str(event.get("case", now.failing)), rule
        case {"kind": "ask", "question": int(number)}:
            now.asked.add(number)
        case {"kind": "unmatched", "words": str(words)}:
            now.unmatched.append(words)
        case {"kind": "hint"}:
            now.hints.add((now.level, str(event.get("case", ""))))
        case {"kind": "finish"}:
            now.length = at


def sittings(log: Iterable[Mapping[str, Any]]) -> list[Sitting]:
    "Every attempt in a log. The last is the current one, which may not have begun."
    found, read = [Sitting()], False
    for event in log:
        now, read = found[-1], read or event["kind"] == "solution"
        if now.started is None:
            if event["kind"] == "start":
                now.started, now.primed = event["time"], read
        elif event["kind"] == "retake":
            now.length = max([0, *now.passes]) if now.length is None else now.length
            found.append(Sitting())
        elif now.length is None:
            _apply(now, event, max([event["time"] - now.started, 0, *now.passes]))
    return found


def table(*rows: Iterable[object]) -> str:
    "A Markdown table, padded to read well in a terminal too. The first row is its heading."
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def time_left(minutes: int, elapsed: float) -> str:
    "What a running clock says, `elapsed` seconds into a round of `minutes`."
    left = minutes * 60 - elapsed
    return f"{duration(left)} left." if left >= 0 else f"{duration(-left)} into overtime. Carry on."


def clock(round: Round, now: Sitting) -> str:
    "What the clock says."
    if now.length is not None:
        return f"The round closed after {duration(now.length)}."
    return time_left(round.minutes, now.elapsed)


def score(round: Round, now: Sitting) -> str:
    "The levels passed, with those in overtime apart."
    late = sum(at > round.minutes * 60 for at in now.passes)
    overtime = f", {late} more in overtime" if late else ""
    return f"{len(now.passes) - late} of {LEVELS} in time{overtime}"


def _levels(round: Round, now: Sitting) -> str:
    rows: list[list[object]] = [["Level", "Result", "Time", "Target", "Failed checks"]]
    marks = [0, *now.passes, now.elapsed]
    for level in round.levels:
        n, target = level.number, f"{level.minutes}m"
        if n > now.level:
            rows.append([n, "not reached", "-", target, "-"])
            continue
        result = "passed" if marks[n] <= round.minutes * 60 else "passed in overtime"
        result = result if n <= len(now.passes) else "not passed"
        took = duration(marks[n] - marks[n - 1])
        rows.append([f"{n} {level.title}", result, took, target, now.failures.count(n)])
    return table(*rows)


def _measured(round: Round, now: Sitting) -> str:
    numbers = {question.number for question in round.questions(now.level)}
    early = len(numbers & now.asked - now.missed)
    asked = f"{early} of {len(numbers)} asked before a check needed them"
    return table(
        ["Measure", "You", "Aim for"],
        ["Levels", score(round, now), "3 or more in time"],
        ["Clarifying", asked, "most"],
        ["Checks that broke an earlier level", now.regressions, 0],
        ["Hints", len(now.hints), "1 at most"],
    )


def _questions(round: Round, now: Sitting) -> Iterator[str]:
    "The questions of the levels reached, by what became of them."
    questions, early = round.questions(now.level), now.asked - now.missed
    for heading, numbers in (
        ("You asked these in time:", early),
        ("A failed check got to these before you asked:", now.missed),
        ("You did not ask these:", {q.number for q in questions} - early - now.missed),
    ):
        if chosen := [q for q in questions if q.number in numbers]:
            yield heading
            yield "\n".join(f"- **{q.text}** {q.answer}" for q in chosen)
    if now.unmatched:
        yield "These got no answer. If one meant a question above, give yourself the credit:"
        yield "\n".join(f"- `{printable(words).replace('`', chr(39))}`" for words in now.unmatched)


def report(round: Round, attempts: list[Sitting]) -> str:
    """The report on the last of `attempts`, which have all begun.

    A program can count levels and minutes. It cannot hear you think, so the report keeps the two
    apart.
    """
    *earlier, now = attempts
    parts = [f"# Report: {round.title}, attempt {len(attempts)}", clock(round, now)]
    parts += ["You had read the solutions before this attempt."] * now.primed
    parts += [_levels(round, now), "## Measured", _measured(round, now)]
    parts.append("The targets are this course's own, and predict no employer's decision.")
    if now.length is not None:  # until then, the list would give the traps away
        parts += ["## What there was to ask", *_questions(round, now)]
    parts += [
        "## Judge for yourself",
        "Nothing here was measured. Score each from 0 (no) to 2 (yes, without a prompt).",
        "- Did you say your plan before typing, and keep talking when you were stuck?\n"
        "- Did you try your code on an example of your own before checking it?\n"
        f"- Could a colleague read it without you there?\n{round.rubric}",
    ]
    if now.length is not None:
        parts += ["## Follow-up questions", "Answer these aloud. The solution has strong answers."]
        parts.append("\n".join(f"- {question}" for question, _ in round.follow_ups))
    if earlier:
        rows = [[n, score(round, s), duration(s.elapsed)] for n, s in enumerate(earlier, 1)]
        parts += ["## Earlier attempts", table(["Attempt", "Levels", "Time"], *rows)]
    return "\n\n".join(parts)
