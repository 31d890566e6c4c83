import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from agentscratch._runtime import extras
from agentscratch.cli import learn as learn_module
from agentscratch.cli.learn import learn
from agentscratch.course.folder import FolderError, copy_course
from agentscratch.course.parts import starting_files

ROOT = Path(__file__).parents[2]


@pytest.fixture
def source(tmp_path):
    """A small checkout of the project."""
    root = tmp_path / "checkout"
    files = {
        "pyproject.toml": '[project]\nname = "agentscratch"\n[tool.nbdev]\n',
        "settings.ini": "[course]\n",
        "nbs/index.ipynb": "one\n",
        "nbs/prep/deep/page.ipynb": "reading\n",
        "nbs/_workshop/mine.ipynb": "scratch",
        "nbs/.ipynb_checkpoints/index-checkpoint.ipynb": "scratch",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root


def test_lessons_pages_and_settings_are_copied_but_scratch_is_not(source):
    added = copy_course(source / "my-course", source=source).added
    course = {"index.ipynb", "prep/deep/page.ipynb", "settings.ini", "pyproject.toml"}
    assert set(added) == course | set(starting_files())
    assert (source / "my-course" / "index.ipynb").read_bytes() == b"one\n"


def test_a_folder_that_has_lost_its_record_is_still_ours(source, tmp_path):
    copy_course(mine := tmp_path / "mine", source=source)
    shutil.rmtree(mine / ".agentscratch")
    (mine / "index.ipynb").write_text("my work")
    assert copy_course(mine, source=source).unknown == ["index.ipynb"]


@pytest.mark.parametrize("name", [".", "nbs", "nbs/prep/new", "agentscratch", "x/../tests"])
def test_the_tracked_sources_are_refused(source, name):
    before = set(source.rglob("*"))
    with pytest.raises(FolderError, match="own sources"):
        copy_course(source / name, source=source)
    assert set(source.rglob("*")) == before


def test_a_file_or_another_project_is_refused(tmp_path, capsys):
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "theirs"')
    (tmp_path / ".agentscratch").mkdir()  # the coding agent keeps a project's settings there
    assert learn(tmp_path, launch=False) == 1
    assert "already a Python project" in capsys.readouterr().err
    assert learn(tmp_path / "pyproject.toml", launch=False) == 1
    assert "is a file" in capsys.readouterr().err


def test_the_default_folder_is_not_nested_and_news_is_told(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert learn(launch=False) == 0
    monkeypatch.chdir("my-course")
    Path("index.ipynb").write_text("my work")
    Path(".agentscratch/copied.json").write_text("{")
    capsys.readouterr()
    assert learn(launch=False) == 0
    said = capsys.readouterr().out
    assert "is damaged" in said and "\n  index.ipynb\n" in said and "rename yours" in said
    assert not Path("my-course").exists()


def test_exporting_in_the_working_folder_leaves_the_package_and_the_agent_alone(source):
    mine = source / "my-course"
    copy_course(mine, source=ROOT)
    nbdev_export = Path(sysconfig.get_path("scripts")) / "nbdev-export"
    subprocess.run([nbdev_export], cwd=mine, env=os.environ | {"PYTHONUTF8": "1"}, check=True)
    assert (mine / "my_library" / "client.py").is_file()
    assert all((mine / name).read_bytes() == data for name, data in starting_files().items())
    assert not (source / "agentscratch").exists() and not (mine / "agentscratch").exists()
    subprocess.run([sys.executable, "-c", "import my_library.agent"], cwd=mine, check=True)


def test_a_missing_extra_gets_one_line(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(learn_module, "find_spec", lambda name: None)
    assert learn(tmp_path / "mine") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "pip install" in line and "[course]" in line


GIT = {"vcs": "git", "commit_id": "1a"}


@pytest.mark.parametrize(
    ("origin", "wanted"),
    [
        ({"url": "file:///my%20clone", "dir_info": {"editable": True}}, '-e "/my clone[course]"'),
        ({"url": "file:///a.whl", "archive_info": {}}, '"/a.whl[course]"'),
        (
            {"url": "file:///r", "vcs_info": GIT},
            '"agentscratch[course] @ git+file://localhost/r@1a"',
        ),
        ({"url": "http://localhost/a.whl"}, '"agentscratch[course] @ http://localhost/a.whl"'),
        (None, '".[course]"'),
    ],
)
def test_the_hint_names_where_this_copy_came_from(tmp_path, monkeypatch, origin, wanted):
    info = tmp_path / "agentscratch-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: agentscratch\nVersion: 1\n")
    if origin:
        (info / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    assert extras.install_hint("course").replace("\\", "/").endswith(f"pip install {wanted}")
