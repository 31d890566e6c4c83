"""`agentscratch learn` turns a folder from the last release into the present course."""

import json
import os
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel
from notebook_helpers import run_notebooks

from agentscratch.cli.learn import _lab_environment, learn
from agentscratch.course.folder import STATE, copy_course

SAMPLE = Path(__file__).parent / "samples" / "course-v1.tar.xz"
CAP = "from agentscratch.course.settings import load_settings\nassert load_settings().max_cost == 7"
KEPT = {
    "00_client.ipynb": "earlier/00_client.ipynb",
    "04_react.ipynb": "earlier/04_react.ipynb",
    "kit/cli/learn.ipynb": "earlier/kit/cli/learn.ipynb",
    "my_agent/loop.py": "earlier/my_agent/loop.py",
    "pyproject.toml": "earlier/pyproject.toml",
    "drills/tool_loop.ipynb": "drills/tool_loop.ipynb",
    "interviews/long_run.ipynb": "interviews/long_run.ipynb",
    "settings.ini": "settings.ini",
}


def contents(folder):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    shown = (name for name in files if ".agentscratch" not in name and files[name].is_file())
    return {name: files[name].read_bytes() for name in shown}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    copy_course(folder := tmp_path_factory.mktemp("new"))
    return contents(folder)


@pytest.fixture
def released(tmp_path):
    with tarfile.open(SAMPLE) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "course-v1"


@pytest.fixture
def work(released):
    """Edit the folder, and give what the learner should find afterwards."""
    (released / "my_agent").mkdir()
    (released / "my_agent/__init__.py").touch()
    (released / "my_agent/loop.py").write_text("EXPORTED = True\n")
    for path in (released / name for name in KEPT):
        text = path.read_text(encoding="utf-8")
        if path.suffix == ".ipynb":
            book = json.loads(text)
            cell = {"cell_type": "code", "id": "mine", "metadata": {}, "source": CAP}
            book["cells"].append(cell | {"execution_count": None, "outputs": []})
            text = json.dumps(book)
        path.write_text(text.replace("max_cost = 1.00", "max_cost = 7") + "\n", encoding="utf-8")
    kept = {to: (released / name).read_bytes() for name, to in KEPT.items()}
    return kept | {"earlier/my_agent/__init__.py": b""}


def named(output):
    listed = (line for line in output.splitlines() if line.startswith("  "))
    return {name.strip(",") for line in listed for name in line.split()}


NAMED = {to.removesuffix("/loop.py") for to in KEPT.values()}


def test_an_untouched_folder_becomes_the_course(released, course, capsys):
    assert learn(released, launch=False) == 0
    assert contents(released) == course and not (released / "kit").exists()
    _, counts = capsys.readouterr().out.splitlines()
    assert all(verb in counts for verb in ("added", "replaced", "removed"))


def test_edits_are_kept_and_named_and_still_run(released, work, course, capsys):
    assert learn(released, launch=False) == 0
    assert contents(released) == course | work
    assert named(capsys.readouterr().out) == NAMED
    for name in ("earlier/04_react.ipynb", "earlier/kit/cli/learn.ipynb", "drills/tool_loop.ipynb"):
        run_notebooks(released, name, [name])


def test_a_kernel_imports_the_agent_that_belongs_with_its_notebook(released, work, monkeypatch):
    copy_course(released)
    for name, value in _lab_environment(released / STATE).items():
        monkeypatch.setenv(name, value)
    for place, module in (("earlier", "my_agent.loop"), ("drills", "my_agent.reference")):
        manager, kernel = start_new_kernel(kernel_name="python3", cwd=released / place)
        try:
            reply = kernel.execute(f"import {module}", reply=True, timeout=60)["content"]
        finally:
            kernel.stop_channels()
            manager.shutdown_kernel(now=True)
        assert reply["status"] == "ok", reply


KILLED = """
import os, sys
from agentscratch.cli.learn import learn

def kill(event, arguments):
    if event in ("os.rename", "os.remove") and any(str(a).endswith(sys.argv[2]) for a in arguments):
        os.kill(os.getpid(), 9)

sys.addaudithook(kill)
learn(sys.argv[1], launch=False)
"""


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_an_upgrade_that_is_killed_again_and_again_is_finished(released, work, course, capsys):
    for at in ("earlier/my_agent", "kit/sim/rules.ipynb", "index.ipynb", "reference/loop.py"):
        done = subprocess.run([sys.executable, "-c", KILLED, released, at], capture_output=True)
        assert done.returncode == -signal.SIGKILL, done.stderr
    assert learn(released, launch=False) == 0
    assert contents(released) == course | work
    assert named(capsys.readouterr().out) == NAMED
