"""The drills, for people who practise in an editor.

Each command is a thin layer over what a practice notebook calls.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentscratch.cli._practice import (
    CaseName,
    Seed,
    Watch,
    answer_file,
    check_command,
    fingerprint_of,
    misuse,
    next_steps,
    put_aside,
    say,
    watch,
)

if TYPE_CHECKING:
    from agentscratch.grader.catalog import Drill

_app = typer.Typer(
    help="Practise graded interview tasks. Needs no key.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
_Name = Annotated[str, typer.Argument(metavar="NAME", help="A name from `drill list`.")]
_File = Annotated[
    Path | None,
    typer.Argument(metavar="[FILE]", help="Default: the drill's name, as tool_loop.py."),
]


def register(app: typer.Typer) -> None:
    "Add `drill` to the command line."
    app.add_typer(_app, name="drill")


def _open(name: str, file: Path | None) -> "tuple[Drill, Path]":
    from agentscratch.grader.catalog import find

    drill = find(name)
    return drill, answer_file(file, drill.stem)


@_app.command("list")
@misuse()
def _list() -> None:
    "Show the drills in the order of practice, your progress, and what to do next."
    from agentscratch.grader.catalog import drills
    from agentscratch.grader.progress import duration, progress

    rows = [["Drill", "Level", "Min", "Lesson", "Status", "Tries", "Hints", "Time", "Best"]]
    found = {drill.name: drill for drill in drills()}
    standing = {name: progress(name) for name in found}
    for name, drill in found.items():
        now = standing[name]
        status = "started" if now.started is not None or now.attempts or now.hints else "new"
        status = status if now.solved is None else "solved*" if now.peeked else "solved"
        counts = [str(each or "-") for each in (now.attempts, now.hints)]
        times = [duration(now.seconds), duration(now.best)]
        rows.append(
            [name, drill.difficulty, str(drill.minutes), drill.lesson, status, *counts, *times]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if any("solved*" in row for row in rows):
        print("* after reading the solution")
    unsolved = [name for name in found if standing[name].solved is None]
    if name := min(unsolved, key=lambda name: not standing[name].attempts, default=""):
        print(f"\nNext: {found[name].summary}\n  agentscratch drill start {name}")
    print(
        "\nTo review what is due: agentscratch today\n"
        "For a plan, open prep/two_days.ipynb or prep/two_weeks.ipynb in your course folder."
    )


def _hand_out(drill: "Drill", file: Path) -> None:
    "Write the stub, unless the file exists."
    from agentscratch.course.folder import create
    from agentscratch.grader.handouts import as_notebook, as_script

    notebook = file.suffix == ".ipynb"
    if create(file, (as_notebook if notebook else as_script)(drill).encode()):
        print(f"Wrote {file}.")
    else:
        print(f"Kept {file}, which was already there. `drill reset` gives you a blank one.")
    print(next_steps("drill", drill.name, file))


@_app.command("start")
@misuse()
def _start(name: _Name, file: _File = None) -> None:
    "Show the task, write its stub to FILE (.py or .ipynb), and start the clock."
    from agentscratch.grader.handouts import statement
    from agentscratch.grader.session import start_clock

    drill, file = _open(name, file)
    say(statement(drill), end="\n\n")
    _hand_out(drill, file)
    start_clock(drill, f"agentscratch drill reset {drill.name}")


@_app.command("reset")
@misuse()
def _reset(name: _Name, file: _File = None) -> None:
    "Put your attempt aside, write a blank one, and restart the clock."
    from agentscratch.grader.progress import save

    (drill, file), left = _open(name, file), ""
    if file.is_file():
        left = fingerprint_of(file)
        print(f"Your attempt is now {put_aside(file)}.")
    _hand_out(drill, file)
    save(drill.name, "reset", code=left)


def _debug(drill: "Drill", file: Path, seed: int, case: str) -> None:
    import pdb
    import traceback

    from agentscratch.grader.submission import DrillError, from_file
    from agentscratch.grader.trial import Failure
    from agentscratch.grader.worker import replay

    code = from_file(file)
    sys.path += code.folders
    try:
        replay(code.load(), drill.cases, names=drill.names, seed=seed, case=case)
    except DrillError:
        raise
    except (Exception, Failure, SystemExit, KeyboardInterrupt) as error:
        traceback.print_exception(error)
        if sys.stdin.isatty():
            pdb.post_mortem(error.__traceback__)
        raise typer.Exit(1) from None
    print("Passed that case.")


@_app.command("check")
@misuse()
def _check(
    name: _Name,
    file: _File = None,
    seed: Seed = None,
    case: CaseName = None,
    debug: Annotated[bool, typer.Option("--debug", help="Run it here, for pdb.")] = False,
    watching: Watch = False,
) -> None:
    "Grade FILE. Exits with 0 on a pass, 1 on a fail and 2 on misuse."
    from agentscratch.grader.progress import progress
    from agentscratch.grader.session import attempt
    from agentscratch.grader.submission import DrillError, from_file

    drill, file = _open(name, file)
    if debug:
        if seed is None or case is None:
            raise DrillError("--debug needs the --seed and --case that a failed check printed.")
        if watching:
            raise DrillError("--debug runs one case once, so it cannot go with --watch.")
        return _debug(drill, file, seed, case)

    def check() -> bool:
        verdict, report = attempt(drill, from_file(file), seed, case, watching=watching)
        print(report)
        if verdict.case and not verdict.blank:
            command = check_command("drill", drill.name, file)
            print(f"\nFor a hint: agentscratch drill hint {drill.name}")
            print("This case again, in full (add --debug for breakpoint() and pdb):")
            print(f"  {command} --seed {verdict.seed} --case {verdict.case}")
        elif verdict.passed and case is None and progress(drill.name).solved:
            print(
                f"\nAnswer them aloud, and then compare: agentscratch drill solution {drill.name}"
            )
        return verdict.passed

    raise typer.Exit(0 if (watch(file, check) if watching else check()) else 1)


@_app.command("hint")
@misuse()
def _hint(name: _Name) -> None:
    "Show a hint for the failing case, or else the next of three general ones."
    from agentscratch.grader.session import Practice

    print(repr(Practice(name).hint()))


@_app.command("solution")
@misuse()
def _solution(name: _Name) -> None:
    "Show a solution, its explanation, and answers to the follow-up questions."
    from agentscratch.grader.session import Practice

    print(repr(Practice(name).solution()))
