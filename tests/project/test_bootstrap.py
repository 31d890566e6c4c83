"""When the set-up creates, installs or does nothing. The slow steps are only recorded."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


class Checkout:
    def __init__(self, root, monkeypatch):
        self.root, self.pip_ends, self.has_venv_module = root, lambda: 0, True
        (root / "scripts").mkdir(parents=True)
        for name in ("scripts/bootstrap.py", "pyproject.toml", "constraints.txt"):
            shutil.copy(ROOT / name, root / name)
        monkeypatch.setattr(subprocess, "call", self.call)

    def call(self, command, **options):
        if command[1:3] == ["-m", "venv"]:
            self.steps.append("create")
            shutil.rmtree(command[-1], ignore_errors=True)
            Path(command[-1]).mkdir()
            Path(command[-1], "works").touch()
            return 0
        if command[1:3] == ["-m", "pip"]:
            self.steps.append("reinstall" if "--force-reinstall" in command else "install")
            return self.pip_ends()
        if command[0] == sys.executable:
            return int(not self.has_venv_module)
        return int(not (self.root / ".venv" / "works").exists())

    def set_up(self):
        self.steps = []
        runpy.run_path(str(self.root / "scripts" / "bootstrap.py"), run_name="__main__")
        return self.steps


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    return Checkout(tmp_path / "clone", monkeypatch)


@pytest.mark.parametrize("changed", ["pyproject.toml", "constraints.txt"])
def test_it_runs_again_only_when_an_input_changes(checkout, changed):
    assert checkout.set_up() == ["create", "install"]
    (checkout.root / changed).touch()
    assert checkout.set_up() == []
    (checkout.root / changed).write_text("different")
    assert checkout.set_up() == ["install"]


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("pip_ends", [interrupt, lambda: 1])
def test_an_unfinished_install_is_done_again(checkout, pip_ends):
    checkout.pip_ends = pip_ends
    with pytest.raises(SystemExit, match="Run the same command"):
        checkout.set_up()
    checkout.pip_ends = lambda: 0
    assert checkout.set_up() == ["reinstall"]
    assert checkout.set_up() == []


def test_a_broken_or_moved_environment_is_replaced(checkout):
    checkout.set_up()
    (checkout.root / ".venv" / "works").unlink()
    assert checkout.set_up() == ["create", "install"]
    checkout.root = checkout.root.rename(checkout.root.with_name("moved"))
    assert checkout.set_up() == ["create", "install"]


def test_an_old_python_is_refused_unless_the_environment_exists(checkout, monkeypatch):
    with monkeypatch.context() as old, pytest.raises(SystemExit, match="3.11 or newer.* 3.9"):
        old.setattr(sys, "version_info", (3, 9, 6))
        checkout.set_up()
    checkout.set_up()
    with monkeypatch.context() as old:
        old.setattr(sys, "version_info", (3, 9, 6))
        assert checkout.set_up() == []


def test_a_missing_venv_module_is_explained(checkout):
    checkout.has_venv_module = False
    with pytest.raises(SystemExit, match=r"apt install python3\.\d+-venv"):
        checkout.set_up()
    assert checkout.steps == []
