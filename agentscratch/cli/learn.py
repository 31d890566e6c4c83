"""Prepare a working folder and open it in JupyterLab.

This is the first thing a newcomer runs. Copying is the job of the working folder. What is left is
to say what happened, and to start a JupyterLab in which `import agentscratch` is sure to work.
"""

import json
import os
import sys
import sysconfig
import textwrap
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from agentscratch.course.folder import Copied


def _report(folder: Path, copied: "Copied") -> str:
    lines = [f"Your copy of the course is in {folder}"]
    done = {"added": copied.added, "replaced": copied.replaced, "removed": copied.removed}
    if counts := [f"{len(names)} {verb}" for verb, names in done.items() if names]:
        lines.append(f"Course files: {', '.join(counts)}.")
    kept = {
        "The record of what was copied is damaged, so nothing was removed. It is kept as:": (
            copied.damaged
        ),
        "You edited, ran or made these. They were moved, whole, to make way:": copied.moved,
        "You edited or ran these. They stay as they are:": copied.edited,
        "You edited or ran these. They stay, though the course has newer versions:": copied.newer,
        "These differ from the course, and are not on record as copies. They stay:": copied.unknown,
    }
    for heading, names in kept.items():
        if names:
            listed = textwrap.wrap(
                ", ".join(names), 78, break_long_words=False, break_on_hyphens=False
            )
            lines += [heading, *(f"  {line}" for line in listed)]
    if copied.newer or copied.unknown:
        lines.append("To get the course's version of a file, rename yours and run this again.")
    return "\n".join(lines)


# The notebooks ask for the kernel called `python3`. Anyone who has used Jupyter before may have one
# by that name already, belonging to another Python. We describe our own inside the working folder
# and put it first on Jupyter's search path, for this run only. `PATH` gets the same treatment, so
# that `!nbdev-export` in a cell finds this environment's commands. A setting beside it turns off
# JupyterLab's news prompt, which would pop up over the first lesson.
#
# With the folder on `PYTHONPATH`, `python -m my_agent` works anywhere. A lesson that was moved with
# an earlier `my_agent` must still import that one, so the kernel starts as `ipykernel`, which puts
# the notebook's own folder first. The usual `ipykernel_launcher` does not.
def _first_on(variable: str, entry: Path | str) -> dict[str, str]:
    return {variable: os.pathsep.join(filter(None, [str(entry), os.environ.get(variable)]))}


def _write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value), encoding="utf-8")


def _lab_environment(state: Path) -> dict[str, str]:
    kernel = {
        "argv": [sys.executable, "-m", "ipykernel", "-f", "{connection_file}"],
        "display_name": "Python 3 (agentscratch)",
        "language": "python",
        "metadata": {"debugger": True},
    }
    page = {"disabledExtensions": {"@jupyterlab/apputils-extension:announcements": True}}
    _write_json(state / "kernels" / "python3" / "kernel.json", kernel)
    _write_json(state / "labconfig" / "page_config.json", page)
    return {
        **_first_on("JUPYTER_PATH", state),
        **_first_on("JUPYTER_CONFIG_PATH", state),
        **_first_on("PATH", sysconfig.get_path("scripts")),
        **_first_on("PYTHONPATH", state.parent),
        "JUPYTERLAB_WORKSPACES_DIR": str(state / "workspaces"),
    }


# Containers usually run as root, which Jupyter refuses unless told. Jupyter rejects an option given
# twice, so ours give way to the learner's.
def _lab_arguments(folder: Path, options: Sequence[str]) -> list[str]:
    defaults = {
        "--ServerApp.root_dir": folder,
        "--ServerApp.allow_root": True,
        "--LabApp.default_url": "/lab/tree/index.ipynb",
    }
    given = {option.partition("=")[0] for option in options}
    return [*(f"{name}={value}" for name, value in defaults.items() if name not in given), *options]


# JupyterLab runs in this very process. There is then no child to forward Ctrl-C to, or to leave
# behind.
def _run_lab(folder: Path, options: Sequence[str]) -> None:
    from agentscratch.course.folder import STATE

    os.environ.update(_lab_environment(folder / STATE))
    os.chdir(folder)
    from jupyterlab.labapp import LabApp

    arguments = _lab_arguments(folder, options)
    LabApp.launch_instance(argv=arguments)  # type: ignore[no-untyped-call]


# Someone who runs the command from inside their working folder means that folder, not a second copy
# within it.
def learn(folder: Path | None = None, *, launch: bool = True, options: Sequence[str] = ()) -> int:
    "Copy the course to `folder`, run JupyterLab there with `options`, and give the exit code."
    from agentscratch._runtime.extras import install_hint
    from agentscratch.course.folder import RECORD, FolderError, copy_course

    if launch and not all(map(find_spec, ("jupyterlab", "nbdev", "claudette"))):
        print(f"The lessons need the course extra. {install_hint('course')}", file=sys.stderr)
        return 1
    folder = folder or Path("." if Path(RECORD).exists() else "my-course")
    folder = Path(os.path.expanduser(folder)).resolve()
    try:
        copy_course(folder, tell=lambda copied: print(_report(folder, copied), flush=True))
    except FolderError as error:
        print(error, file=sys.stderr)
        return 1
    if launch:
        print("Starting JupyterLab. If no browser opens, use the address that it prints below.")
        print("To stop it, press Ctrl-C twice.", flush=True)
        _run_lab(folder, options)
    return 0


# Whatever follows `--` belongs to JupyterLab. The parser cannot know that the folder was left out,
# so it hands us the first such option in the folder's place, and we put it back.
def _learn(
    context: typer.Context,
    folder: Annotated[
        str | None, typer.Argument(metavar="[DIR]", help="The working folder. Default: my-course.")
    ] = None,
    copy_only: Annotated[bool, typer.Option("--copy-only", help="Do not start Jupyter.")] = False,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Print the address.")] = False,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="JupyterLab's port.")] = None,
) -> None:
    """Open your own copy of the course in JupyterLab.

    An existing DIR is brought up to date. Untouched copies are replaced or removed. Whatever you
    edited or ran is kept and named: a lesson moves to DIR/earlier if the course has changed it,
    and your settings, answers and agent stay where they are.

    Options after -- go to JupyterLab.
    """
    options = list(context.args)
    if folder and folder.startswith("-"):
        options.insert(0, folder)
        folder = None
    if options and not options[0].startswith("-"):
        context.fail("Give one folder. If its name has spaces, put it in quotes.")
    options += ["--no-browser"] if no_browser else []
    options += [] if port is None else [f"--port={port}"]
    raise typer.Exit(learn(Path(folder) if folder else None, launch=not copy_only, options=options))


def register(app: typer.Typer) -> None:
    "Add `learn` to the command line."
    app.command("learn", context_settings={"allow_extra_args": True})(_learn)
