"""List the saved conversations, and pick one by its id or its name."""

import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import platformdirs

from agentscratch._runtime.text import printable_prose
from agentscratch._wire.blocks import blocks_of
from agentscratch.client import Message
from agentscratch.coder.context.turns import NOTE
from agentscratch.coder.sessions.errors import SessionError, explained
from agentscratch.coder.sessions.records import header_of, parse

Place = str | os.PathLike[str]


def sessions_folder(folder: Place | None) -> Path:
    default = platformdirs.user_data_path("agentscratch") / "sessions"
    return Path(default if folder is None else folder).expanduser().resolve()


@dataclass(frozen=True)
class SessionInfo:
    "One line of a listing. If the log cannot be read, `problem` says why."

    id: str
    path: Path
    updated: datetime
    workspace: Path | None = None
    name: str | None = None
    title: str = ""
    steps: int = 0
    problem: str | None = None


def title_of(message: Message) -> str:
    "The start of a prompt, on one line and with nothing that a terminal would obey."
    content, texts = message["content"], [block["text"] for block in blocks_of(message, "text")]
    text = content if isinstance(content, str) else " ".join(texts)
    line = printable_prose(" ".join(text[:1000].split()))
    return line if len(line) <= 70 else f"{line[:69]}…"


# Logs can be large, and a listing needs little of them. A record's type comes first on its line, so
# we parse only the lines that we want, and leave another workspace's log after its first line.
def _info(path: Path, workspace: Path | None) -> SessionInfo | None:
    name, title, steps = None, "", 0
    with explained("read the session log", path), open(path, "rb") as file:
        if not (first := file.readline()):  # its writer died before the first word
            return None
        where = Path(header_of(first, path)["workspace"])
        if workspace not in (None, where):
            return None
        for line in file:
            start = line[:20].replace(b" ", b"")
            steps += start.startswith(b'{"type":"reply"')
            with suppress(ValueError):
                if start.startswith(b'{"type":"name"'):
                    name = parse(line)["name"]
                elif start.startswith(b'{"type":"message"') and not title:
                    title = title_of(parse(line)["message"])
                    title = "" if title.startswith(NOTE) else title
        return SessionInfo(path.stem, path, _updated(path), where, name, title, steps)


def _updated(path: Path) -> datetime:
    return datetime.fromtimestamp(path.lstat().st_mtime).astimezone()


def list_sessions(
    *, workspace: Place | None = None, folder: Place | None = None
) -> list[SessionInfo]:
    "The sessions of one workspace, or of all, latest first. Unreadable logs are always listed."
    where = None if workspace is None else Path(workspace).expanduser().resolve()
    found = []
    for path in sessions_folder(folder).glob("*.jsonl"):
        try:
            found.append(_info(path, where))
        except SessionError as error:
            with suppress(OSError):  # it has just been deleted
                found.append(SessionInfo(path.stem, path, _updated(path), problem=str(error)))
    return sorted(filter(None, found), key=lambda info: info.updated, reverse=True)


# What the user types is compared with the listing, and never becomes part of a path.
def find_session(reference: str, *, folder: Place | None = None) -> SessionInfo:
    "The session with this id, or else this name, or else the only id that starts this way."
    known, wanted = list_sessions(folder=folder), reference.strip()
    matches = (
        [info for info in known if info.id == wanted]
        or [info for info in known if info.name == wanted]
        or [info for info in known if wanted and info.id.startswith(wanted)]
    )
    if not matches:
        raise SessionError(f"No session has the id or name {wanted!r}.")
    if len(matches) > 1:
        ids = ", ".join(info.id for info in matches[:10])
        raise SessionError(f"{wanted!r} fits {len(matches)} sessions: {ids}. Give more of the id.")
    return matches[0]


def latest_session(workspace: Path, folder: Path, *, besides: str) -> SessionInfo:
    for info in list_sessions(workspace=workspace, folder=folder):
        if info.workspace and info.id != besides:
            return info
    raise SessionError(
        f"There is no earlier session for {workspace}. One that began in another folder, or before "
        "this one was renamed, can be resumed by its id or name."
    )


def free_name(name: str, folder: Path, *, owner: str) -> str:
    "`name`, if session `owner` may have it."
    name = name.strip()
    if not (0 < len(name) <= 80 and name.isprintable()):
        raise SessionError("A session's name is one line of 1 to 80 characters.")
    for info in list_sessions(folder=folder):
        if name in (info.name, info.id) and info.id != owner:
            raise SessionError(f"The name {name!r} is taken by session {info.id}.")
    return name
