"""Every notebook runs from top to bottom through nbdev, in a fresh working folder."""

import shutil
from pathlib import Path

import pytest
from notebook_helpers import batches, run_notebooks

from agentscratch.course.folder import copy_course

ROOT = Path(__file__).parents[2]
NBS = ROOT / "nbs"
BATCHES = batches(path.relative_to(NBS) for path in NBS.rglob("*.ipynb"))


def run(target, tmp_path):
    (tmp_path / "settings.ini").write_text("[course]\n", encoding="utf-8")
    run_notebooks(tmp_path, target, BATCHES[target])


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
