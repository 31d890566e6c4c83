"""Canonical JSON, a character for each distinct step, and a regular expression."""

import json
import re


def find_cycle(steps, repeats=3, longest=5):
    letters, text = {}, ""
    for step in reversed(steps):
        key = json.dumps({**step, "id": None}, sort_keys=True)
        text += letters.setdefault(key, chr(256 + len(letters)))
    match = re.match(rf"(.{{1,{longest}}}?)\1{{{repeats - 1}}}", text)
    return match and len(match[1])


SIZES = "range(1, longest + 1)"
MISTAKES = {
    "compares ids": ({'(step["name"], step["input"], step["result"])': "step"}, "its ids"),
    "single steps only": ({SIZES: "[1]"}, "up to five"),
    "off by one": ({SIZES: "range(1, longest)"}, "up to five"),
    "longest first": ({SIZES: "range(longest, 0, -1)"}, "shortest"),
    "ignores results": ({', step["result"]': ""}, "name, input or result"),
    "str of the input": ({'step["input"]': 'str(step["input"])'}, "order of keys"),
    "anywhere": (
        {"return None": "return find_cycle(steps[:-1], repeats, longest) if steps else None"},
        "at the end",
    ),
    "always three": ({"    keys = [": "    repeats = 3\n    keys = ["}, "Follow repeats"),
}
