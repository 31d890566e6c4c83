"""Turn a saved conversation into a page.

A session's log is known by its first line, since the rest may be damaged and still worth reading.
Any other file is read as `agentscratch lint` reads it.
"""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from agentscratch._runtime.text import decode
from agentscratch.cli._requests import Unreadable, read_requests


def _is_log(first_line: bytes) -> bool:
    try:
        return bool(json.loads(decode(first_line, "replace"))["type"] == "session")
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _log_page(file: Path) -> str:
    from agentscratch.views.page import run_page
    from agentscratch.views.recording import from_log

    if os.name != "posix":
        raise ValueError("Reading a session's log needs a POSIX system. On Windows, use WSL.")
    from agentscratch.coder.sessions import SessionError, read_log

    try:
        log = read_log(file)
    except SessionError as error:
        raise ValueError(str(error)) from None
    return run_page(log.name or log.id, from_log(log), log)


def _page(file: Path) -> str:
    from agentscratch.views.page import history_page

    if file.is_file():
        with file.open("rb") as opened:
            if _is_log(opened.readline()):
                return _log_page(file)
    try:
        *earlier, last = read_requests(file)
    except Unreadable as reason:
        raise ValueError(f"{file} {reason}") from None
    request: dict[str, Any] = last if isinstance(last, dict) else {"messages": last}
    if not isinstance(request.get("messages"), list):
        raise ValueError(f'{file} has no list of "messages".')
    if earlier:
        print(f"{file} holds {len(earlier) + 1} requests. The page shows the last.")
    return history_page(file.stem, request)


def _view(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A session's log, or messages as JSON.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: FILE's name with .html, here.")
    ] = None,
) -> None:
    "Write a conversation as one self-contained web page."
    from agentscratch.views.page import write_page

    file = Path(os.path.expanduser(file))
    output = Path(os.path.expanduser(output or f"{file.stem}.html"))
    try:
        page = _page(file)
        if output.exists() and output.samefile(file):
            raise ValueError(f"The page would replace {file} itself. Name another file with -o.")
        write_page(output, page)
    except (ValueError, OSError) as error:
        why = (
            f"Cannot use {error.filename or output}: {error.strerror}."
            if isinstance(error, OSError)
            else error
        )
        print(why, file=sys.stderr)
        raise typer.Exit(2) from None
    print(f"Wrote {output}. Open it in a browser.")


def register(app: typer.Typer) -> None:
    "Add `view` to the command line."
    app.command("view")(_view)
