"""Read a patch in the `*** Begin Patch` form, which OpenAI's models are trained to write.

It has no line numbers. A file's hunks come in order, and `@@ def f():` puts one after that line.
"""

import re

from agentscratch._runtime.failures import ToolError
from agentscratch.coder.files._patches import FilePatch, Hunk

_FILE = re.compile(r"\*\*\* (Add|Delete|Update) File: *(\S.*)")
FORMAT = (
    "Between '*** Begin Patch' and '*** End Patch', each file starts with '*** Add File: path', "
    "'*** Delete File: path' or '*** Update File: path'. Every line of a new file begins with +. "
    "In an update, each line begins with @@, a space, - or +."
)


def is_envelope(patch: str) -> bool:
    "The first file's header decides, since a patch may be about a file that quotes the other form."
    first = re.search(rf"^(?:\ufeff|\s*)({_FILE.pattern})|^(?:--- |diff --git )", patch, re.M)
    return bool(first and first[1])


def _not_understood(line: str) -> ToolError:
    return ToolError(f"This line of the patch is not understood: {line!r:.200}. {FORMAT}")


def _hunks(lines: list[str]) -> list[Hunk]:
    hunks = [Hunk(None, [], after=[])]
    for line in lines:
        if line.startswith("@@"):
            if hunks[-1].lines:
                hunks.append(Hunk(None, [], after=[]))
            if heading := re.sub(r"^@@( -[\d,]+ \+[\d,]+ @@)?|@@$", "", line.rstrip()).strip():
                hunks[-1].after = [*(hunks[-1].after or []), heading]
        elif line.strip() == "*** End of File" and line[0] == "*":
            hunks[-1].at_end = True
        elif line[:1] in " +-":
            hunks[-1].lines.append(f"{line}\n")
        else:
            raise _not_understood(line)
    for hunk in hunks:  # an empty line parts two hunks, or has lost its space
        while hunk.lines[-1:] == ["\n"]:
            hunk.lines.pop()
        hunk.lines = [" \n" if line == "\n" else line for line in hunk.lines]
    return [hunk for hunk in hunks if hunk.lines]


def _file(action: str, path: str, lines: list[str]) -> FilePatch:
    lines = [line for line in lines if line != "*** End of File" or action == "Update"]
    while lines[-1:] == [""]:
        lines.pop()
    if action == "Add":
        if unmarked := [line for line in lines if line[:1] not in "+"]:
            raise _not_understood(unmarked[0])
        return FilePatch(None, path, [Hunk(0, [f"+{line[1:]}\n" for line in lines])])
    if action == "Delete":  # lines that it quotes all the same are checked
        return FilePatch(path, None, hunks := _hunks(lines), unquoted=not hunks)
    moved = re.fullmatch(r"\*\*\* Move to: *(\S.*)", lines[0].strip()) if lines else None
    file = FilePatch(path, moved[1] if moved else path, _hunks(lines[bool(moved) :]))
    if not (moved or file.hunks):
        raise ToolError(f"The patch has no hunks for {path}. {FORMAT}")
    return file


def parse_envelope(patch: str) -> list[FilePatch]:
    "Each file's part, in order. Words outside the envelope, such as a code fence, are passed over."
    if not re.search(r"(?<!\r)\n", patch):  # the patch itself was saved with CRLF
        patch = patch.replace("\r\n", "\n")
    parts: list[tuple[str, str, list[str]]] = []
    inside = False
    for line in patch.removeprefix("\ufeff").split("\n"):
        marker = line.rstrip() if inside else line.strip()  # inside, a space marks a file's line
        if header := _FILE.fullmatch(marker):
            inside = True
            parts.append((header[1], header[2], []))
        elif marker == "*** End Patch":
            inside = False
        elif inside:
            parts[-1][2].append(line)
        elif parts and line.startswith(("+", "@@")):
            raise _not_understood(line)
    if inside or not parts:
        raise ToolError(f"The patch has no '*** End Patch' line, so it may be cut short. {FORMAT}")
    return [_file(*part) for part in parts]
