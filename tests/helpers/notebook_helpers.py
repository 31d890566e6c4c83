"""Run the notebooks of a working folder through nbdev."""

import os
import subprocess
import sysconfig
from pathlib import Path


def batches(names):
    """A lesson gets a process to itself. Any other folder shares one, to save time."""
    found = {}
    for name in sorted(names):
        if not any(part.startswith((".", "_")) for part in name.parts):
            target = name.parent if len(name.parts) > 1 else name
            found.setdefault(target.as_posix(), []).append(name)
    return found


def run_notebooks(folder, target, expected):
    # The developer's own settings must neither spend money nor change the result.
    ignored = ("AGENTSCRATCH_", "ANTHROPIC_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    env |= dict.fromkeys(("HOME", "XDG_DATA_HOME"), str(folder / ".home"))
    nbdev_test = Path(sysconfig.get_path("scripts")) / "nbdev-test"
    command = [nbdev_test, folder / target, "--n-workers=0", "--do-print", "--cell-timeout=120"]
    done = subprocess.run(
        command,
        cwd=folder,
        env=env | {"PYTHONUTF8": "1", "AGENTSCRATCH_LIVE": "false"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    # nbdev also exits with 0 when it has skipped a notebook, or found none.
    for name in expected:
        assert f"Completed {folder / name}" in done.stdout
