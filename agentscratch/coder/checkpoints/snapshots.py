"""Keep a copy of what is at a path, and put it back.

A snapshot is `None` for nothing, a link's target, or a file's hash and mode. Anything else, such as
a folder or a pipe, is never opened, and has no hash. A copy is named after its hash, so equal
contents are kept once.

Much can happen between the two. Nothing is written through a folder that has become a link, over a
folder, or from a copy that no longer matches its hash.
"""

import hashlib
import os
import re
import stat
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from agentscratch._runtime.storage import private_folder, replacing, write_whole

Snapshot = dict[str, Any] | None


def snapshot(path: Path, store: Path | None = None) -> Snapshot:
    "What is at `path` now. With a `store`, a copy of the contents is kept there."
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return {"link": os.readlink(path)}
    if not stat.S_ISREG(mode):
        return {"mode": stat.S_IMODE(mode)}
    data = path.read_bytes()
    digest = hashlib.sha256(data).hexdigest()
    if store and not (store / digest).exists():
        private_folder(store)
        write_whole(store / digest, data)
    return {"sha256": digest, "mode": stat.S_IMODE(mode)}


def missing_folders(path: Path) -> int:
    "How many of the folders above `path` do not exist yet."
    return len(list(takewhile(lambda folder: not os.path.lexists(folder), path.parents)))


def _copy_of(digest: object, store: Path) -> bytes:
    if isinstance(digest, str) and re.fullmatch("[0-9a-f]{64}", digest):
        with suppress(FileNotFoundError):
            if hashlib.sha256(data := (store / digest).read_bytes()).hexdigest() == digest:
                return data
    raise OSError("its saved copy is missing or damaged")


def check_place(path: Path) -> None:
    "Raise `OSError` if writing to `path` would now land elsewhere, or on what is not a file."
    if Path(os.path.realpath(path.parent)) != path.parent:
        raise OSError("a folder above it is now a link")
    if path.exists() and not (path.is_symlink() or path.is_file()):
        raise OSError("it is no longer a file")


def put_back(path: Path, wanted: Snapshot, store: Path) -> None:
    if wanted is None:
        path.unlink(missing_ok=True)
    elif "link" in wanted:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            temporary.symlink_to(wanted["link"])
    else:
        data = _copy_of(wanted.get("sha256"), store)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, data, wanted["mode"])


def remove_folders(path: Path, count: int) -> None:
    "Remove the `count` folders above `path`, as far as they are empty."
    with suppress(OSError):
        check_place(path)
        for folder in path.parents[:count]:
            with suppress(FileNotFoundError):
                folder.rmdir()
