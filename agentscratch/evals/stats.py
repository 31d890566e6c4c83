"""Pass rates, their intervals, pass@k, and whether a difference is more than noise."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb, lcm, sqrt
from statistics import fmean

Outcomes = Mapping[str, Sequence[bool]]  # for each task, whether each of its trials passed


def pass_rate(outcomes: Outcomes) -> float:
    "The mean over tasks, so that one does not count for more because it was tried more often."
    return fmean(fmean(trials) for trials in outcomes.values())


def wilson(rate: float, n: int) -> tuple[float, float]:
    "The 95% interval for a rate that was seen in `n` independent tries."
    z = 1.959964  # 95% of a bell curve is within this many standard deviations of its middle
    middle = (rate + z**2 / (2 * n)) / (1 + z**2 / n)
    half = z * sqrt(rate * (1 - rate) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    return max(0.0, middle - half), min(1.0, middle + half)


def interval(outcomes: Outcomes) -> tuple[float, float]:
    """A 95% interval for the pass rate on tasks like these.

    Trials of one task are far from independent, so `n` is the number of tasks.
    """
    return wilson(pass_rate(outcomes), len(outcomes))


def pass_at_k(trials: int, passed: int, k: int) -> float:
    "The chance that `k` tries at a task include a pass, given that `passed` of `trials` did."
    if not (1 <= k <= trials and 0 <= passed <= trials):
        raise ValueError(f"Cannot estimate pass@{k} from {passed} passes in {trials} trials.")
    return 1 - comb(trials - passed, k) / comb(trials, k)


def p_value(gains: Sequence[int]) -> float:
    "The chance of a total this far from zero, if each gain could as well have been a loss."
    chances = {0: 1.0}
    for gain in gains:
        after: dict[int, float] = defaultdict(float)
        for total, chance in chances.items():
            after[total + gain] += chance / 2
            after[total - gain] += chance / 2
        chances = after
    seen = abs(sum(gains))
    return min(1.0, sum(chance for total, chance in chances.items() if abs(total) >= seen))


@dataclass(frozen=True)
class Comparison:
    "How a second configuration did against a first, on the tasks that both have tried."

    tasks: int
    difference: float  # in pass rate: above zero if the second did better
    better: int  # the number of tasks on which it did
    worse: int
    p: float
    within_noise: bool


def compare(first: Outcomes, second: Outcomes) -> Comparison:
    "A paired comparison. Gains are over a common denominator, so equal totals are exactly equal."
    pairs = [(first[task], second[task]) for task in first if first[task] and second.get(task)]
    if not pairs:
        raise ValueError("The two have no scored task in common.")
    scale = lcm(*(len(trials) for pair in pairs for trials in pair))
    gains = [sum(b) * scale // len(b) - sum(a) * scale // len(a) for a, b in pairs]
    better, worse, p = sum(g > 0 for g in gains), sum(g < 0 for g in gains), p_value(gains)
    return Comparison(len(pairs), fmean(gains) / scale, better, worse, p, within_noise=p >= 0.05)
