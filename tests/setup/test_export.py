"""The package is exactly what the notebooks export, plus a few hand-written files."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HAND_WRITTEN = ("__init__.py", "__main__.py")


def modules(root):
    paths = (root / "agentscratch").rglob("*.py")
    return {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8")
        for path in paths
        if path.name != "_modidx.py" and ".ipynb_checkpoints" not in path.parts
    }


def stale(committed, exported):
    names = committed.keys() | exported.keys()
    return sorted(name for name in names if committed.get(name) != exported.get(name))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The modules from an export into a copy of the project that has no generated ones."""
    copy = tmp_path_factory.mktemp("export")
    shutil.copytree(ROOT / "nbs", copy / "nbs")
    shutil.copy(ROOT / "pyproject.toml", copy)
    for name in modules(ROOT):
        if Path(name).name in HAND_WRITTEN:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    nbdev_export = Path(sysconfig.get_path("scripts")) / "nbdev-export"
    subprocess.run([nbdev_export], cwd=copy, env=os.environ | {"PYTHONUTF8": "1"}, check=True)
    return modules(copy)


def test_the_package_is_what_the_notebooks_export(exported):
    advice = "Run nbdev-export, and delete any module that no notebook exports."
    assert stale(modules(ROOT), exported) == [], advice


def test_edited_missing_and_orphaned_modules_are_all_stale(exported):
    committed = exported | {"agentscratch/cli/main.py": "edited", "agentscratch/orphan.py": ""}
    del committed["agentscratch/cli/learn.py"]
    assert stale(committed, exported) == [
        "agentscratch/cli/learn.py",
        "agentscratch/cli/main.py",
        "agentscratch/orphan.py",
    ]
