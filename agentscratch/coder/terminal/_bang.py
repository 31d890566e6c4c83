"""`!command`: run what the user typed, with no question, no sandbox and no time limit."""

import math
import os
import re
from pathlib import Path

from agentscratch import attachment
from agentscratch.client import Block
from agentscratch.coder.shell import clean_env, run_process
from agentscratch.coder.terminal._panels import framed
from agentscratch.coder.terminal._rendering import literal, with_output
from agentscratch.coder.terminal._screen import Screen


# The record is a document, so that what a program printed does not pass for the user's own words.
def run_own(command: str, folder: Path, screen: Screen) -> tuple[Block, bool]:
    "A record for the model, and whether the command was left to finish."
    if not command:
        raise ValueError("Put a command after the !, as in: !git status")
    if re.search(r"(?<![&\\])&$", command):
        raise ValueError(
            "Not run: nothing outlives a ! command. Ask the agent to start it as a job."
        )

    def show(piece: str) -> None:
        screen.coming = with_output(screen.coming, piece)

    argv, title = [os.environ.get("SHELL") or "/bin/sh", "-c", command], " ".join(command.split())
    env, code = clean_env(keep=["*"]), None
    with screen.working(title):
        try:
            done = run_process(argv, cwd=folder, env=env, timeout=math.inf, on_output=show)
            output, code = done.output, done.exit_code
        except KeyboardInterrupt:
            output = screen.coming
    ending = "[stopped by the user]" if code is None else f"[exit code {code}]"
    text = f"{output.rstrip()}\n{ending}".lstrip("\n").replace("\0", "")
    screen.show_short(
        lambda shorten: framed(f"! {title}", literal(shorten(text, 20, 40)), failed=code != 0)
    )
    record = attachment(f"$ {command}\n{text}".encode(errors="replace"))
    return record | {"title": "A command that the user ran, and its output"}, code is not None
