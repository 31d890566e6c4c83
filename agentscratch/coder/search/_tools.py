"""`list_dir`, `glob` and `grep`. Their docstrings are the descriptions that the model reads."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from agentscratch._runtime.failures import ToolError
from agentscratch.coder.files.textfiles import (
    as_model_sees,
    decode,
    is_binary,
    label,
    lines_of,
    read_bytes,
)
from agentscratch.coder.search import _ripgrep as ripgrep
from agentscratch.coder.search._patterns import Matcher, glob_matcher, regex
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
    return "\n".join((shown or ["Nothing found."]) + [f"[{note}]" for note in ending + notes])


def list_dir(workspace: Workspace, path: str = ".", include_hidden: bool = False) -> str:
    """List one folder. Folders end in /. What .gitignore lists is left out.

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
                link = f" -> {os.readlink(entry)}" if entry.is_symlink() else ""
                yield label(entry.name + "/" * is_folder + link)
        if hidden:
            walk.notes.append(f"{hidden} hidden or binary. Set include_hidden to see them.")
        if ignored:
            walk.notes.append(f"{ignored} ignored by git. Use ls -a in the shell to see them.")

    return answer(rows(), 500, walk.notes, "Use glob with a pattern to see the others.")


def name_test(pattern: str) -> Matcher:
    if pattern.startswith(("/", "~/")) or ".." in pattern.split("/"):
        raise ToolError("A glob cannot start with / or contain '..'. Give the folder as `path`.")
    return glob_matcher(pattern.removeprefix("./"))


def glob(workspace: Workspace, pattern: str, path: str = ".") -> str:
    """Find files by name, under the folder `path`. What .gitignore lists is left out.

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


def excerpt(line: str, matches: Matcher) -> str:
    if len(line) <= 400:
        return line
    starts = range(0, len(line), 200)
    start = next((start for start in starts if matches(line[start : start + 400])), 0)
    return f"{line[start : start + 400]} [From character {start + 1} of {len(line):,}.]"


def lines_matching(content: str, name: str, matches: Matcher) -> Iterator[str]:
    for number, line in enumerate(lines_of(content), 1):
        if matches(line):
            yield f"{name}:{number}:{excerpt(line, matches)}"


def candidates(workspace: Workspace, walk: Walk, pattern: str, glob: str) -> Iterator[Path]:
    "The files in which it is worth looking for `pattern`."
    only = glob.removeprefix("!") or "*"
    wanted = name_test(only if "/" in only else f"**/{only}")
    names = ripgrep.shortlist(
        pattern, glob, walk.folder, workspace.root, walk.ignores, walk.deadline
    )
    for name in walk.files() if names is None else names:
        walk.deadline.check()
        if wanted(name) != glob.startswith("!"):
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


def grep(
    workspace: Workspace,
    pattern: str,
    path: str = ".",
    case_insensitive: bool = False,
    glob: str = "",
) -> str:
    """Find the lines that match a regular expression, in a file or under a folder.

    Each result is `path:line number:text`. The syntax is ripgrep's: a match is within one line, and
    there is no look-around. `glob` picks files: `*.py`, `src/**/*.{js,ts}`, or `!*.md` for all but.
    """
    pattern = "(?i)" + pattern if case_insensitive else pattern
    matches, real = regex(pattern), workspace.locate(path)
    advice = "Narrow the pattern, path or glob to see the others."
    if workspace.is_secret(real) and not os.path.isdir(real):
        raise ToolError(f"Skipped {path}: it may hold secrets. If you need it, use read_file.")
    if not os.path.isdir(real) and (data := read_bytes(real, path)) is not None:
        lines = lines_matching(decode(data, path).content, label(workspace.name(real)), matches)
        return answer(lines, 200, [], advice)
    walk = Walk(workspace, real)
    walk.notes.append(SKIPPED)
    anywhere = bool if ripgrep.needs_lines(pattern) else regex("(?m)" + pattern)

    def rows() -> Iterator[str]:
        found = False
        for file in candidates(workspace, walk, pattern, glob):
            if anywhere(as_model_sees(content := text_of(workspace, file, walk.notes))):
                for row in lines_matching(content, label(workspace.name(file)), matches):
                    found = True
                    yield row
        if glob and not found:
            walk.notes.insert(
                0, f"Only files that fit {label(glob)} were searched. Try without glob."
            )

    return answer(rows(), 200, walk.notes, advice)


def search_tools(workspace: Workspace) -> list[Tool[..., Any]]:
    "list_dir, glob and grep, for one workspace."
    return [tool(partial(each, workspace), read_only=True) for each in (list_dir, glob, grep)]
