"""Apply one file's part of a patch: find where each hunk belongs, and splice it in."""

import codecs
import re
import stat
from dataclasses import replace
from pathlib import Path

from agentscratch._runtime.failures import ToolError
from agentscratch.coder.files._edits import NotFound, nearest
from agentscratch.coder.files._patches import FilePatch, Hunk
from agentscratch.coder.files.textfiles import Text, decode, ending_at, lines_of, whole_lines


# Unchanged lines are copied from the file, never from the patch. New lines end as their neighbours
# do, unless the hunk has carriage returns of its own, which shows that its author could see them.
def _new_lines(hunk: Hunk, old: list[str], ending: str) -> list[str]:
    exact = any(line.endswith("\r\n") for line in hunk.lines)
    found, new = iter(old), []
    for line in hunk.lines:
        if line[0] == "+":
            new.append(line[1:] if exact else line[1:].replace("\n", ending))
            continue
        own = next(found)
        ending = ending_at(own, 0) if own.endswith("\n") else ending
        if line[0] == " ":
            new.append(own)
    return new


def splice(content: str, placed: list[tuple[int, Hunk]], name: str) -> str:
    "`content` with each hunk applied, after the given number of lines."
    old, new, done = whole_lines(content), list[str](), 0
    for start, hunk in sorted(placed, key=lambda pair: pair[0]):
        if start < done:
            raise ToolError(f"Two hunks for {name} overlap at line {start + 1}. Merge them.")
        end, ending = (
            start + len(hunk.old),
            ending_at("".join(old[max(0, start - 1) : start + 1]), 0),
        )
        new += old[done:start] + _new_lines(hunk, old[start:end], ending)
        done = end
    new += old[done:]
    last = ending_at(content, len(content))
    result = "".join([x if x.endswith("\n") else x + last for x in new[:-1]] + new[-1:])
    told = any(not line.endswith("\n") for _, hunk in placed for line in hunk.lines)
    if content and not content.endswith("\n") and not told:  # it had no final newline: add none
        return re.sub(r"\r?\n\Z", "", result)
    return result


# git shows a UTF-8 BOM as part of the first line, where `read_file` hides it.
def as_patch_sees(text: Text, file: FilePatch) -> Text:
    "`text`, with its BOM moved into the content if the patch quotes it."
    quoted = any(hunk.old[0].startswith("\ufeff") for hunk in file.hunks if hunk.old)
    if quoted and text.bom == codecs.BOM_UTF8:
        return replace(text, content="\ufeff" + text.content, bom=b"")
    return text


# Of a file's permissions, git records only whether it is executable.
def mode_after(file: FilePatch, source: Path, so_far: int | None) -> int | None:
    "The permissions to set on the patched file, or `None` to leave them be."
    if file.executable is None and not (file.source and file.target != file.source):
        return so_far
    mode = so_far or (stat.S_IMODE(source.stat().st_mode) if source.exists() else 0o644)
    if file.executable is None:
        return mode
    return mode | (mode & 0o444) >> 2 if file.executable else mode & ~0o111


def _fits(old: list[str], lines: list[str]) -> list[int]:
    starts = range(len(lines) - len(old) + 1)
    return [i for i in starts if not old or (lines[i] == old[0] and lines[i : i + len(old)] == old)]


def _line_of(heading: str, lines: list[str], start: int) -> int | None:
    "The first line from `start` that is `heading`, or failing that, that begins with it."
    found = [i for i in range(start, len(lines)) if lines[i].lstrip().startswith(heading)]
    return min(found, key=lambda i: lines[i].strip() != heading, default=None)


# Without numbers, a hunk belongs after the one before it and after the lines that it names. It
# goes in the first place that fits if it names one, or if there is a hunk like it for every place.
def _fits_in_order(hunk: Hunk, lines: list[str], done: int, alike: int) -> list[int]:
    old, heading = hunk.old, None
    for each in hunk.after or []:
        start = done if heading is None else heading + 1
        heading = _line_of(each, lines, start)
        if heading is None and (heading := _line_of(each, lines, 0)) is None:
            break
    if not old and (hunk.at_end or not hunk.after):
        return [len(lines)]
    if not old:
        return [] if heading is None else [max(heading + 1, done)]
    fits = _fits(old, lines) or _fits(*([x.rstrip() for x in side] for side in (old, lines)))
    if hunk.at_end and len(lines) - len(old) in fits:
        return fits[-1:]
    later = [i for i in fits if i >= max(done, heading or 0)]
    return later[:1] if heading is not None or len(later) == alike > 0 else later or fits


def place(hunk: Hunk, fits: list[int], lines: list[str], name: str, hint: bool) -> int:
    "How many lines of the file come before `hunk`, which `fits` in these places."
    if hunk.start is not None and hunk.start in fits:
        return hunk.start
    if len(fits) == 1:
        return fits[0]
    problem = f"No file was changed. A hunk for {name}, starting {hunk.lines[:1]!r:.100},"
    if fits:
        raise ToolError(f"{problem} fits in {len(fits)} places. Give it more unchanged lines.")
    near = nearest("\n".join(lines), "\n".join(hunk.old)) if hint else ""
    raise NotFound(f"{problem} does not match the file. Copy its lines exactly.{near}")


def patched(file: FilePatch, before: bytes | None, hint: bool) -> bytes | None:
    "The bytes of one file after its hunks, or `None` if it is deleted."
    name = file.source or file.target or ""
    if file.source and before is None:
        raise ToolError(f"No file was changed. {name} does not exist. To create it, use /dev/null.")
    if file.target and not file.hunks:  # a rename, a change of mode, or a new empty file
        return before or b""
    if file.unquoted:
        return None
    text = as_patch_sees(decode(before or b"", name), file)
    lines, placed, done = lines_of(text.content), [], 0
    for number, hunk in enumerate(file.hunks):
        if hunk.after is None:
            fits = _fits(hunk.old, lines)
        else:
            alike = sum(each.lines == hunk.lines for each in file.hunks[number:])
            fits = _fits_in_order(hunk, lines, done, alike)
        placed.append((start := place(hunk, fits, lines, name, hint), hunk))
        done = start + len(hunk.old)
    after = splice(text.content, placed, name)
    if after and not file.target:
        raise ToolError(f"No file was changed. To delete {name}, remove every one of its lines.")
    return text.encode(after) if file.target else None
