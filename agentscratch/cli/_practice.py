"""What `drill` and `interview` share."""

import itertools
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

Seed = Annotated[int | None, typer.Option(help="Use the inputs of an earlier check.")]
CaseName = Annotated[str | None, typer.Option(help="Run only this case.")]


@contextmanager
def misuse() -> Iterator[None]:
    "Exit code 1 means that the code failed its check, so any other trouble gets a sentence and 2."
    from agentscratch.grader.submission import DrillError

    try:
        yield
    except BrokenPipeError:
        raise
    except (DrillError, OSError) as error:
        where = (
            f"Cannot use {error.filename}: {error.strerror}." if isinstance(error, OSError) else ""
        )
        print(where or error, file=sys.stderr)
        raise typer.Exit(2) from None


def answer_file(file: Path | None, stem: str) -> Path:
    "The learner's file: the one that they named, or else `stem`.py."
    from agentscratch.grader.submission import DrillError

    path = Path(os.path.expanduser(file or f"{stem}.py"))
    if path.is_dir():
        raise DrillError(f"{path} is a folder. Name a file, such as {stem}.py.")
    return path


def put_aside(file: Path) -> Path:
    "Rename an attempt to the first free number, so that no attempt is ever overwritten."
    places = (file.with_stem(f"{file.stem}_attempt{n}") for n in itertools.count(1))
    return file.rename(next(itertools.filterfalse(os.path.lexists, places)))


def check_command(kind: str, name: str, file: Path) -> str:
    "The line that checks `file`, quoted for this system's shell."
    words = ["agentscratch", kind, "check", name, str(file)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
