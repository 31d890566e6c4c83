"""What the lessons on sessions and checkpoints, in version 1 of the course, build on."""

from pathlib import Path

from agentscratch._runtime import logfile
from agentscratch._runtime.storage import private_folder
from agentscratch.coder.sessions import Session


class LogFile(logfile.LogFile):
    def __init__(self, path: Path, *, new: bool) -> None:
        private_folder(path.parent)
        super().__init__(path, "new" if new else "old", 0o600)

    def end_line(self) -> None:
        self.keep(self.size)


class SessionBase(Session):
    "The lesson overrides every method that writes a step, and keeps the last one here."

    _step = None
