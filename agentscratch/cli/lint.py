"""Explain what is wrong with a saved request or history, in plain words."""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentscratch._runtime.text import printable
from agentscratch.cli._requests import Unreadable, read_requests

if TYPE_CHECKING:
    from agentscratch.sim.rules.problems import Problem


def _shown(text: str) -> str:
    "Ids and field names from the file end up in the messages, and they can be anything."
    return printable(text if len(text) <= 1000 else f"{text[:1000]}...")


def _describe(problem: "Problem", label: str) -> str:
    from agentscratch.sim.rules.problems import ADVICE

    lead = "The API's words" if problem.severity == "error" else "Found"
    heading = f"{label}{problem.severity} at {problem.path or 'the top level'} [{problem.rule}]"
    paragraphs = (ADVICE[problem.rule], f"{lead}: {_shown(problem.message)}")
    body = (textwrap.fill(p, 96, initial_indent="  ", subsequent_indent="  ") for p in paragraphs)
    return "\n".join([_shown(heading), *body, ""])


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"


def explain(path: Path) -> int:
    "Print the problems in a file. Returns 0 if none is an error, 1 if any is, 2 if unreadable."
    from agentscratch.sim.rules.request import lint

    try:
        subjects = read_requests(path)
    except Unreadable as reason:
        print(_shown(f"{path} {reason}"), file=sys.stderr)
        return 2
    severities = []
    for number, subject in enumerate(subjects, 1):
        for problem in lint(subject):
            print(_describe(problem, f"request {number}: " if len(subjects) > 1 else ""))
            severities.append(problem.severity)
    checked = _count(len(subjects), "request")
    if len(subjects) == 1 and isinstance(subjects[0], list):
        checked = f"a history of {_count(len(subjects[0]), 'message')}"
    found = " and ".join(_count(severities.count(kind), kind) for kind in ("error", "warning"))
    print(f"Checked {checked}: {found}.")
    return int("error" in severities)


def _lint(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON or JSON Lines.")],
) -> None:
    "Explain what the API would reject in a request or history."
    raise typer.Exit(explain(file))


def register(app: typer.Typer) -> None:
    "Add `lint` to the command line."
    app.command("lint")(_lint)
