"""The folder that an agent works in: where a path really leads, and what has been read.

The file tools, the search tools, the shell and the approval rules all share one `Workspace`.
"""

import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from agentscratch._runtime.failures import ToolError
from agentscratch.agent import current_run
from agentscratch.coder.filenames import on_disk

# We know a secret file by its name. That catches the usual ones, and misses a password pasted into
# `notes.txt`. A template such as `.env.example` is meant to be read, and so is the source code of a
# module called `secrets`.
_SECRET = re.compile(
    r"""(^|/)(
        \.env([._-][^/]*|~)? | \.envrc | [^/]+\.env | \.dev\.vars
      | id_(rsa|dsa|ecdsa|ed25519)[^/]* | [^/]+\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx)
      | [._]netrc | \.(npmrc|pypirc|pgpass|htpasswd|git-credentials|vault-token|s3cfg|my\.cnf)
      | \.?(credentials|secrets?)\.(json|ya?ml|toml|ini|txt|xml|csv) | \.?credentials | \.secrets
      | (client_secret|service[-_]account)[^/]*\.json | [^/]+\.(tfstate(\.backup)?|tfvars)
      | \.(ssh|gnupg|aws)/.+ | \.kube/config | \.docker/config\.json | gh/hosts\.yml
      | proc/.+/environ
    )\Z""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_PUBLIC = re.compile(r"[._-](example|sample|template|dist)(\.env)?\Z|\.pub\Z", re.IGNORECASE)


@dataclass(frozen=True)
class _Reading:
    digest: bytes
    shown: frozenset[int]
    of: int

    def first_unseen(self) -> int:
        return next((n for n in range(1, self.of + 1) if n not in self.shown), 0)


class Readings:
    """What each agent last saw in each file.

    Each agent has its own record, since a file that a sub-agent read is in the sub-agent's
    conversation and not in its parent's. The record holds a hash of the bytes: a file's time can
    stay the same when its contents change, and change when they don't. It also holds which lines
    were shown, since a long file is read a page at a time.
    """

    def __init__(self) -> None:
        self._by_agent: WeakKeyDictionary[object, dict[Path, _Reading]] = WeakKeyDictionary()
        self._lock = threading.Lock()  # pages of one file may be read side by side

    def _mine(self) -> dict[Path, _Reading]:
        run = current_run()
        return self._by_agent.setdefault(run.agent if run else self, {})

    def _of(self, real: Path, anyone: bool) -> list[_Reading]:
        records = [self._by_agent.get(ref() or self, {}) for ref in self._by_agent.keyrefs()]
        return [seen[real] for seen in (records if anyone else [self._mine()]) if real in seen]

    def note(self, real: Path, data: bytes, shown: Iterable[int] = (), of: int = 0) -> None:
        "This agent has seen the lines `shown`, out `of` so many. By default it has seen them all."
        digest = hashlib.sha256(data).digest()
        with self._lock:
            old = self._mine().get(real)
            if not old or old.digest != digest:
                self._mine()[real] = _Reading(digest, frozenset(shown), of)
            elif old.first_unseen():
                self._mine()[real] = _Reading(digest, old.shown.union(shown), of)

    def is_current(self, real: Path, data: bytes, *, anyone: bool = False) -> bool | None:
        "Is `data` what this agent (or any agent) last saw there? `None` if it never looked."
        hashes = [reading.digest for reading in self._of(real, anyone)]
        return hashlib.sha256(data).digest() in hashes if hashes else None

    def first_unseen(self, real: Path, data: bytes, *, anyone: bool = False) -> int:
        "The first line of `data` that was not shown in full, or 0 if they all were."
        digest = hashlib.sha256(data).digest()
        return min(
            (r.first_unseen() for r in self._of(real, anyone) if r.digest == digest), default=1
        )

    def clear(self) -> None:
        self._by_agent = WeakKeyDictionary()


# Every question about a path is asked of its real path, with each link and `..` followed.
# `realpath` gives up part of the way when links form a loop, so we check that its answer is final.
class Workspace:
    "A folder to work in. If `confined`, the tools refuse every path outside it."

    def __init__(self, root: str | os.PathLike[str], *, confined: bool = True) -> None:
        self.root, self.confined = Path(os.path.realpath(os.path.expanduser(root))), confined
        if not self.root.is_dir():
            raise NotADirectoryError(f"The workspace {os.fspath(root)!r} is not a folder.")
        self.before_change: list[Callable[[Path], None]] = []
        self.after_change: list[Callable[[Path], None]] = []
        self.readings, self.lock = Readings(), threading.RLock()  # one change at a time
        self.dry_run = False  # if set, the tools return their diffs and write nothing

    def resolve(self, path: str | os.PathLike[str]) -> Path:
        "Where `path` really leads, whether or not it exists. Raises ValueError if nowhere."
        text = os.fspath(path)
        if text == "~" or text.startswith("~/"):
            text = os.path.expanduser(text)
        if "\0" in str(spelt := on_disk(self.root, text)):
            raise ValueError(f"The path {text!r} has a NUL character in it.")
        real = os.path.realpath(spelt)
        if os.path.realpath(real) != real or os.path.islink(real):
            raise ValueError(f"The path {text!r} goes through a loop of links.")
        return Path(real)

    def contains(self, real: Path) -> bool:
        return real.is_relative_to(self.root)

    def locate(self, path: str) -> Path:
        "The real path for a tool's argument, or a ToolError if the tool may not go there."
        try:
            real = self.resolve(path)
        except ValueError as error:
            raise ToolError(str(error)) from None
        if self.confined and not self.contains(real):
            raise ToolError(
                f"{path} leads outside the workspace. Give a path relative to it: . is its top."
            )
        return real

    def is_secret(self, real: Path) -> bool:
        "Does this look like a file of keys or passwords, or is it what `.env` links to?"
        if _SECRET.search(real.as_posix()) and not _PUBLIC.search(real.name):
            return True
        link = self.root / ".env"
        return os.path.islink(link) and os.path.realpath(link) == str(real)

    def name(self, real: Path) -> str:
        "A path to show: relative inside the workspace, and absolute outside it."
        return (real.relative_to(self.root) if self.contains(real) else real).as_posix()

    def forget(self) -> None:
        "Drop the record of what has been read, as when a conversation is cleared."
        self.readings.clear()
