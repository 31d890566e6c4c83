"""A tiny nbdev project of the learner's own, for practising export and test.

nbdev writes wherever the nearest `pyproject.toml` tells it to. The workshop has its own, with
another package name, so nothing done there can reach `agentscratch`. Its folder starts with an
underscore, which keeps an enclosing nbdev project from picking its notebook up.

Commands come from this interpreter's own environment, whatever is on `PATH`. `nbdev-test` sets
`IN_TEST`, which turns `nbdev-export` into a no-op, so the variable is not passed on.
"""

import os
import runpy
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentscratch.grader.notebooks import notebook_of

_PROJECT = """\
[project]
name = "toolshed"
requires-python = ">=3.11"

[tool.nbdev]
lib_path = "toolshed"
nbs_path = "."
"""

_CELLS = [
    ("markdown", "# My tools\n\n> Tools of my own."),
    ("markdown", "This line names the module that the notebook becomes: `toolshed/mine.py`."),
    ("code", "#| default_exp mine"),
    ("markdown", "A cell that starts with `#| export` goes into the module."),
    (
        "code",
        "#| export\ndef count_words(text: str) -> int:\n"
        '    "Count the words in a text."\n    return len(text.split())',
    ),
    ("markdown", "Any other cell stays here, and is a test: `nbdev-test` fails if it raises."),
    ("code", 'assert count_words("to be or not") == 4'),
]


class Workshop:
    "A folder with one notebook and its own nbdev settings. Files that exist are left alone."

    def __init__(self, folder: str | Path = "_workshop") -> None:
        self.folder = Path(folder).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, text in {"pyproject.toml": _PROJECT, "mine.ipynb": notebook_of(_CELLS)}.items():
            with suppress(FileExistsError), (self.folder / name).open("x", encoding="utf-8") as f:
                f.write(text)

    def run(self, command: str) -> None:
        "Run one of nbdev's commands in the workshop and print what it says."
        env = {name: value for name, value in os.environ.items() if name != "IN_TEST"}
        done = subprocess.run(
            [Path(sysconfig.get_path("scripts")) / command],
            cwd=self.folder,
            env=env | {"PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        sys.stdout.write(done.stdout + done.stderr)

    def source(self) -> str:
        "The text of the exported module."
        return (self.folder / "toolshed" / "mine.py").read_text(encoding="utf-8")

    def load(self) -> dict[str, Any]:
        "The names in the exported module, read afresh each time."
        return runpy.run_path(str(self.folder / "toolshed" / "mine.py"))
