"""Finding tools in folders of Python files."""

import json
import os
import re
import sys

import pytest

from agentscratch import ToolCall
from agentscratch.coder.custom_tools import discover_tools, tool_folders
from agentscratch.tools import Toolbox


def source(name, answer="ok"):
    return f"from agentscratch import tool\n@tool\ndef {name}():\n    return {answer!r}\n"


def fill(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text, encoding="utf-8")
    return folder


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("def (", "SyntaxError.*line 1"),
        ("\nimport no_such_package", "line 2: ModuleNotFoundError"),
        (source("half") + "raise SystemExit(3)", "line 5: SystemExit"),
        ("def plain(): ...", "no tools"),
        ("from agentscratch import tool\n@tool\ndef f(*args): ...", "TypeError.*args"),
        ("\0", "null bytes"),
    ],
)
def test_a_broken_file_is_reported_and_the_rest_load(tmp_path, text, complaint):
    tools, (problem,) = discover_tools([fill(tmp_path, a=text, b=source("good"))])
    assert [each.name for each in tools] == ["good"]
    assert "a.py" in problem and re.search(complaint, problem)


def test_no_name_is_taken_twice(tmp_path):
    mine = fill(tmp_path / "mine", a=source("shell") + source("one", "mine") + "alias = one")
    theirs = fill(tmp_path / "theirs", a=source("one", "theirs") + source("two"))
    tools, problems = discover_tools([mine, theirs, mine], taken=["shell"])
    assert [(each.name, each()) for each in tools] == [("one", "mine"), ("two", "ok")]
    assert len(problems) == 2 and "shell" in problems[0] and str(mine / "a.py") in problems[1]


def test_only_marked_functions_in_visible_files_count(tmp_path, capsys):
    extras = "from shutil import rmtree\nprint('Loading.')\n" + source("_hidden")
    fill(tmp_path, json=extras + source("shown"), _off=source("off"), **{".#a": "("})
    tools, problems = discover_tools([tmp_path, tmp_path / "missing"])
    assert ([each.name for each in tools], problems) == (["shown"], [])
    assert sys.modules["json"] is json and not (tmp_path / "__pycache__").exists()
    assert capsys.readouterr() == ("", "Loading.\n")


def test_odd_entries_are_reported_without_hanging(tmp_path):
    os.mkfifo(tmp_path / "pipe.py")
    (tmp_path / "link.py").symlink_to("nowhere")
    tools, problems = discover_tools([tmp_path, tmp_path / "pipe.py"])
    assert tools == [] and len(problems) == 3


TYPED = """from __future__ import annotations
from dataclasses import dataclass
from agentscratch import tool

@dataclass
class Point:
    x: int

@tool
async def where(point: Point) -> str:
    return f"café {point.x + 1}"
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_annotations_resolve_and_an_edit_is_picked_up(tmp_path, encoding, newline):
    for step in "12":
        (tmp_path / "a.py").write_text(TYPED.replace("1", step), encoding, newline=newline)
        box = Toolbox(discover_tools([tmp_path])[0])
        assert box.run(ToolCall("id", "where", {"point": {"x": 0}})).content == f"café {step}"


def test_a_projects_files_run_only_once_it_is_trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    mark = tmp_path / "ran"
    fill(tmp_path / "config/agentscratch/tools", a=source("mine"))
    fill(
        tmp_path / "p/.agentscratch/tools", a=source("theirs") + f"open({str(mark)!r}, 'w').close()"
    )
    for trusted, names in ((False, ["mine"]), (True, ["mine", "theirs"])):
        tools, _ = discover_tools(tool_folders(tmp_path / "p", trusted=trusted))
        assert [each.name for each in tools] == names and mark.exists() == trusted
