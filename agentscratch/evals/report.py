"""Scores, with their uncertainty and with whatever is missing from them."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from agentscratch._runtime.text import printable
from agentscratch.evals.results import Tally, Trial, tally_of
from agentscratch.evals.stats import Comparison, compare, interval, pass_at_k, pass_rate
from agentscratch.evals.tasks import EvalError


@dataclass(frozen=True)
class Score:
    "One setup's figures. Rates and means are over its scored trials, or `None` with none."

    passed: int
    failed: int
    unscored: int
    not_run: int
    pass_rate: float | None
    interval: tuple[float, float] | None
    pass_at: Mapping[int, float]  # for each k that every scored task has enough trials for
    steps: float | None
    cost: float | None


@dataclass(frozen=True, repr=False)
class Report:
    "What an evaluation has found so far. Print it for a table."

    setups: Mapping[str, Mapping[str, Any]]
    tasks: Sequence[str]
    planned: int
    trials: Sequence[Trial]
    spent: float
    unaccounted: float
    stopped: str = ""

    def outcomes(self, setup: str) -> dict[str, list[bool]]:
        "For each task that has any, whether each of its scored trials passed."
        if setup not in self.setups:
            raise KeyError(f"There is no setup {setup!r}. There are: {', '.join(self.setups)}.")
        found: dict[str, list[bool]] = {}
        for trial in self.trials:
            if trial.setup == setup and trial.passed is not None:
                found.setdefault(trial.task, []).append(trial.passed)
        return found

    def score(self, setup: str) -> Score:
        return score_of(self, setup)

    def compare(self, first: str, second: str) -> Comparison:
        return compare(self.outcomes(first), self.outcomes(second))

    @property
    def missing(self) -> int:
        scored = sum(trial.passed is not None for trial in self.trials)
        return len(self.setups) * len(self.tasks) * self.planned - scored

    def __repr__(self) -> str:
        return "\n".join(map(printable, lines_of(self)))  # it quotes what the model's code printed


# A trial with no score is in neither the top nor the bottom of the pass rate. It is counted beside
# it.
def score_of(report: Report, setup: str) -> Score:
    outcomes, tried = report.outcomes(setup), [t for t in report.trials if t.setup == setup]
    scored, counts = [t for t in tried if t.passed is not None], Counter(t.passed for t in tried)
    costs = [t.cost for t in scored if t.cost is not None]
    ks = range(1, min(map(len, outcomes.values()), default=0) + 1)
    return Score(
        passed=counts[True],
        failed=counts[False],
        unscored=counts[None],
        not_run=len(report.tasks) * report.planned - len(tried),
        pass_rate=pass_rate(outcomes) if scored else None,
        interval=interval(outcomes) if scored else None,
        pass_at={k: fmean(pass_at_k(len(o), sum(o), k) for o in outcomes.values()) for k in ks},
        steps=fmean(t.steps for t in scored) if scored else None,
        cost=fmean(costs) if scored and len(costs) == len(scored) else None,
    )


def report_of(tally: Tally, stopped: str = "") -> Report:
    setups, tasks = tally.design["setups"], tuple(tally.design["tasks"])
    trials = tuple(tally.trials[key] for key in sorted(tally.trials))
    return Report(setups, tasks, tally.planned, trials, tally.spent, tally.unaccounted, stopped)


def load_report(results: str | os.PathLike[str]) -> Report:
    "The report for a results file, finished or not."
    try:
        return report_of(tally_of(Path(results).read_bytes(), Path(results)))
    except OSError as error:
        raise EvalError(f"Cannot read {os.fspath(results)}: {error.strerror}.") from None


def table(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])


def shown(value: float | None, form: str) -> str:
    return "-" if value is None else form.format(value)


def score_rows(report: Report) -> Iterator[list[str]]:
    k = report.planned
    extra = [f"pass@{k}"] if k > 1 else []
    yield ["", "pass", "fail", "no score", "rate", "95% interval", *extra, "steps", "cost"]
    for name in report.setups:
        s = report.score(name)
        counts = map(str, (s.passed, s.failed, s.unscored + s.not_run))
        span = f"{s.interval[0]:.0%} to {s.interval[1]:.0%}" if s.interval else "-"
        at_k = [shown(s.pass_at.get(k), "{:.0%}") for _ in extra]
        means = shown(s.steps, "{:.1f}"), shown(s.cost, "${:.3f}")
        yield [name, *counts, shown(s.pass_rate, "{:.0%}"), span, *at_k, *means]


def task_rows(report: Report) -> Iterator[list[str]]:
    yield ["", *report.setups]
    columns = [report.outcomes(name) for name in report.setups]
    for task in report.tasks:
        yield [task, *(f"{sum(c[task])}/{len(c[task])}" if task in c else "-" for c in columns)]


def comparisons(report: Report) -> dict[str, Comparison]:
    "Each later setup against the first, if they have a scored task in common."
    first, *others = report.setups
    base = report.outcomes(first).keys()
    return {name: report.compare(first, name) for name in others if base & report.outcomes(name)}


def gaps(report: Report) -> Iterator[str]:
    total = len(report.tasks) * report.planned
    for name in report.setups:
        s = report.score(name)
        if missing := s.unscored + s.not_run:
            least, most = s.passed / total, (s.passed + missing) / total
            yield (
                f"{name}: {s.unscored} unscored and {s.not_run} not run, of {total}. Counting "
                f"them, the rate is from {least:.0%} to {most:.0%}."
            )
        ends = Counter(t.stop for t in report.trials if t.setup == name and t.passed is False)
        if early := [f"{count} by {stop}" for stop, count in ends.items() if stop != "done"]:
            yield f"{name}: failed trials that were ended early: {', '.join(early)}."
    reasons = Counter(trial.detail for trial in report.trials if trial.passed is None)
    yield from (f"Unscored ({count}): {reason:.200}" for reason, count in reasons.most_common(3))


def lines_of(report: Report) -> Iterator[str]:
    yield from dict.fromkeys(str(s["note"]) for s in report.setups.values() if s.get("note"))
    yield from table(list(score_rows(report)))
    yield ""
    first = next(iter(report.setups))
    for name, c in comparisons(report).items():
        verdict = "within noise" if c.within_noise else "more than noise"
        whole = not any(s.unscored or s.not_run for s in map(report.score, (first, name)))
        yield f"{name} against {first}{'' if whole else ', in the scored trials only'}:"
        yield (
            f"  {100 * c.difference:+.0f} points, better on {c.better} and worse on {c.worse} "
            f"of {c.tasks} tasks, {verdict} (p = {c.p:.2g})."
        )
    yield from gaps(report)
    if report.setups[first].get("sandboxed") is False:
        yield "There was no sandbox, so a command could have read the answers."
    if report.stopped:
        yield f"Stopped early. {report.stopped}"
    if report.unaccounted:
        yield f"Trials that never reported count as ${report.unaccounted:.2f} against the cap."
    priced = any(trial.cost is not None for trial in report.trials)
    yield "Steps and cost are means for a trial." + priced * f" Spent in all: ${report.spent:.2f}."
