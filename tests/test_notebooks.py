"""Every notebook runs from top to bottom through nbdev, in a fresh working folder."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

from agentscratch.course.folder import copy_course

ROOT = Path(__file__).parents[1]
NBS = ROOT / "nbs"


def batches():
    """A lesson gets a process to itself. A folder of kit notebooks shares one, to save time."""
    found = {}
    for path in sorted(NBS.rglob("*.ipynb")):
        name = path.relative_to(NBS)
        if not any(part.startswith((".", "_")) for part in name.parts):
            target = name.parent if name.parts[0] == "kit" else name
            found.setdefault(target.as_posix(), []).append(name)
    return found


BATCHES = batches()


@pytest.mark.parametrize("target", BATCHES)
def test_notebooks_run(target, tmp_path):
    copy_course(tmp_path, source=ROOT)
    # The developer's own settings must neither spend money nor change the result.
    (tmp_path / "settings.ini").write_text("[course]\n", encoding="utf-8")
    ignored = ("AGENTSCRATCH_", "ANTHROPIC_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    nbdev_test = Path(sysconfig.get_path("scripts")) / "nbdev-test"
    done = subprocess.run(
        [nbdev_test, tmp_path / target, "--n-workers=0", "--do-print", "--cell-timeout=120"],
        cwd=tmp_path,
        env=env | {"PYTHONUTF8": "1", "AGENTSCRATCH_LIVE": "false"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    # nbdev also exits with 0 when it has skipped a notebook, or found none.
    for name in BATCHES[target]:
        assert f"Completed {tmp_path / name}" in done.stdout


def test_the_lessons_were_found():
    assert {"index.ipynb", "00_client.ipynb", "kit/course"} <= BATCHES.keys()
