"""Find and read the guides that people write for agents: AGENTS.md, CLAUDE.md and their imports.

No approval sees these reads, and a clone can name or link to any file of the user's. So what a
project brings must stay inside it, and nobody's guide may lead to a secret.
"""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

from agentscratch._runtime.failures import ToolError
from agentscratch._runtime.text import printable
from agentscratch._wire.text import valid_text
from agentscratch.coder.files.textfiles import decode, read_bytes
from agentscratch.coder.placeholders import is_top
from agentscratch.coder.search.ignores import ignores_for
from agentscratch.coder.workspace import Workspace

Warn = Callable[[str], None]

MAX_FOLDERS = 5_000
MAX_HOPS = 5  # from a guide to the last file in a chain of imports
_FOREIGN = ("node_modules", "site-packages", "__pycache__")
_CLAUDE = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")


def top_of(root: Path) -> Path:
    "The top of the repository that `root` is in, or else `root`."
    return next(filter(is_top, (root, *root.parents)), root)


def guides_in(folder: str) -> list[Path]:
    "A folder's AGENTS.md or, if it has none, what was written there for Claude Code."
    for names in (("AGENTS.md",), _CLAUDE):
        if found := [Path(folder, n) for n in names if os.path.lexists(os.path.join(folder, n))]:
            return found
    return []


def find_guides(root: Path) -> tuple[list[Path], bool]:
    """The guides for a workspace, outermost first, and whether we looked everywhere.

    Someone who starts in `shop/api` expects the rules of `shop` to hold, so we look up to the top
    of the repository. We go down level by level, so that the limit costs only the deepest folders.
    Links, hidden folders, ignored ones and other people's packages are passed over.
    """
    top, ignores = top_of(root), ignores_for(root, root)
    folders = [str(p) for p in reversed(root.parents) if p.is_relative_to(top)]
    waiting = deque([str(root)])
    while waiting and len(folders) < MAX_FOLDERS:
        folders.append(waiting.popleft())
        with suppress(OSError), os.scandir(folders[-1]) as entries:
            inner = [entry for entry in entries if entry.is_dir(follow_symlinks=False)]
            ours = [e.path for e in inner if e.name[0] != "." and e.name not in _FOREIGN]
            waiting += sorted(path for path in ours if not ignores.hides(path, True))
    return [path for folder in folders for path in guides_in(folder)], not waiting


def text_of(real: Path) -> str:
    "A file's text, in whatever encoding the file tools read. Raises `ValueError` if it has none."
    try:
        if (data := read_bytes(real, "it")) is None:
            raise ValueError("it does not exist, or is a link to nothing")
        text = decode(data, "it").content
    except ToolError as error:
        raise ValueError(str(error).split(". ")[0].rstrip(".")) from None
    return valid_text(text).replace("\r\n", "\n").strip()


def bounds_of(path: Path, workspace: Workspace) -> Path:
    "How far a project's file may lead: through the workspace or, from above it, the repository."
    return workspace.root if workspace.contains(path) else top_of(workspace.root)


def readable(path: Path, workspace: Workspace, bounds: Path | None) -> Path:
    "Where `path` really leads. Raises `ValueError` if that is a secret, or is out of `bounds`."
    real = workspace.resolve(path)
    if bounds and not real.is_relative_to(bounds):
        raise ValueError(
            f"it leads outside {'the workspace' if bounds == workspace.root else bounds}"
        )
    if workspace.is_secret(real) or ".git" in real.relative_to(bounds or real.anchor).parts:
        raise ValueError("it leads to a file that may hold secrets")
    return real


def imports_in(text: str, folder: Path) -> Iterator[Path]:
    """The files that `@path` names outside code and comments.

    Most words with an `@` are people, packages or decorators, so only a file that exists counts.
    """
    from markdown_it import MarkdownIt

    for block in MarkdownIt().disable("emphasis").parse(text):
        for prose in (each.content for each in block.children or () if each.type == "text"):
            for word in re.findall(r"(?<![^\s(*])@((?:\\ |[^\s*])+)", prose):
                names = (word.replace("\\ ", " "), word.partition("#")[0].rstrip(".,;:!?)"))
                paths = (folder / os.path.expanduser(name) for name in names)
                yield from list(filter(os.path.isfile, paths))[:1]


def within(text: str, room: int, name: str, warn: Warn) -> str:
    if len(text) <= room:
        return text
    warn(f"{name} is cut short in the system prompt: {room:,} of {len(text):,} characters fit.")
    return f"{text[:room]}\n[Cut for lack of room. Read {name} for the rest.]".lstrip()


class Reader:
    "Turns guides and the files that they import into sections, until there is no more `room`."

    def __init__(self, workspace: Workspace, room: int, warn: Warn) -> None:
        self.workspace, self.room, self.warn = workspace, room, warn
        self.sections: list[str] = []
        self._holds_for: dict[Path, Path] = {}  # for each file that was read, a folder

    def add(self, path: Path, bounds: Path | None, importers: tuple[Path, ...] = ()) -> None:
        name = self._name(path)
        folder = (*importers, path)[0].parent
        folder = folder.parent if folder.name == ".claude" else folder
        title = f"{name}, imported by {self._name(importers[-1])}" if importers else name
        try:
            known = self._holds_for.get(self.workspace.resolve(path))
            if known and folder.is_relative_to(known):
                return
            real = readable(path, self.workspace, bounds)
            self._holds_for[real] = folder
            if self.room <= 0:
                raise ValueError("the system prompt has no room for it")
            if len(importers) > MAX_HOPS:
                raise ValueError(f"imports go only {MAX_HOPS} deep")
            text = within(text_of(real), self.room, name, self.warn)
        except ValueError as error:
            self.warn(f"{title}{',' if importers else ''} was not read: {error}.")
            return
        if text:
            self.sections.append(f"## {title}\n{text}")
            self.room -= len(self.sections[-1])
        for imported in imports_in(text, real.parent) if "@" in text else ():
            self.add(imported, bounds, (*importers, path))

    def _name(self, path: Path) -> str:
        return printable(self.workspace.name(Path(os.path.normpath(path))))


def project_guides(workspace: Workspace, room: int, warn: Warn) -> str:
    paths, is_complete = find_guides(workspace.root)
    if not is_complete:
        warn(f"Only the first {MAX_FOLDERS:,} folders were searched for AGENTS.md and CLAUDE.md.")
    reader = Reader(workspace, room, warn)
    while paths and reader.room > 0:
        reader.add(path := paths.pop(0), bounds_of(path, workspace))
    parts = reader.sections
    if paths:
        warn(f"The system prompt has no room for {len(paths):,} more of the project's guides.")
    if paths or not is_complete:
        parts.append("[Other folders may have an AGENTS.md or CLAUDE.md too. Look where you work.]")
    heading = (
        "# The project's guides\nEach, with what it imports, holds for its folder (or the one "
    )
    heading += "around .claude) and below. The nearest wins, and none overrides the user or the "
    heading += "safety rules."
    return "\n\n".join([heading, *parts]) if parts else ""


def user_guide(workspace: Workspace, room: int, warn: Warn) -> str:
    "The user's guide for every project: ours or, if they have none, their one for Claude Code."
    places = user_config_path("agentscratch") / "AGENTS.md", Path.home() / ".claude" / "CLAUDE.md"
    reader = Reader(workspace, room, warn)
    if path := next(filter(os.path.lexists, places), None):
        reader.add(path, None)
    heading = "# The user's guide, for every project"
    return "\n\n".join([heading, *reader.sections]) if reader.sections else ""
