"""The folder for the temporary files of sandboxed commands, one for each `Workspace`.

An emptied folder in a sandbox lives in memory, and is gone when the command ends. But "move it
aside, run the tests, move it back" must not lose the file. So temporary files go to a real folder,
with the same path inside the sandbox and out. We prefer `/var/tmp`, which outlasts a restart, and
tidy up nothing but empty folders and the caches that we sent there.
"""

import os
import shutil
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary, finalize

from agentscratch.coder.workspace import Workspace

_SCRATCH: WeakKeyDictionary[Workspace, Path] = WeakKeyDictionary()
_SCRATCH_LOCK = threading.Lock()
_CACHES = ".agentscratch-caches"


def _tidy(scratch: Path) -> None:
    shutil.rmtree(scratch / _CACHES, ignore_errors=True)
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


# Some tools fail if they cannot write their cache. Others keep things there that they could not
# fetch again without a network, such as models and browsers. So the sandbox gets a cache folder of
# its own, with a link to each entry of the real one, except for those known to need writing.
_WRITTEN = {
    "uv": "UV_CACHE_DIR",
    "pip": "PIP_CACHE_DIR",
    "npm": "npm_config_cache",
    "go-build": "GOCACHE",
    "golangci-lint": "GOLANGCI_LINT_CACHE",
    "staticcheck": "STATICCHECK_CACHE",
    "ccache": "CCACHE_DIR",
    "sccache": "SCCACHE_DIR",
    "zig": "ZIG_GLOBAL_CACHE_DIR",
    "black": "BLACK_CACHE_DIR",
    "pylint": "PYLINTHOME",
}


def cache_variables(scratch: Path, writable: Sequence[Path]) -> dict[str, str]:
    "The variables that send tools' caches to the scratch folder, unless they are `writable`."
    real, ours = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"), scratch / _CACHES

    def chosen(usual: str | Path, instead: Path) -> str:
        return str(usual if any(map(Path(usual).resolve().is_relative_to, writable)) else instead)

    with suppress(OSError):  # it has been made already, or there is no real one
        ours.mkdir()
        folder = os.open(ours, os.O_RDONLY | os.O_NOFOLLOW)  # a running job could swap it
        try:
            for name in set(os.listdir(real)) - set(_WRITTEN):
                os.symlink(real / name, name, dir_fd=folder)
        finally:
            os.close(folder)
    usual = {name: real / name for name in _WRITTEN} | {"npm": Path.home() / ".npm"}
    return {"XDG_CACHE_HOME": chosen(real, ours)} | {
        variable: chosen(os.environ.get(variable) or usual[name], ours / name)
        for name, variable in _WRITTEN.items()
    }
