"""The folder for the temporary files of sandboxed commands, one for each `Workspace`.

An emptied folder in a sandbox lives in memory, and is gone when the command ends. But "move it
aside, run the tests, move it back" must not lose the file. So temporary files go to a real folder,
with the same path inside the sandbox and out. We prefer `/var/tmp`, which outlasts a restart, and
tidy up nothing but empty folders.
"""

import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary, finalize

from agentscratch.coder.workspace import Workspace

_SCRATCH: WeakKeyDictionary[Workspace, Path] = WeakKeyDictionary()
_SCRATCH_LOCK = threading.Lock()


def _tidy(scratch: Path) -> None:
    for folder, _, _ in os.walk(scratch, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)


def scratch_for(workspace: Workspace) -> Path:
    with _SCRATCH_LOCK:
        if workspace not in _SCRATCH or not _SCRATCH[workspace].is_dir():
            lasting = not os.environ.get("TMPDIR") and os.access("/var/tmp", os.W_OK)
            made = tempfile.mkdtemp(prefix="agentscratch-", dir="/var/tmp" if lasting else None)
            _SCRATCH[workspace] = Path(made).resolve()
            finalize(workspace, _tidy, _SCRATCH[workspace])
        return _SCRATCH[workspace]


def in_scratch(real: Path, workspace: Workspace) -> bool:
    return workspace in _SCRATCH and real.is_relative_to(_SCRATCH[workspace])
