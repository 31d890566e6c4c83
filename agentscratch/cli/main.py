"""The `agentscratch` command and its subcommands.

This module only reads arguments. Each subcommand's work is in a module of its own, imported when it
is called, so `--help` does not wait for the SDK or for Jupyter.

Plain help text is quicker than typer's boxes, and reads the same in a pipe.

A mistake is answered with a sentence and a non-zero exit code.
"""

import importlib
import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from agentscratch import __version__
from agentscratch._runtime.startup import skip_slow_imports

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"agentscratch {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    "Build an LLM agent from scratch. Start with `agentscratch learn`."


# Whatever follows `--` belongs to JupyterLab. The parser cannot know that the folder was left out,
# so it hands us the first such option in the folder's place, and we put it back.
@app.command("learn", context_settings={"allow_extra_args": True})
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

    Files that are already in DIR are never overwritten. Options after -- go to JupyterLab.
    """
    from agentscratch.cli.learn import learn

    options = list(context.args)
    if folder and folder.startswith("-"):
        options.insert(0, folder)
        folder = None
    if options and not options[0].startswith("-"):
        context.fail("Give one folder. If its name has spaces, put it in quotes.")
    options += ["--no-browser"] if no_browser else []
    options += [] if port is None else [f"--port={port}"]
    raise typer.Exit(learn(Path(folder) if folder else None, launch=not copy_only, options=options))


@app.command("demo")
def _demo() -> None:
    "Watch an agent work on the simulator. Needs no key."
    from agentscratch.cli.demo import demo

    raise typer.Exit(demo())


@app.command("sim")
def _sim(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 0,
) -> None:
    "Serve the Messages API simulator on this computer."
    from agentscratch.cli.sim import serve

    raise typer.Exit(serve(port))


@app.command("lint")
def _lint(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON or JSON Lines.")],
) -> None:
    "Explain what the API would reject in a request or history."
    from agentscratch.cli.lint import explain

    raise typer.Exit(explain(file))


for _name in ("code", "drill", "eval", "interview", "view"):
    importlib.import_module(f"agentscratch.cli.{_name}").register(app)


# A read-only folder or a full disk is not a bug of ours, so it gets a sentence. Anything else keeps
# its traceback, which a bug report needs. On Windows, redirected output may use an encoding that
# lacks some of our characters, and an escape is better than a crash.
def main() -> None:
    "Run the command line."
    skip_slow_imports()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="agentscratch")
    except OSError as error:
        where = f"Cannot use {error.filename}: " if error.filename else ""
        sys.exit(f"{where}{error.strerror or error}.")
