"""Write a session's records, and always know what a reader would make of them.

The file is made by the first record. Each record is parsed as a reader would parse it, written, and
then applied to `known`. Ctrl-C can land between the last two, so after any write that did not run
to its end we read the file again.
"""

import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentscratch._runtime.logfile import LogFile, encode
from agentscratch._runtime.storage import private_folder
from agentscratch.coder.sessions.errors import SessionError, explained
from agentscratch.coder.sessions.records import parse
from agentscratch.coder.sessions.replay import Replay, replay


def _open(path: Path, *, new: bool) -> LogFile:
    with explained("open the session log", path):
        private_folder(path.parent)
        try:
            return LogFile(path, "new" if new else "old", 0o600)
        except BlockingIOError:
            raise SessionError(f"Session {path.stem} is open in another agent.") from None


class Journal:
    "One session's log. Its caller keeps threads apart."

    def __init__(self, folder: Path, workspace: Path) -> None:
        self.path, self._workspace = folder / f"{secrets.token_hex(6)}.jsonl", workspace
        self._file: LogFile | None = None
        self._known, self._unsure, self._closed = Replay(), False, False

    def reopen(self, path: Path) -> None:
        "Lock an existing log in place of a new one, and cut off a torn last line."
        self.path, self._file, self._unsure = path, _open(path, new=False), True
        try:
            if not self.known.lines:
                raise SessionError(f"{path} is empty.")
        except BaseException:
            self._file.close()
            raise

    @property
    def begun(self) -> bool:
        return self._file is not None

    @property
    def files(self) -> Path:
        "The folder for copies of files that belong to this session."
        return self.path.with_suffix(".files")

    @property
    def known(self) -> Replay:
        "What a reader would rebuild from the file now."
        if self._unsure and self._file and not self._closed:
            self._known = Replay()
            if self._file.size:
                with explained("write the session log", self.path):
                    self._file.keep(replay(self.path, self._known))
            self._unsure = False
        return self._known

    def write(self, type: str, **fields: Any) -> None:
        if self._closed:
            raise SessionError(f"Session {self.path.stem} is closed.")
        if type != "session" and not self.known.lines:
            self.write("session", version=1, workspace=str(self._workspace))
        line = encode({"type": type, **fields, "time": round(time.time(), 3)})
        record, known = parse(line), self.known
        file = self._file or self._create()
        self._unsure = True
        with explained("write the session log", self.path):
            file.append(line, durable=False)
        known.apply(record)
        self._unsure = False

    def _create(self) -> LogFile:
        try:
            self._file = _open(self.path, new=True)
        except BaseException:  # an empty file that was left here would be in the next try's way
            self._file = None
            with suppress(OSError):
                if not self.path.stat().st_size:
                    self.path.unlink()
            raise
        return self._file

    def flush(self) -> None:
        "Wait until everything so far is on the disk."
        if self._file and not self._closed:
            with explained("write the session log", self.path):
                self._file.append(b"", durable=True)

    def close(self) -> None:
        "Release the log. If nothing came of it, as when its only prompt failed, remove it."
        if self._file and not self._closed:
            known, self._closed = self._known, True
            used = known.steps or known.history or known.name or known.problems or self._unsure
            try:
                if not (self._file.size and used or self.files.exists()):
                    with explained("remove the unused log", self.path):
                        self.path.unlink(missing_ok=True)
            finally:
                self._file.close()
        self._closed = True
