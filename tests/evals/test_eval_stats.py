import random
from itertools import product
from math import comb
from statistics import fmean

import pytest

from agentscratch.evals.stats import compare, interval, p_value, pass_at_k, pass_rate, wilson


@pytest.mark.parametrize(
    ("passed", "n", "low", "high"),
    [(81, 263, 0.2553, 0.3662), (15, 148, 0.0624, 0.1605), (0, 20, 0, 0.1611), (29, 29, 0.883, 1)],
)
def test_wilson_matches_known_values(passed, n, low, high):
    assert wilson(passed / n, n) == pytest.approx((low, high), abs=1e-4)


@pytest.mark.parametrize("shape", [(0.1, 0.1), (0.3, 0.1), (1, 1), (5, 1), (20, 20)])
def test_the_interval_covers_the_truth_however_alike_a_tasks_trials_are(shape):
    dice, truth, caught = random.Random(1), shape[0] / sum(shape), []
    for _ in range(1000):
        chances = [dice.betavariate(*shape) for _ in range(12)]
        low, high = interval(
            {c + n: [dice.random() < c for _ in range(5)] for n, c in enumerate(chances)}
        )
        caught.append(low <= truth <= high)
    assert fmean(caught) >= 0.94


def test_repeating_a_task_gives_it_no_more_weight_and_no_false_certainty():
    once, often = {"a": [True], "b": [False]}, {"a": [True] * 99, "b": [False]}
    assert pass_rate(often) == 0.5 and interval(often) == interval(once)


@pytest.mark.parametrize(("n", "k", "p"), [(5, 1, 0.3), (5, 3, 0.3), (10, 10, 0.05), (20, 4, 0.9)])
def test_pass_at_k_is_unbiased(n, k, p):
    mean = sum(comb(n, c) * p**c * (1 - p) ** (n - c) * pass_at_k(n, c, k) for c in range(n + 1))
    assert mean == pytest.approx(1 - (1 - p) ** k)


@pytest.mark.parametrize("arguments", [(3, 1, 4), (3, 1, 0), (3, 4, 1)])
def test_pass_at_k_refuses_what_it_cannot_know(arguments):
    with pytest.raises(ValueError, match="Cannot estimate"):
        pass_at_k(*arguments)


def test_the_p_value_equals_listing_every_choice_of_signs():
    dice = random.Random(2)
    for _ in range(50):
        gains = [dice.randint(-3, 5) for _ in range(8)]
        totals = map(sum, product(*[(g, -g) for g in gains]))
        assert p_value(gains) == fmean(abs(total) >= abs(sum(gains)) for total in totals)


def test_with_one_trial_the_comparison_is_the_exact_sign_test():
    first = {n: [n < 2 or n >= 12] for n in range(20)}
    found = compare(first, {n: [n >= 2] for n in range(20)})
    assert (found.better, found.worse, found.difference) == (10, 2, 0.4)
    assert found.p == 2 * (1 + 12 + 66) / 2**12 and not found.within_noise


def test_only_shared_tasks_are_compared_whatever_their_trial_counts():
    found = compare({"a": [True, False], "b": [True]}, {"a": [True, True, False], "c": [False]})
    assert (found.tasks, found.difference, found.within_noise) == (1, pytest.approx(1 / 6), True)
    with pytest.raises(ValueError, match="in common"):
        compare({"a": [True]}, {"b": [True]})


def test_equal_agents_are_seldom_called_different():
    dice, alarms = random.Random(3), []
    for _ in range(500):
        chances = dict(enumerate(dice.random() for _ in range(20)))
        pair = [
            {t: [dice.random() < c for _ in range(3)] for t, c in chances.items()} for _ in "ab"
        ]
        alarms.append(not compare(*pair).within_noise)
    assert fmean(alarms) <= 0.05
