"""The checks of the drill `cycle-detection`."""

import copy
from typing import Any

from agentscratch.grader import Trial


def _steps(t: Trial, letters: str) -> list[Any]:
    kinds = {each: t.words(3) for each in sorted(set(letters))}
    return [
        {"id": t.word(), "name": name, "input": {"path": path}, "result": result}
        for name, path, result in (kinds[each] for each in letters)
    ]


def _find(t: Trial, steps: Any, wanted: int | None, **options: int) -> None:
    if isinstance(steps, str):
        label = f"<steps {' '.join(steps)}>"
        steps = t.alias(_steps(t, steps), label)
    before = copy.deepcopy(steps)
    t.equal(t.call(t.code.find_cycle, steps, **options), wanted)
    t.equal(steps, before, "Leave steps unchanged.")


def case_one_step(t: Trial) -> None:
    "The same step three times in a row is a cycle of 1, whatever its ids."
    _find(t, "AAA", 1)
    _find(t, "XYAAA", 1)


def case_longer_runs(t: Trial) -> None:
    "Find a run of up to five steps, even if a step comes twice within it."
    for run in ("AB", "ABC", "BAA", "ABAC", "ABCDE"):
        _find(t, "XYZ"[: t.rng.randint(0, 3)] + run * 3, len(run))


def case_too_few(t: Trial) -> None:
    "It is no cycle until the whole run has come three times in a row."
    for letters in ("", "A", "AA", "ABAB", "XBABAB", "AXAYA"):
        _find(t, letters, None)


def case_got_out(t: Trial) -> None:
    "Only a cycle at the end counts."
    for letters in ("AAAB", "ABABABC"):
        _find(t, letters, None)


def case_shortest(t: Trial) -> None:
    "Return the shortest run."
    _find(t, "A" * t.rng.randint(6, 15), 1)
    _find(t, "AB" * 6, 2)


def case_progress(t: Trial) -> None:
    "Steps differ if their name, input or result does."
    a, b = t.words(2)
    for key, value in (("result", a), ("name", a), ("input", {"lines": [b, a]})):
        steps = [each | {"input": {"lines": [a, b]}} for each in _steps(t, "AAA")]
        steps[1][key] = value
        _find(t, steps, None)


def case_key_order(t: Trial) -> None:
    "The order of keys means nothing, at any depth."
    steps, (a, b) = _steps(t, "AAA"), t.words(2)
    steps[0]["input"] = {"path": a, "edits": [{"old": a, "new": b}]}
    steps[1]["input"] = {"edits": [{"old": a, "new": b}], "path": a}
    steps[2]["input"] = {"path": a, "edits": [{"new": b, "old": a}]}
    _find(t, steps, 1)


def case_options(t: Trial) -> None:
    "Follow repeats and longest."
    repeats = t.rng.randint(4, 6)
    _find(t, "XABAB", 2, repeats=2)
    _find(t, "AB" * (repeats - 1), None, repeats=repeats)
    _find(t, "AB" * repeats, 2, repeats=repeats)
    _find(t, "ABCDEF" * 3, None)
    _find(t, "ABCDEF" * 3, 6, longest=6)
    _find(t, "ABC" * 3, None, longest=2)
