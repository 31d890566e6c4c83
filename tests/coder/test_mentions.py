"""`@path` in a prompt."""

import base64
import json
import os

import pytest

from agentscratch.coder.files import Workspace
from agentscratch.coder.mentions import with_mentions

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "project").mkdir()
    (root / "src").mkdir()
    for name in ("src/a.py", "my notes.md", "cache", "example.com", ".env", "../outside.txt"):
        (root / name).write_text(f"inside {name}\n")
    return root


def attached(text, root, **options):
    "The titles of what goes with `text`, and what the user is told."
    told = []
    prompt = with_mentions(text, Workspace(root), tell=told.append, **options)
    *files, words = [{"text": prompt}] if isinstance(prompt, str) else prompt
    assert words["text"] == text
    return [block.get("title", block["type"]) for block in files], " ".join(told)


@pytest.mark.parametrize(
    "text",
    ["@src/a.py", "Is (@src/a.py) ok?", "See @src/a.py's end", "@src/a.py, @./src/a.py.\r\n"]
    + ["@src/a.py:2", "@src/a.py:2:7:", "@src/a.py#L1-2", "See @src/a.py#L1-L2."],
)
def test_a_mention_attaches_its_file_once(root, text):
    assert attached(text, root) == (["src/a.py"], "Attached src/a.py.")


def test_a_name_with_spaces_and_an_image(root):
    (root / "shot 1\u202fPM.png").write_bytes(base64.b64decode(PNG))
    assert attached('@"my notes.md" @shot\\ 1\u202fPM.png', root)[0] == ["my notes.md", "image"]


@pytest.mark.parametrize(
    "text",
    [
        *[
            "ada@example.com",
            "Ask @alice",
            "npm i @types/node",
            "@pytest.fixture",
            "a @ b",
            "@@ -1",
        ],
        *["@cache\ndef f(): ...", "  @cache\r\n  @other(1)\r\n  async def f(): ..."],
        *["Use `x @cache`", "```\n@cache\n```", "@" + "x" * 5000, "@~nobody-at-all"],
    ],
    ids=lambda text: text[:20],
)
def test_what_only_looks_like_a_mention_is_left_alone(root, text):
    assert attached(text, root) == ([], "")


@pytest.mark.parametrize(
    ("name", "why"),
    [
        *[("src/b.py", "no such file"), ("src", "not a file"), ("pipe", "not a file")],
        *[(".env", "secrets"), ("link", "secrets"), ("../outside.txt", "outside")],
        *[("long", "over 100,000"), ("binary", "Convert it"), ("empty", "is empty")],
    ],
)
def test_what_cannot_go_is_explained(root, name, why):
    os.mkfifo(root / "pipe")
    (root / "link").symlink_to(".env")
    for each, data in {"long": b"x" * 100_001, "binary": bytes(range(256)), "empty": b""}.items():
        (root / each).write_bytes(data)
    files, told = attached(f"See @{name}", root)
    assert files == [] and why in told


def test_a_secret_goes_only_with_consent(root):
    assert attached("@.env", root, confirm=lambda name: name == ".env")[0] == [".env"]


def test_too_many_files(root):
    for number in range(21):
        (root / str(number)).write_text("x")
    files, told = attached(" ".join(f"@{number}" for number in range(21)), root)
    assert len(files) == 20 and "20 is not attached" in told


def test_a_notebook_goes_as_cells_without_its_pictures(root):
    output = {"output_type": "display_data", "metadata": {}, "data": {"image/png": PNG}}
    cell = {"cell_type": "code", "source": "plot()", "metadata": {}, "execution_count": 1}
    cells = [cell | {"outputs": [output]}]
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}
    (root / "n.ipynb").write_text(json.dumps(notebook))
    sent = with_mentions("@n.ipynb", Workspace(root))[0]["source"]["data"]
    assert "plot()" in sent and PNG[:20] not in sent
