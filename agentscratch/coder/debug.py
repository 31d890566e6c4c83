"""With `debug = true`, write every event and every tool's traceback to a private file.

It listens to the `agentscratch` logger only. The HTTP libraries' logs would show headers, and so
keys.
"""

import logging
import os
import tempfile
import time
from pathlib import Path

from agentscratch._runtime.storage import private_folder
from agentscratch.agent import Plugin, Run
from agentscratch.events import Event
from agentscratch.tools import clip


class DebugLog(Plugin):
    def __init__(self, folder: Path) -> None:
        private_folder(folder)
        descriptor, name = tempfile.mkstemp(".log", time.strftime("%Y%m%d-%H%M%S-"), folder)
        os.close(descriptor)  # mkstemp has given it mode 0600
        self.path = Path(name)
        self._handler = logging.FileHandler(name, encoding="utf-8", errors="backslashreplace")
        self._handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        logging.getLogger("agentscratch").addHandler(self._handler)

    def on_event(self, run: Run | None, event: Event) -> None:
        if event.kind not in ("text_delta", "thinking_delta", "tool_output"):
            indent = "  " * (len(run.family) - 1 if run else 0)  # for sub-agents
            self._handler.handle(logging.makeLogRecord({"msg": indent + clip(repr(event), 4000)}))

    def close(self) -> None:
        logging.getLogger("agentscratch").removeHandler(self._handler)
        self._handler.close()
