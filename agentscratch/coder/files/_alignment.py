"""Pair the lines that two versions of a file share, in time roughly in proportion to their length.

`difflib` takes quadratic time or worse when many lines are alike, as in JSON. Here a stretch of up
to `EXACT` lines gets the most pairs possible, and a longer one is first cut in two.
"""

import difflib
from collections import Counter
from collections.abc import Iterator

EXACT = 8192

Side = list[tuple[int, str]]  # lines, with their places in the file
Pairs = Iterator[tuple[int, int]]


# The table of the longest common subsequence, with each row held in the bits of one integer: bit j
# is clear if the first j + 1 lines of `new` give one more pair than the first j do.
def _most_pairs(old: Side, new: Side) -> Pairs:
    places = dict[str, int]()
    for j, (_, line) in enumerate(new):
        places[line] = places.get(line, 0) | 1 << j
    rows = [full := (1 << len(new)) - 1]
    for _, line in old:
        same = rows[-1] & places.get(line, 0)
        rows.append((rows[-1] + same | rows[-1] - same) & full)
    i, j = len(old), len(new)
    while i and j:
        if old[i - 1][1] == new[j - 1][1]:
            i, j = i - 1, j - 1
            yield old[i][0], new[j][0]
        elif rows[i] >> j - 1 & 1:
            j -= 1
        else:
            i -= 1


def _cut(old: Side, new: Side) -> tuple[int, int]:
    "A line that each side has once, and that has moved as most such lines have. Or the middles."
    counts = Counter(line for _, line in old + new)
    places = {line: j for j, (_, line) in enumerate(new)}
    inner = range(len(old) // 4 + 1, len(old) * 3 // 4)
    once = [(i, places[old[i][1]]) for i in inner if counts[old[i][1]] == 2]
    once.sort(key=lambda pair: pair[1] - pair[0])
    return once[len(once) // 2] if once else (len(old) // 2, len(new) // 2)


def _alike(old: Side, new: Side) -> int:
    both = enumerate(zip(old, new, strict=False))
    return next((n for n, (a, b) in both if a[1] != b[1]), min(len(old), len(new)))


def _pairs(old: Side, new: Side) -> Pairs:
    "The places of the paired lines, in no order."
    while old and new:  # set aside what needs no thought, for as long as that halves the work
        size, head = len(old) + len(new), _alike(old, new)
        tail = _alike(old[head:][::-1], new[head:][::-1])
        yield from ((old[n][0], new[n][0]) for n in range(-tail, head))
        old, new = old[head : len(old) - tail], new[head : len(new) - tail]
        shared = {line for _, line in old} & {line for _, line in new}
        old, new = ([each for each in side if each[1] in shared] for side in (old, new))
        if len(old) + len(new) > size // 2:
            break
    if not (old and new):
        return
    if max(len(old), len(new)) <= EXACT:
        yield from _most_pairs(old, new)
    else:
        i, j = _cut(old, new)
        yield from _pairs(old[:i], new[:j])
        yield from _pairs(old[i:], new[j:])


class Alignment(difflib.SequenceMatcher[str]):
    "Gives `difflib`'s opcodes, from our own pairs."

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        runs: list[list[int]] = []
        for i, j in sorted(_pairs(list(enumerate(old)), list(enumerate(new)))):
            if runs and i - runs[-1][0] == j - runs[-1][1] == runs[-1][2]:
                runs[-1][2] += 1
            else:
                runs.append([i, j, 1])
        self._runs = [difflib.Match(*run) for run in [*runs, [len(old), len(new), 0]]]

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self._runs
