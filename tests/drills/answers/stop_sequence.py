"""Keeps the whole text and an offset, and searches with `find`."""


def until_stop(chunks, stops):
    text, sent = "", 0
    starts = {stop[:n] for stop in stops for n in range(1, len(stop))}
    for chunk in chunks:
        text += chunk
        ends = sorted((text.find(s) + len(s), -len(s)) for s in stops if s in text)
        if ends:
            text = text[: sum(ends[0])]
            break
        upto = len(text) - max((len(s) for s in starts if text.endswith(s)), default=0)
        yield from text[sent:upto]
        sent = upto
    yield from text[sent:]


HOLD = "not any(stop.startswith(held[safe:]) for stop in stops)"
LEFTMOST = {
    "for char in chunk:": "for char in [chunk]:",
    "len(stop) for stop": "len(held) - held.find(stop) for stop",
    "held.endswith(stop)": "stop in held",
}
MISTAKES = {
    "holds nothing": ({HOLD: "True"}, "wherever the chunks split it"),
    "no flush": ({"held[safe:]\n    yield held": "held[safe:]"}, "even at the very end"),
    "shorter stop": ({"max(found)": "min(found)"}, "the longer if two end together"),
    "leftmost stop": (LEFTMOST, "complete first"),
    "fixed delay": (
        {HOLD: "len(held) - safe >= max(map(len, stops), default=0)"},
        "Before reading on",
    ),
    "drains the stream": ({"return\n": "list(chunks)\n                return\n"}, "no more chunks"),
}
