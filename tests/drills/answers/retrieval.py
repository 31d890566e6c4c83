"""Recursion for the chunks, and a score for each chunk from plain lists."""

import heapq
from math import log2


def chunk(text, size, overlap):
    if overlap < 0 or overlap >= size:
        raise ValueError
    words = text.split()
    if len(words) <= size:
        return [" ".join(words)] if words else []
    return [" ".join(words[:size]), *chunk(" ".join(words[size - overlap :]), size, overlap)]


def search(chunks, query, k=3):
    wanted, *docs = (
        "".join(c if c.isalnum() else " " for c in text).lower().split()
        for text in [query, *chunks]
    )

    def score(n):
        shared = [term for term in docs[n] if term in wanted]
        return sum(log2(1 + len(docs) / sum(w in d for d in docs)) / len(docs[n]) for w in shared)

    return heapq.nlargest(k, filter(score, range(len(docs))), key=score)


IDF = "math.log(1 + len(chunks) / len(having))"
MISTAKES = {
    "a tail of overlap": ({"break": "pass"}, "stop as soon as"),
    "trusts the sizes": ({"not 0 <= overlap < size": "False"}, "Raise ValueError"),
    "splits at spaces": ({'re.findall("[a-z0-9]+", text.lower())': "text.lower().split()"}, "runs"),
    "no idf": ({IDF: "1"}, "few chunks"),
    "another idf": ({IDF: "len(chunks) / len(having)"}, "Rank by the sum"),
    "df by substring": ({"len(having)": "sum(term in c.lower() for c in chunks)"}, "few chunks"),
    "raw counts": ({" / bags[index].total()": ""}, "a fraction"),
    "repeats count": ({"set(terms(query))": "terms(query)"}, "counts once"),
    "pads the list": ({"sorted(scores,": "sorted(range(len(chunks)),"}, "no others"),
    "ties as they came": ({"(-scores[index], index)": "-scores[index]"}, "in a tie"),
}
