"""The rows of a search's result, and how many things they stand for."""

import re
from collections.abc import Iterator

from agentscratch.coder.files.textfiles import lines_of
from agentscratch.coder.search._patterns import Matcher

NOTHING, GAP = "Nothing found.", "--"


def excerpt(line: str, matches: Matcher) -> str:
    if len(line) <= 400:
        return line
    starts = range(0, len(line), 200)
    start = next((start for start in starts if matches(line[start : start + 400])), 0)
    return f"{line[start : start + 400]} [From character {start + 1} of {len(line):,}.]"


def lines_around(
    content: str, name: str, matches: Matcher, context: int
) -> Iterator[tuple[str, bool]]:
    "Each row for one file, and whether it is a match. With `context`, a gap precedes each group."
    lines, done, until = lines_of(content), 0, 0

    def row(number: int, mark: str) -> tuple[str, bool]:
        return f"{name}{mark}{number}{mark}{excerpt(lines[number - 1], matches)}", mark == ":"

    for number, line in enumerate(lines, 1):
        if matches(line):
            first = max(number - context, done + 1)
            if context and (not done or first > done + 1):
                yield GAP, False
            yield from (row(before, "-") for before in range(first, number))
            yield row(number, ":")
            done, until = number, number + context
        elif number <= until:
            yield row(number, "-")
            done = number


def _some(count: int, one: str, several: str) -> str:
    return f"{count} {one if count == 1 else several}"


def tally(names: list[str]) -> str:
    "`names` has the file of each match."
    return f"{_some(len(names), 'match', 'matches')} in {_some(len(set(names)), 'file', 'files')}"


def counted(tool: str, result: str) -> str:
    "How much a result of `list_dir`, `glob` or `grep` shows, as in '12 matches in 3 files'."
    # A note is a sentence in brackets, unlike `[id].tsx`. Whatever follows one is not a row.
    text = re.split(r"\n(?:\[.* .*\.\]|The after_tool hook .*)$", result, maxsplit=1, flags=re.M)[0]
    rows = [] if text == NOTHING else text.split("\n")
    more = ", and more" * ("\n[Only the first " in result)
    if stated := re.search(r"^\[(\d+ match(?:es)? in \d+ files?)\.\]$", result, re.M):
        return stated[1] + more
    found = [re.match(r"(.*?):\d+:", row) for row in rows]
    if tool == "grep" and all(found):
        return tally([each[1] for each in found if each]) + more if rows else "no matches"
    noun = "name" if tool == "list_dir" else "file"
    return _some(len(rows), noun, f"{noun}s") + more
