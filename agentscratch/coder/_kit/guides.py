"""Look above and below the workspace for instruction files, without wandering off.

Someone who starts the agent in `shop/api` still expects the rules of `shop` to hold. So we look
upwards too, as far as the top of the repository.
"""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from agentscratch._plumbing.failures import ToolError
from agentscratch._plumbing.text import valid_text
from agentscratch.coder._kit.ignores import ignores_for
from agentscratch.coder._kit.placeholders import is_top
from agentscratch.coder._kit.textfiles import decode, read_bytes


def top_of(root: Path) -> Path:
    "The top of the repository that `root` is in, or else `root`."
    return next(filter(is_top, (root, *root.parents)), root)


# Downwards we go level by level, so that the limit costs us only the deepest folders. Links, hidden
# folders, ignored ones and other people's packages are passed over.
MAX_FOLDERS = 5_000
_FOREIGN = ("node_modules", "site-packages", "__pycache__")


def find_guides(root: Path) -> tuple[list[Path], bool]:
    "The AGENTS.md files for a workspace, outermost first, and whether we looked everywhere."
    top, ignores = top_of(root), ignores_for(root, root)
    folders = [str(p) for p in reversed(root.parents) if p.is_relative_to(top)]
    waiting = deque([str(root)])
    while waiting and len(folders) < MAX_FOLDERS:
        folders.append(waiting.popleft())
        with suppress(OSError), os.scandir(folders[-1]) as entries:
            inner = [entry for entry in entries if entry.is_dir(follow_symlinks=False)]
            ours = [e.path for e in inner if e.name[0] != "." and e.name not in _FOREIGN]
            waiting += sorted(path for path in ours if not ignores.hides(path, True))
    paths = [os.path.join(folder, "AGENTS.md") for folder in folders]
    return [Path(path) for path in paths if os.path.lexists(path)], not waiting


def text_of(real: Path) -> str:
    "A file's text, in whatever encoding the file tools read. Raises `ValueError` if it has none."
    try:
        text = decode(read_bytes(real, "it") or b"").content
    except ToolError as error:
        raise ValueError(str(error).split(". ")[0].rstrip(".")) from None
    return valid_text(text).replace("\r\n", "\n").strip()
