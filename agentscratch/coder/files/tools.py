"""The four file tools, and what approvals need to know about a call to one.

The docstrings of the tools are their descriptions, which the model reads.
"""

import copy
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from agentscratch._runtime.failures import ToolError
from agentscratch._wire.attachments import attachment
from agentscratch._wire.media import media_type_of
from agentscratch.coder.filenames import label, on_disk
from agentscratch.coder.files._changes import Change, may_quote, save
from agentscratch.coder.files._edits import NotFound, in_style_of, replaced
from agentscratch.coder.files._envelope import is_envelope, parse_envelope
from agentscratch.coder.files._hunks import mode_after, patched
from agentscratch.coder.files._notebooks import EMPTY, HEADER, Notebook, is_notebook
from agentscratch.coder.files._patches import FilePatch, parse_patch
from agentscratch.coder.files.textfiles import Text, as_model_sees, decode, lines_of, read_bytes
from agentscratch.coder.workspace import Workspace
from agentscratch.tools import Tool, ToolCall, tool

PAGE_BYTES, LINE_CHARS = 75_000, 2_000
CELLS = (
    "\n[A notebook, shown as cells. Edit the numbered lines as any text. To add a cell, add a line "
    "[cell new: code] or [cell new: markdown]; to remove one, delete its header and source.]"
)


def page(
    lines: list[str], offset: int, limit: int, beside: Mapping[int, list[str]]
) -> tuple[str, list[int]]:
    "Up to `limit` numbered lines from `offset`, with the rows `beside` them, and which are uncut."
    width = LINE_CHARS if limit > 1 else PAGE_BYTES // 4  # a character is four bytes at most
    shown, in_full, size = list[str](), list[int](), 0
    for number, line in enumerate(lines[offset - 1 : offset - 1 + limit], offset):
        if cut := len(line) > width:
            how = f"Read offset={number}, limit=1" if limit > 1 else "Use cut -c in the shell"
            line = f"{line[:width]}[{len(line) - width:,} more characters. {how}.]"
        row = "\n".join([f"{number}\t{line}", *beside.get(number, [])])
        size += len(row.encode()) + 1
        if shown and size > PAGE_BYTES:
            break
        shown.append(row)
        in_full += [] if cut else [number]
    last = offset - 1 + len(shown)
    if last < len(lines):
        shown.append(f"[Lines {offset} to {last} of {len(lines)}. Go on with offset={last + 1}.]")
    return "\n".join(shown), in_full


def near_miss(workspace: Workspace, missing: Path) -> str | None:
    "A question that names the neighbour of `missing` that was probably meant, if there is one."
    try:
        names = {name.lower(): name for name in os.listdir(missing.parent)}
    except OSError:
        return None
    close = get_close_matches(missing.name.lower(), names, n=1, cutoff=0.85)
    return (
        f"Did you mean {label(workspace.name(missing.parent / names[close[0]]))}?"
        if close
        else None
    )


def is_words(data: bytes) -> bool:
    "A text may happen to start as a GIF does."
    return data[:1000].isascii() and b"\0" not in data


def picture(data: bytes, path: str) -> list[Any]:
    try:
        return [f"{label(path)} is an image of {len(data):,} bytes.", attachment(data)]
    except ValueError as error:
        raise ToolError(str(error).replace("The data", path, 1)) from None


def read_file(
    workspace: Workspace, path: str, offset: int = 1, limit: int = 2000
) -> str | list[Any]:
    """Read text, a notebook or an image. Each line's number and tab are not in the file.

    `path` is relative to the workspace. A long file comes a page at a time: `offset` is the first
    line to show, counting from 1, and `limit` is the most lines to show.
    """
    if offset < 1 or limit < 1:
        raise ToolError("offset and limit must be 1 or more. The first line is line 1.")
    real = workspace.locate(path)
    data = read_bytes(real, path)
    if data is None:
        advice = near_miss(workspace, real) or "Look for it with glob or list_dir."
        raise ToolError(f"{path} does not exist. {advice}")
    if (media_type_of(data) or "").startswith("image/") and not is_words(data):
        return picture(data, path)
    text, notebook = decode(data, path), Notebook.of(real, data)
    lines = lines_of(notebook.text if notebook else text.content)
    if offset > max(len(lines), 1):
        as_cells = ", when it is shown as cells" * bool(notebook)
        raise ToolError(f"{path} ends at line {len(lines)}{as_cells}. Use a smaller offset.")
    shown, in_full = page(lines, offset, limit, notebook.outputs if notebook else {})
    workspace.readings.note(real, data, in_full, of=len(lines))
    guess = "\n[Not UTF-8. Shown as Windows-1252, a guess.]" if text.encoding == "cp1252" else ""
    return (shown or "[The file is empty.]") + guess + CELLS * bool(notebook)


def load(workspace: Workspace, path: str, *, must_have_read: bool = False) -> bytes | None:
    "The bytes of a file that is about to be changed, or `None` if it is new."
    if path.endswith("/"):
        raise ToolError(f"{path} names a folder. Give a file: its folders will be made for it.")
    real = workspace.locate(path)
    data = read_bytes(real, path)
    if data is None:
        return None
    anyone = workspace.dry_run
    current = workspace.readings.is_current(real, data, anyone=anyone)
    if current is False:
        raise ToolError(f"{path} has changed since you read it. Read it first, then try again.")
    if current is None and must_have_read:
        decode(data, path)  # if it is binary, say that instead
        raise ToolError(f"{path} exists, and you have not seen what is in it. Read it first.")
    if must_have_read and (line := workspace.readings.first_unseen(real, data, anyone=anyone)):
        raise ToolError(f"You have not seen all of {path}. Read on from line {line}, or use edit.")
    return data


def write_file(workspace: Workspace, path: str, content: str) -> str:
    """Create a file and any folders it needs, or replace the whole of one that you have read.

    To change part of a file, use edit. An existing file keeps its encoding and line endings.
    """
    real, before = workspace.locate(path), load(workspace, path, must_have_read=True)
    return save(workspace, [rewritten(real, before, content, path)], echo=before is not None)


def rewritten(real: Path, before: bytes | None, content: str, path: str) -> Change:
    "The change that gives a file this whole `content`, which for a notebook may be its cells."
    as_cells = is_notebook(real) and HEADER.match(content)
    if as_cells and (notebook := Notebook.of(real, before or EMPTY)):
        cells = in_style_of(notebook.text, as_model_sees(content), "\n")
        return Change(real, before, notebook.saved(cells), as_cells=True)
    text = decode(before or b"", path)
    if "\r\n" not in content:
        content = in_style_of(text.content, content, "\n")
    return Change(real, before, text.encode(content))


def cells_or_json(
    by_cells: Callable[[], bytes], as_json: Callable[[], bytes]
) -> tuple[bytes, bool]:
    "A notebook is quoted as read_file shows it, or as grep and git do. True means the first."
    try:
        return by_cells(), True
    except NotFound as error:
        with suppress(NotFound):
            return as_json(), False
        raise error


def edit(
    workspace: Workspace, path: str, old_string: str, new_string: str, replace_all: bool = False
) -> str:
    """Replace `old_string` with `new_string` in a file, and return the diff.

    Copy `old_string` exactly, with its indentation and without line numbers. It must occur once, so
    include enough lines around it, or set `replace_all` to change every occurrence. An empty
    `old_string` creates a new file.
    """
    real, before = workspace.locate(path), load(workspace, path)
    text = decode(before or b"", path)
    if not old_string:
        if text.content:
            raise ToolError(f"{path} already exists. Put the text to replace in old_string.")
        return save(workspace, [rewritten(real, before, new_string, path)])
    if before is None:
        raise ToolError(f"{path} does not exist. To create it, leave old_string empty.")
    if old_string == new_string:
        raise ToolError("old_string and new_string are the same, so there is nothing to change.")
    hint = may_quote(workspace, real)
    change = partial(replaced, old=old_string, new=new_string, everywhere=replace_all, hint=hint)
    if not (notebook := Notebook.of(real, before)):
        return save(workspace, [Change(real, before, text.encode(change(text.content)))])
    after, as_cells = cells_or_json(
        lambda: notebook.saved(
            change(notebook.text) if HEADER.search(old_string) else notebook.with_sources(change)
        ),
        lambda: text.encode(change(text.content)),
    )
    return save(workspace, [Change(real, before, after, as_cells=as_cells)])


def files_in(patch: str) -> list[FilePatch]:
    return parse_envelope(patch) if is_envelope(patch) else parse_patch(patch)


def patched_file(file: FilePatch, old: Change, hint: bool) -> tuple[bytes | None, bool]:
    "A file's bytes after its part of a patch, and whether the patch quotes a notebook's cells."
    notebook = Notebook.of(old.real, old.after)
    if not (notebook and file.hunks and file.source and file.target):
        return patched(file, old.after, hint), bool(notebook) and not file.target
    cells = Text().encode(notebook.text)
    return cells_or_json(
        lambda: notebook.saved(decode(patched(file, cells, hint) or b"").content),
        lambda: patched(file, old.after, hint) or b"",
    )


def apply_patch(workspace: Workspace, patch: str) -> str:
    """Apply a unified diff, as `git diff` writes it, to one or more files: all of it, or none.

    Each file needs `--- a/path` and `+++ b/path` lines, then `@@` hunks with about three unchanged
    lines around each change. `--- /dev/null` creates a file, and `+++ /dev/null` deletes one.
    The `*** Begin Patch` form works too.
    """
    plan: dict[Path, Change] = {}

    def planned(path: str) -> Change:
        real = workspace.locate(path)
        if real not in plan:
            before = load(workspace, path)
            plan[real] = Change(real, before, before)
        return plan[real]

    for file in files_in(patch):
        old = planned(file.source or file.target or "")
        after, as_cells = patched_file(file, old, may_quote(workspace, old.real))
        as_cells &= old.as_cells or old.before == old.after  # or the diff would leave some out
        if file.source:
            if file.target != file.source and on_disk(workspace.root, file.source).is_symlink():
                raise ToolError(f"{file.source} is a link. Move or delete it in the shell.")
            plan[old.real] = Change(old.real, old.before, None, as_cells=as_cells)
        if file.target:
            new = planned(file.target)
            if new.after is not None:
                raise ToolError(f"No file was changed. {file.target} already exists.")
            mode = mode_after(file, old.real, old.mode)
            plan[new.real] = Change(new.real, new.before, after, mode, as_cells)
    return save(workspace, list(plan.values()))


def file_tools(workspace: Workspace) -> list[Tool[..., Any]]:
    "read_file, write_file, edit and apply_patch, for one workspace."
    return [
        tool(partial(read_file, workspace), read_only=True),
        tool(partial(write_file, workspace)),
        tool(partial(edit, workspace)),
        tool(partial(apply_patch, workspace)),
    ]


def bound(call: ToolCall, workspace: Workspace) -> Any:
    for each in file_tools(workspace):
        if each.name == call.name:
            return each.signature.bind(call.input)
    raise ValueError(f"{call.name} is not a file tool.")


def paths_of(call: ToolCall, workspace: Workspace) -> list[Path]:
    "Every real path that `call` would touch. Raises ValueError if that cannot be told."
    arguments = bound(call, workspace).keywords
    if "path" in arguments:
        return [workspace.resolve(arguments["path"])]
    try:
        files = files_in(arguments["patch"])
    except ToolError as error:
        raise ValueError(str(error)) from None
    paths = [path for file in files for path in (file.source, file.target) if path]
    return list(dict.fromkeys(map(workspace.resolve, paths)))


def preview(call: ToolCall, workspace: Workspace) -> str:
    "The diff that `call` would make, changing nothing. Raises ToolError if the call would fail."
    rehearsal = copy.copy(workspace)
    rehearsal.dry_run = True
    try:
        ready = bound(call, rehearsal)
    except ValueError as error:
        raise ToolError(f"Invalid arguments. {error}") from None
    return "" if call.name == "read_file" else str(ready())
