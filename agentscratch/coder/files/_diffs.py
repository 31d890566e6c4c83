"""Show a change to a file as a unified diff that git can apply."""

from collections.abc import Iterator

from agentscratch._runtime.failures import ToolError
from agentscratch.coder.filenames import label
from agentscratch.coder.files._alignment import Alignment
from agentscratch.coder.files.textfiles import as_model_sees, decode, whole_lines


def _range(start: int, stop: int) -> str:
    count = stop - start
    return str(stop) if count == 1 else f"{start + bool(count)},{count}"


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for group in Alignment(old, new).get_grouped_opcodes():
        first, last = group[0], group[-1]
        yield f"@@ -{_range(first[1], last[2])} +{_range(first[3], last[4])} @@\n"
        for kind, i, i_end, j, j_end in group:
            yield from ((" " if kind == "equal" else "-") + line for line in old[i:i_end])
            yield from ("+" + line for line in new[j:j_end] if kind != "equal")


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
