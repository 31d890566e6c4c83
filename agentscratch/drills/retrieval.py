"""The checks of the drill `retrieval`."""

import math
from itertools import pairwise

from agentscratch.grader import Trial


def _cut(t: Trial, length: int, size: int, overlap: int, gap: str = " ") -> None:
    words = [t.rng.choice([w, w.title(), f"{w}'s,"]) for w in t.words(length)]
    starts = range(0, max(length - overlap, 1) if words else 0, size - overlap)
    wanted = [" ".join(words[start : start + size]) for start in starts]
    t.equal(t.call(t.code.chunk, "".join(word + gap for word in words), size, overlap), wanted)


def case_chunks(t: Trial) -> None:
    """Chunks have size words, unchanged and joined by single spaces, and the last has the rest.

    Hint: `split(" ")` keeps empty strings and ignores tabs, and `split()` does not. Case and
    punctuation stay, since a person or a model will read the chunk.
    """
    size = t.rng.randint(2, 4)
    _cut(t, 2 * size, size, 0)
    _cut(t, 2 * size + 1, size, 0, " \n\t")


def case_overlap(t: Trial) -> None:
    """Chunks share overlap words, and stop as soon as every word is in one.

    Hint: Chunks start `size - overlap` words apart. Once a chunk reaches the last word, another
    would hold nothing new. A text shorter than that is one chunk, and an empty one has none.
    """
    size = t.rng.randint(3, 5)
    for length in range(3 * size, -1, -1):
        _cut(t, length, size, 2)


def case_bad_sizes(t: Trial) -> None:
    """Raise ValueError unless 0 <= overlap < size.

    Hint: Check the sizes first, even for an empty text. A step of zero or less never ends, or
    silently gives nothing.
    """
    t.limit(2)
    t.raises(ValueError, t.code.chunk, "", 3, 4)
    for size, overlap in ((3, -1), (3, 4), (3, 3), (0, 0)):
        t.raises(ValueError, t.code.chunk, " ".join(t.words(7)), size, overlap)


def _rank(t: Trial, chunks: list[str], query: str, wanted: list[int], **options: int) -> None:
    "Each lone small letter in `chunks` and `query` stands for a made-up word."
    words = dict(zip("abcxyz", t.words(6), strict=True))
    *chunks, query = (" ".join(words.get(w, w) for w in s.split()) for s in (*chunks, query))
    t.equal(t.call(t.code.search, chunks, query, **options), wanted)


def case_matches(t: Trial) -> None:
    """Return the indexes of the chunks that match, best first, and no others.

    Hint: Return indexes, not texts or scores. Drop the chunks that score nothing, even if that
    leaves fewer than `k`.
    """
    _rank(t, ["x y", "a x", "a b"], "a b", [2, 1])


def case_terms(t: Trial) -> None:
    """Terms are whole runs of letters and digits, in lower case.

    Hint: Use one function for the chunks and the query. An underscore ends a term, and `in` on a
    string matches part of a word.
    """
    a, b = t.words(2)
    _rank(t, [f"{a}s", f"({a.title()}),", f"x {b}_{a}"], f"{a.upper()}?", [1, 2])
    _rank(t, ["e404", "e500"], "E500", [1])


def case_rare_terms(t: Trial) -> None:
    """A term that few chunks contain counts for more.

    Hint: `df` is the number of chunks that contain the term, not the number of times that it
    occurs. Part of a longer word is not the term.
    """
    _rank(t, ["a x", "a y", "b z", "a z"], "a b", [2, 0, 1])
    a, b = t.words(2)
    _rank(t, [f"{a} x", f"{b} x y", *[f"{a}s"] * 5], f"{a} {b}", [0, 1])


def case_length(t: Trial) -> None:
    """tf is a fraction of all the terms in the chunk.

    Hint: Divide by the number of terms in the chunk, counting repeats. The `len` of a set or a
    `Counter` counts each only once.
    """
    _rank(t, ["a a x x x x x x", "a y z", "a a a x"], "a", [2, 1, 0])


def case_ties(t: Trial) -> None:
    """Return at most k, and put the earlier chunk first in a tie.

    Hint: Sorting `(score, index)` in reverse puts the later chunk first, and the order in which
    scores were added is no guide. Make the index part of the sort key.
    """
    _rank(t, ["x", *["a y"] * 5], "a", [1, 2, 3])
    _rank(t, ["x", *["a y"] * 5], "a", [1, 2, 3, 4], k=4)
    a, b = t.words(2)
    for chunks in ([a, b], [b, a]):
        _rank(t, chunks, f"{a} {b}", [0, 1])


def case_repeated_term(t: Trial) -> None:
    """A term counts once, however often the query has it.

    Hint: The sum is over the query's distinct terms, so remove its repeats first.
    """
    _rank(t, ["a x", "b x y"], "b a b b", [0, 1])


def case_nothing(t: Trial) -> None:
    """Cope with terms that no chunk has, and with chunks or queries that have no terms.

    Hint: There are two divisions by zero to avoid: a `df` of 0, and a chunk with no terms. Such a
    chunk still has an index, and still counts in `N`.
    """
    _rank(t, ["", "...", "a"], "a b", [2])
    _rank(t, ["a"], "?", [])
    _rank(t, [], "a", [])


def case_formula(t: Trial) -> None:
    """Rank by the sum of tf * log(1 + N / df).

    Hint: TF-IDF has many variants, so compare yours with the task's. The 1 is added inside the
    logarithm, after the division.
    """
    words = t.words(6)
    for _ in range(60):
        bags = [t.rng.choices(words, [9, 5, 3, 2, 1, 1], k=t.rng.randint(1, 7)) for _ in range(6)]
        query = t.rng.sample(words, 3)
        df = {word: sum(word in bag for bag in bags) for word in query}
        scores = [sum(math.log(1 + 6 / df[w]) / len(bag) for w in bag if w in df) for bag in bags]
        best = sorted((n for n in range(6) if scores[n]), key=lambda n: -scores[n])
        if all(scores[a] - scores[b] > 1e-9 for a, b in pairwise(best)):  # rounding decides ties
            _rank(t, [" ".join(bag) for bag in bags], " ".join(query), best, k=6)
