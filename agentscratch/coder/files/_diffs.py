"""Show a change to a file as a unified diff that git can apply."""

import difflib
import re

from agentscratch._runtime.failures import ToolError
from agentscratch.coder.files.textfiles import as_model_sees, decode, label, whole_lines


# `difflib` can take quadratic time. So it is given only the part between the first and last lines
# that differ, and a huge rewrite is shown as one block out and one block in.
def _common(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(old), len(new)))


def _hunks(old: list[str], new: list[str]) -> list[str]:
    head = _common(old, new)
    start, tail = max(0, head - 3), max(0, _common(old[head:][::-1], new[head:][::-1]) - 3)
    old, new = old[start : len(old) - tail], new[start : len(new) - tail]
    if new and len(set(old) ^ set(new)) * len(old) > 20_000_000:
        header = f"@@ -{start + 1},{len(old)} +{start + 1},{len(new)} @@\n"
        return [header, *("-" + line for line in old), *("+" + line for line in new)]

    def moved(header: str) -> str:
        return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + start), header)

    lines = list(difflib.unified_diff(old, new))[2:]
    return [moved(line) if line.startswith("@@") else line for line in lines]


def _lines(data: bytes | None) -> list[str]:
    try:
        return whole_lines(decode(data or b"").content)
    except ToolError:  # a patch may move a binary file, or change its mode
        return ["(binary)\n"]


def diff_of(name: str, before: bytes | None, after: bytes | None, mode: int | None) -> str:
    "`None` stands for no file, or for a mode that does not change."
    old, new = map(_lines, (before, after))
    name = label(name)
    a, b = (name, name) if name.startswith("/") else (f"a/{name}", f"b/{name}")
    lines = [] if mode is None else [f"new mode 100{mode:03o}\n"]
    lines.append(f"--- {'/dev/null' if before is None else a}\n")
    lines.append(f"+++ {'/dev/null' if after is None else b}\n")
    lines += _hunks(old, new)
    unended = "\n\\ No newline at end of file\n"
    return as_model_sees("".join(line if line.endswith("\n") else line + unended for line in lines))
