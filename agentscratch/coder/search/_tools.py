"""`list_dir`, `glob` and `grep`. Their docstrings are the descriptions that the model reads."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from agentscratch._runtime.failures import ToolError
from agentscratch.coder.filenames import label
from agentscratch.coder.files.textfiles import as_model_sees, decode, is_binary, read_bytes
from agentscratch.coder.search import _ripgrep as ripgrep
from agentscratch.coder.search._lines import GAP, NOTHING, lines_around, tally
from agentscratch.coder.search._patterns import file_filter, name_test, regex
from agentscratch.coder.search.ignores import ignores_for
from agentscratch.coder.workspace import Workspace
from agentscratch.tools import Tool, tool


class Walk:
    "One search of one folder."

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        if not os.path.isdir(folder):
            problem = "is not a folder" if os.path.exists(folder) else "does not exist"
            raise ToolError(f"{workspace.name(folder)} {problem}. Try list_dir on the one above.")
        self.folder, self.ignores = folder, ignores_for(folder, workspace.root)
        self.deadline = ripgrep.Deadline()
        self.notes: list[str] = []

    def entries(self, inside: str = "") -> list[os.DirEntry[str]]:
        self.deadline.check()
        try:
            return sorted(os.scandir(self.folder / inside), key=lambda entry: entry.name)
        except OSError as error:
            self.notes.append(f"Could not look in {inside or './'}: {error.strerror}.")
            return []

    def files(self, inside: str = "") -> Iterator[str]:
        "The path from the folder to each file or link that is not ignored."
        for entry in self.entries(inside):
            is_folder = entry.is_dir(follow_symlinks=False)
            if not self.ignores.hides(entry.path, is_folder):
                name = inside + entry.name
                if is_folder:
                    yield from self.files(name + "/")
                else:
                    yield name


def answer(rows: Iterator[str], most: int, notes: list[str], advice: str) -> str:
    "The first rows, up to `most` of them or about 50 KB, and then the notes."
    shown: list[str] = []
    size, ending = 0, []
    try:
        for row in rows:
            size += len(row.encode(errors="replace"))
            if len(shown) == most or size > 50_000:
                ending = [f"Only the first {len(shown)} are shown. {advice}"]
                break
            shown.append(row)
    except TimeoutError:
        ending = [f"The search was stopped before it finished. {advice}"]
    notes = notes if len(notes) <= 6 else [*notes[:5], f"And {len(notes) - 5} more like that."]
    return "\n".join((shown or [NOTHING]) + [f"[{note}]" for note in ending + notes])


def list_dir(workspace: Workspace, path: str = ".", include_hidden: bool = False) -> str:
    """List one folder. Folders end in /. What git ignores is left out.

    Set `include_hidden` to see binary files, and names that begin with a dot.
    """
    walk = Walk(workspace, workspace.locate(path))

    def rows() -> Iterator[str]:
        ignored = hidden = 0
        for entry in walk.entries():
            is_folder = entry.is_dir(follow_symlinks=False)
            if walk.ignores.hides(entry.path, is_folder):
                ignored += 1
            elif not include_hidden and (entry.name.startswith(".") or is_binary(entry.path)):
                hidden += 1
            else:
                link = f" -> {label(os.readlink(entry))}" if entry.is_symlink() else ""
                yield label(entry.name) + "/" * is_folder + link
        if hidden:
            walk.notes.append(f"{hidden} hidden or binary. Set include_hidden to see them.")
        if ignored:
            walk.notes.append(f"{ignored} ignored by git. Use ls -a in the shell to see them.")

    return answer(rows(), 500, walk.notes, "Use glob with a pattern to see the others.")


def glob(workspace: Workspace, pattern: str, path: str = ".") -> str:
    """Find files by name, under the folder `path`. What git ignores is left out.

    In `pattern`, * is any part of one name, **/ is any number of folders and {a,b} is either:
    `**/*.py`, `src/**/test_*.{js,ts}`. It is matched against the whole path from that folder.
    """
    wanted, walk = name_test(pattern), Walk(workspace, workspace.locate(path))

    def rows() -> Iterator[str]:
        found = binaries = 0
        for name in filter(wanted, walk.files()):
            if pattern.endswith("*") and is_binary(walk.folder / name):
                binaries += 1
            else:
                found += 1
                yield label(workspace.name(walk.folder / name))
        if binaries:
            walk.notes.append(f"Skipped {binaries} binary. Ask for those by ending, like **/*.png.")
        elif not found:
            walk.notes.append("Only **/ looks in subfolders. Ignored files are not listed.")

    return answer(rows(), 500, walk.notes, "Narrow the pattern or the path to see the others.")


def candidates(workspace: Workspace, walk: Walk, pattern: str, glob: str) -> Iterator[Path]:
    "The files in which it is worth looking for `pattern`."
    wanted = file_filter(glob)
    names = ripgrep.shortlist(
        pattern, glob, walk.folder, workspace.root, walk.ignores, walk.deadline
    )
    for name in walk.files() if names is None else names:
        walk.deadline.check()
        if wanted(name):
            file = walk.folder / name
            if names is None or not walk.ignores.hides_part_of(str(file), is_folder=False):
                yield file


SKIPPED = "Skipped: secret files such as .env, ignored and binary files, links, files over 64 MB."


def text_of(workspace: Workspace, file: Path, notes: list[str]) -> str:
    "The text of a file that a search has come across, or nothing if it is to be skipped."
    if os.path.islink(file) or workspace.is_secret(file):
        return ""
    try:
        return decode(read_bytes(file, file.name) or b"").content
    except ToolError:
        if not os.access(file, os.R_OK):
            notes.append(f"Could not read {label(workspace.name(file))}.")
        return ""


def texts_in(
    workspace: Workspace, walk: Walk, pattern: str, glob: str
) -> Iterator[tuple[Path, str]]:
    "Each file of the walk that may have a matching line, with its text."
    anywhere = bool if ripgrep.needs_lines(pattern) else regex("(?m)" + pattern)
    for file in candidates(workspace, walk, pattern, glob):
        if anywhere(as_model_sees(content := text_of(workspace, file, walk.notes))):
            yield file, content


def grep(
    workspace: Workspace,
    pattern: str,
    path: str = ".",
    case_insensitive: bool = False,
    glob: str = "",
    context: int = 0,
    files_only: bool = False,
) -> str:
    """Find the lines that match a regular expression, in a file or under a folder.

    Each result is `path:line number:text`, with `context` lines around it. The syntax is ripgrep's,
    within one line and with no look-around. `glob` picks files: `*.py`, or `!tests` for all but.
    """
    if not 0 <= context <= 50:
        raise ToolError("context must be from 0 to 50. To see more of a file, use read_file.")
    pattern = "(?i)" + pattern if case_insensitive else pattern
    matches, real = regex(pattern), workspace.locate(path)
    if workspace.is_secret(real) and not os.path.isdir(real):
        raise ToolError(f"Skipped {path}: it may hold secrets. If you need it, use read_file.")
    texts: Iterable[tuple[Path, str]]
    if not os.path.isdir(real) and (data := read_bytes(real, path)) is not None:
        texts, notes = [(real, decode(data, path).content)], list[str]()
    else:
        walk = Walk(workspace, real)
        texts, notes = texts_in(workspace, walk, pattern, glob), walk.notes
        notes.append(SKIPPED)
    shown: list[str] = []  # the file of each match that has been taken

    def rows() -> Iterator[str]:
        found = False
        for file, content in texts:
            name = label(workspace.name(file))
            for row, is_match in lines_around(content, name, matches, context):
                found = True
                if files_only:
                    yield name
                    break
                if shown or row != GAP:
                    yield row
                shown.extend([name] * is_match)
        if glob and not found and os.path.isdir(real):
            notes.insert(0, f"Only files that fit {label(glob)} were searched. Try without glob.")

    text = answer(rows(), 200, notes, "Narrow the pattern, path or glob to see the others.")
    return f"{text}\n[{tally(shown)}.]" if context and shown else text


def search_tools(workspace: Workspace) -> list[Tool[..., Any]]:
    "list_dir, glob and grep, for one workspace."
    return [tool(partial(each, workspace), read_only=True) for each in (list_dir, glob, grep)]
