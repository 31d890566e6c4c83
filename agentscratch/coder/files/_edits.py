"""Find the text that a model quotes, and replace it in the file's own style."""

import difflib
import re

from agentscratch._runtime.failures import ToolError
from agentscratch.coder.files._alignment import Alignment
from agentscratch.coder.files.textfiles import (
    SURROGATE,
    as_model_sees,
    ending_at,
    lines_of,
    whole_lines,
)


class NotFound(ToolError):
    "The file does not hold what was quoted."


# The model quotes what it saw, so we search for its words with a pattern that allows for what it
# could not see.
def pattern_for(quoted: str) -> str:
    "A regular expression for any text that looks like `quoted` to a model."
    pattern = r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, as_model_sees(quoted).split("\n")))
    return pattern.replace("\ufffd", "[\ufffd\ud800-\udfff]")


# Its replacement has LF endings too. Each line that it kept gets its old bytes back, and each new
# line ends as its neighbour does.
def in_style_of(old: str, new: str, ending: str) -> str:
    "`new`, to take the place of `old`. `ending` is used if `old` has no line endings to copy."
    new = new.replace("\r\n", "\n")
    if old.count("\r\n") in (0, old.count("\n")) and not SURROGATE.search(old):
        return new.replace("\n", ending_at(old, 0) if "\n" in old else ending)
    olds, news = whole_lines(old), whole_lines(new)
    matcher = Alignment([as_model_sees(line) for line in olds], news)
    for kind, i, i_end, j, j_end in matcher.get_opcodes():
        for step in range(j_end - j):
            near = olds[max(0, min(i + step, i_end - 1))]
            ending = ending_at(near, 0) if "\n" in near else ending
            news[j + step] = near if kind == "equal" else _like(near, news[j + step], ending)
    return "".join(news)


def _like(old: str, new: str, ending: str) -> str:
    unknown = re.findall("[\ufffd\ud800-\udfff]", old)
    if len(unknown) == new.count("\ufffd"):  # copied across, so they are the same bytes
        new = re.sub("\ufffd", lambda _: str(unknown.pop(0)), new)
    return new.replace("\n", ending)


# When a quotation is not in the file, the likeliest cause is a slip in spacing or one stale word.
# We look for the line most like its longest line, and show the file from there.
def nearest(content: str, quoted: str) -> str:
    "A sentence that shows the part of `content` most like `quoted`, if any is like it."
    lines, wanted = lines_of(content), [line.strip()[:200] for line in lines_of(quoted)] or [""]
    if all(re.match(r"\d+(\t|$)", line) for line in wanted):
        return " Leave out the line numbers that read_file adds."
    anchor, stripped = max(wanted, key=len), [line.strip()[:200] for line in lines]
    alike = [anchor] if anchor in stripped else difflib.get_close_matches(anchor, stripped[:20_000])
    if not alike:
        return ""
    start = max(0, stripped.index(alike[0]) - wanted.index(anchor))
    shown = enumerate(lines[start : start + min(len(wanted), 20)], start + 1)
    return " The nearest lines are:\n" + "\n".join(f"{n}\t{line[:500]}" for n, line in shown)


def replaced(content: str, old: str, new: str, everywhere: bool = False, hint: bool = True) -> str:
    "`content` with `old` replaced by `new`, and every other character as it was."
    pattern = pattern_for(old)
    starts = [match.start() for match in re.finditer(f"(?={pattern})", content)]
    if not starts:
        advice = "Copy it exactly, with its indentation."
        near = nearest(content, old) if hint else ""
        raise NotFound(f"old_string was not found. {advice}{near}")
    if len(starts) > 1 and not everywhere:
        lines = ", ".join(str(content.count("\n", 0, start) + 1) for start in starts[:10])
        raise ToolError(
            f"old_string occurs {len(starts)} times (lines {lines}{', ...' * (len(starts) > 10)}). "
            "Quote more of the text around the one you mean, or set replace_all."
        )

    def styled(match: re.Match[str]) -> str:
        ending = ending_at(content, match.end()) if "\n" in new else "\n"
        return in_style_of(match[0], new, ending)

    return re.sub(pattern, styled, content)
