"""Every notebook runs from top to bottom through nbdev, in a fresh working folder."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from agentscratch.course.folder import copy_course

ROOT = Path(__file__).parents[1]
NBS = ROOT / "nbs"


def batches():
    """A lesson gets a process to itself. Any other folder shares one, to save time."""
    found = {}
    for path in sorted(NBS.rglob("*.ipynb")):
        name = path.relative_to(NBS)
        if not any(part.startswith((".", "_")) for part in name.parts):
            target = name.parent if len(name.parts) > 1 else name
            found.setdefault(target.as_posix(), []).append(name)
    return found


BATCHES = batches()


def run(target, tmp_path):
    # The developer's own settings must neither spend money nor change the result.
    (tmp_path / "settings.ini").write_text("[course]\n", encoding="utf-8")
    ignored = ("AGENTSCRATCH_", "ANTHROPIC_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    env |= dict.fromkeys(("HOME", "XDG_DATA_HOME"), str(tmp_path / ".home"))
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


@pytest.mark.parametrize("target", BATCHES)
def test_notebooks_run(target, tmp_path):
    copy_course(tmp_path, source=ROOT)
    for name in BATCHES[target]:  # the sources, where a learner gets something else
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(NBS / name, tmp_path / name)
    run(target, tmp_path)


def test_practice_notebooks_run_unsolved(tmp_path):
    copy_course(tmp_path, source=ROOT)
    run("drills", tmp_path)


def test_interview_notebooks_run_without_starting_the_clock(tmp_path):
    copy_course(tmp_path, source=ROOT)
    run("interviews", tmp_path)
    assert not list((tmp_path / ".home").rglob("interview-*"))


def test_the_lessons_were_found():
    assert {"index.ipynb", "00_client.ipynb", "drills"} <= BATCHES.keys()
    assert {"interviews", "prep"} <= BATCHES.keys()
