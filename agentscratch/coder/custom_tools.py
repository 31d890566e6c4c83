"""Load tools from the Python files in a folder.

To load a file is to run it, so a project's folder counts only once it is trusted. Only what is
marked with `@tool` is taken, or a file that imports `rmtree` would offer that too. The first to
have a name keeps it, since approvals know tools by name.
"""

import hashlib
import os
import sys
import traceback
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from platformdirs import user_config_path

from agentscratch._runtime.text import printable_prose
from agentscratch.tools import Tool


def tools_in(path: Path) -> list[Tool[..., Any]]:
    "Run a Python file, and return the tools among its public names."
    if not path.is_file():
        raise ValueError("It is not a regular file.")
    # The hash keeps a `json.py` from replacing Python's. Dataclasses look in `sys.modules`.
    module = ModuleType("agentscratch_tools_" + hashlib.sha256(bytes(path)).hexdigest()[:12])
    module.__file__, sys.modules[module.__name__] = str(path), module
    with redirect_stdout(sys.stderr):  # given bytes, `compile` decodes them as an import would
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    public = [value for name, value in vars(module).items() if not name.startswith("_")]
    if not (tools := [value for value in public if isinstance(value, Tool)]):
        raise ValueError("It has no tools. Mark a function with @tool, from agentscratch.")
    return list(dict.fromkeys(tools))  # one tool may go by two names


def problem_in(path: Path, error: BaseException) -> str:
    "The error, with the last line of `path` that it passed through."
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    line = f", line {frames[-1].lineno}" if frames else ""
    return printable_prose(f"{path}{line}: {type(error).__name__}: {error}")


def python_files(folders: Iterable[str | Path], problems: list[str]) -> list[Path]:
    "The files to load. They are sorted, so that the prompt cache sees the same tools each time."
    files = []
    for folder in dict.fromkeys(Path(os.path.realpath(folder)) for folder in folders):
        try:
            files += sorted(folder.iterdir())
        except FileNotFoundError:
            pass
        except OSError as error:
            problems.append(problem_in(folder, error))
    return [path for path in files if path.suffix == ".py" and path.name[0] not in "_."]


def discover_tools(
    folders: Iterable[str | Path], *, taken: Iterable[str] = ()
) -> tuple[list[Tool[..., Any]], list[str]]:
    "The tools in the folders' Python files, and the problems found. This runs the files."
    if isinstance(folders, str | Path) or isinstance(taken, str):
        raise TypeError("folders and taken must be lists.")
    owners = dict.fromkeys(taken, "one of the agent's own tools")
    tools: list[Tool[..., Any]] = []
    problems: list[str] = []
    for path in python_files(folders, problems):
        try:
            found = tools_in(path)
        except (Exception, SystemExit) as error:
            problems.append(problem_in(path, error))
            continue
        for new in found:
            if owner := owners.get(new.name):
                problems.append(printable_prose(f"{path}: {new.name} is left out. It is {owner}."))
            else:
                owners[new.name] = f"already defined in {path}"
                tools.append(new)
    return tools, problems


def tool_folders(project: str | Path, *, trusted: bool) -> list[Path]:
    "Where custom tools are kept: the user's folder, then the project's if it is trusted."
    mine = user_config_path("agentscratch") / "tools"
    return [mine, Path(project, ".agentscratch", "tools")] if trusted else [mine]
