"""The checks of the drill `retrieval`."""

import math
from itertools import pairwise

from agentscratch.grader import Trial


def _cut(t: Trial, length: int, size: int, overlap: int, gap: str = " ") -> None:
    words = t.words(length)
    starts = range(0, max(length - overlap, 1) if words else 0, size - overlap)
    wanted = [" ".join(words[start : start + size]) for start in starts]
    t.equal(t.call(t.code.chunk, "".join(word + gap for word in words), size, overlap), wanted)


def case_chunks(t: Trial) -> None:
    "Chunks have size words, joined by single spaces, and the last has what is left."
    size = t.rng.randint(2, 4)
    _cut(t, 2 * size, size, 0)
    _cut(t, 2 * size + 1, size, 0, " \n\t")


def case_overlap(t: Trial) -> None:
    "Chunks share overlap words, and stop as soon as every word is in one."
    size = t.rng.randint(3, 5)
    for length in range(3 * size, -1, -1):
        _cut(t, length, size, 2)


def case_bad_sizes(t: Trial) -> None:
    "Raise ValueError unless 0 <= overlap < size."
    t.limit(2)
    for size, overlap in ((3, -1), (3, 4), (3, 3), (0, 0)):
        t.raises(ValueError, t.code.chunk, " ".join(t.words(7)), size, overlap)


def _rank(t: Trial, chunks: list[str], query: str, wanted: list[int], **options: int) -> None:
    "Each lone small letter in `chunks` and `query` stands for a made-up word."
    words = dict(zip("abcxyz", t.words(6), strict=True))
    *chunks, query = (" ".join(words.get(w, w) for w in s.split()) for s in (*chunks, query))
    t.equal(t.call(t.code.search, chunks, query, **options), wanted)


def case_matches(t: Trial) -> None:
    "Return the indexes of the chunks that match, best first, and no others."
    _rank(t, ["x y", "a x", "a b"], "a b", [2, 1])


def case_terms(t: Trial) -> None:
    "Terms are whole runs of letters and digits, in lower case."
    a, b = t.words(2)
    _rank(t, [f"{a}s", f"({a.title()}),", f"x {b}_{a}"], f"{a.upper()}?", [1, 2])
    _rank(t, ["e404", "e500"], "E500", [1])


def case_rare_terms(t: Trial) -> None:
    "A term that few chunks contain counts for more."
    _rank(t, ["a x", "a y", "b z", "a z"], "a b", [2, 0, 1])


def case_length(t: Trial) -> None:
    "tf is a fraction of all the terms in the chunk."
    _rank(t, ["a a x x x x x x", "a y z", "a a a x"], "a", [2, 1, 0])


def case_ties(t: Trial) -> None:
    "Return at most k, and put the earlier chunk first in a tie."
    _rank(t, ["x", *["a y"] * 5], "a", [1, 2, 3])
    _rank(t, ["x", *["a y"] * 5], "a", [1, 2, 3, 4], k=4)


def case_repeated_term(t: Trial) -> None:
    "A term counts once, however often the query has it."
    _rank(t, ["a x", "b x y"], "b a b b", [0, 1])


def case_nothing(t: Trial) -> None:
    "Cope with terms that no chunk has, and with chunks or queries that have no terms."
    _rank(t, ["", "...", "a"], "a b", [2])
    _rank(t, ["a"], "?", [])
    _rank(t, [], "a", [])


def case_formula(t: Trial) -> None:
    "Rank by the sum of tf * log(1 + N / df)."
    words = t.words(6)
    for _ in range(60):
        bags = [t.rng.choices(words, [9, 5, 3, 2, 1, 1], k=t.rng.randint(1, 7)) for _ in range(6)]
        query = t.rng.sample(words, 3)
        df = {word: sum(word in bag for bag in bags) for word in query}
        scores = [sum(math.log(1 + 6 / df[w]) / len(bag) for w in bag if w in df) for bag in bags]
        best = sorted((n for n in range(6) if scores[n]), key=lambda n: -scores[n])
        if all(scores[a] - scores[b] > 1e-9 for a, b in pairwise(best)):  # rounding decides ties
            _rank(t, [" ".join(bag) for bag in bags], " ".join(query), best, k=6)
