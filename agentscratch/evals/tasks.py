"""Read a folder that holds a prompt, some files, hidden checks and a solution."""

import doctest
import hashlib
import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentscratch._runtime.text import decode

SUITE = Path(__file__).resolve().parent / "suite"
Files = dict[str, tuple[bytes, bool]]  # for each path, its contents and whether it is executable


class EvalError(Exception):
    "An evaluation cannot go ahead. The message is meant for the user."


# A task is read into memory once. So it can be sent to another process, and an edit to its folder
# cannot change a run that is under way. Its `digest` is how a results file knows that it is still
# the same task.
@dataclass(frozen=True)
class Task:
    "Something for an agent to do, and the means to tell whether it was done."

    name: str
    prompt: str
    folder: Path = field(repr=False)
    start: Files = field(repr=False)
    checks: str = field(repr=False)
    solution: Files = field(repr=False)
    removes: tuple[str, ...] = field(repr=False)

    @property
    def digest(self) -> str:
        facts = ascii([self.prompt, self.checks, sorted(self.start.items())])
        return hashlib.sha256(facts.encode()).hexdigest()[:16]


def write_files(files: Files, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (data, executable) in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        path.chmod(0o755 if executable else 0o644)


# A task's Python has bugs on purpose. Stored as `name.py.txt`, it is left alone by linters, type
# checkers and test runners, and it gets its real name back here. A link is refused, since it could
# lead to the answer.
def read_files(folder: Path) -> Files:
    files: Files = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if {"__pycache__", ".DS_Store"} & set(name.parts):
            continue
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            raise EvalError(f"{path} is a link or a special file. Put a plain copy in its place.")
        if path.is_file():
            real = (name.with_suffix("") if name.name.endswith(".py.txt") else name).as_posix()
            if real in files:
                raise EvalError(f"{folder} has both {real} and {real}.txt. Keep one.")
            files[real] = path.read_bytes(), bool(path.stat().st_mode & 0o100)
    return files


def read_text(path: Path) -> str:
    "The text of a file, as any editor may have saved it."
    try:
        text = decode(path.read_bytes())
    except UnicodeError:
        raise EvalError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


# The checks are a doctest: lines of Python after `>>>`, each followed by what it should show.
def examples_in(checks: str, name: str = "checks.txt") -> list[doctest.Example]:
    try:
        examples = doctest.DocTestParser().get_examples(checks, name)
    except ValueError as error:
        raise EvalError(f"Cannot read the checks: {error}") from None
    examples = [each for each in examples if not each.options.get(doctest.SKIP)]
    if not any(each.want for each in examples):
        raise EvalError(f"{name} checks nothing. It needs a >>> line with its output below it.")
    return examples


def read_settings(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise EvalError(f"{path} is not valid TOML: {error}.") from None
    if type(version := settings.get("format")) is not int or version < 1:
        raise EvalError(f"{path} needs the line: format = 1")
    if version > 1:
        raise EvalError(f"{path} has format {version}. Upgrade agentscratch to read it.")
    if unknown := settings.keys() - {"format", "prompt", "solution_removes"}:
        known = "The keys are format, prompt and solution_removes."
        raise EvalError(f"{path} has an unknown key, {min(unknown)!r}. {known}")
    if not isinstance(prompt := settings.get("prompt"), str) or not prompt.strip():
        raise EvalError(f'{path} needs a prompt, such as: prompt = "Fix the bug in app.py."')
    return settings


def read_task(folder: Path) -> Task:
    settings, checks = read_settings(folder / "task.toml"), read_text(folder / "checks.txt")
    examples_in(checks, str(folder / "checks.txt"))
    start, solution = read_files(folder / "start"), read_files(folder / "solution")
    removes = settings.get("solution_removes", [])
    if not isinstance(removes, list) or not all(isinstance(n, str) and n in start for n in removes):
        raise EvalError(f"{folder / 'task.toml'}: solution_removes must list files of start/.")
    prompt = settings["prompt"].strip()
    return Task(folder.name, prompt, folder, start, checks, solution, tuple(removes))


# A place is a task, a folder of tasks, or the name of a task that we ship. A folder that looks like
# half a task is an error, and is not skipped: a score over fewer tasks than you meant is a wrong
# score.
def folders_at(place: str | os.PathLike[str]) -> list[Path]:
    path = Path(place).expanduser()
    if not path.exists() and os.fspath(place) in os.listdir(SUITE):
        path = SUITE / path
    if not path.is_dir():
        names = ", ".join(sorted(os.listdir(SUITE)))
        raise EvalError(f"{path} is not a folder, nor one of the shipped tasks: {names}.")
    parts = ("task.toml", "checks.txt", "start", "solution")
    for candidates in ([path], sorted(path.iterdir())):
        if found := [c.resolve() for c in candidates if any((c / p).exists() for p in parts)]:
            return found
    raise EvalError(f"There is no task in {path}. A task is a folder with a task.toml.")


def check_names(kind: str, names: Iterable[str]) -> None:
    if not (names := list(names)):
        raise EvalError(f"Give at least one {kind}.")
    if twice := [name for name in names if names.count(name) > 1]:
        raise EvalError(f"There is more than one {kind} called {twice[0]!r}.")


def load_tasks(*places: str | os.PathLike[str]) -> list[Task]:
    "The tasks at `places`, or with none, the shipped ones."
    try:
        tasks = [read_task(folder) for place in places or [SUITE] for folder in folders_at(place)]
    except OSError as error:
        raise EvalError(f"Cannot read {error.filename}: {error.strerror}.") from None
    check_names("task", (task.name for task in tasks))
    return tasks
