"""Ask `rg` which files are worth opening, and keep any search to a time limit.

Python decides what matches, and ripgrep only makes a shortlist. A file too many on it costs a
moment, but a file too few is a wrong answer. So everything here leans one way: when in doubt, list
the file, or give up and let Python read them all.
"""

import os
import re
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from agentscratch.agent import current_run
from agentscratch.coder.search.ignores import Ignores

SECONDS = 60.0


class Deadline:
    "A search of a whole disk can take an hour, so it ends on time, or when its run is cancelled."

    def __init__(self) -> None:
        self._end, self._run = time.monotonic() + SECONDS, current_run()

    def check(self) -> None:
        "Raise TimeoutError if the search should stop."
        if time.monotonic() >= self._end or (self._run and self._run.cancelled):
            raise TimeoutError


# rg and Python can disagree in five ways.
# - rg does not guess at old encodings, so it lists every file that is not valid UTF-8.
# - To rg, the CR of a CRLF is part of the line, and a lone CR does not end one. If the pattern has
#   `^` or `$`, it also lists the files where that could matter.
# - `\A`, `\z` and some flags mean one thing in a line and another in a file. Python does the whole
#   search.
# - An old rg lacks some syntax, or cannot read something. It complains, and Python does the whole
#   search.
# - rg has a config file, and more kinds of ignore file. They are turned off. rg 13 obeys
#   `.rgignore` regardless, so we watch for that in its debug log.
_FLAGS = """--no-config --files-with-matches --null --hidden --encoding=utf-8 --no-require-git
--no-ignore-dot --no-ignore-exclude --no-ignore-global --no-ignore-parent --glob=!.git --debug"""


def needs_lines(pattern: str) -> bool:
    "Might `pattern` match a line by itself, but not the same line within a file?"
    return bool(re.search(r"\\[Az]|\(\?[a-zA-Z]*[-R]", pattern))


# Extra patterns slow rg down, since it can no longer skip ahead to a fixed word. Most searches are
# just words with `\w+` or `.*` between them, and for those we loosen the one pattern instead.
_RUN = r"(?:\\[ws]|\.)[*+]"
_SIMPLE = re.compile(rf"(\(\?i\))?(\^)?((?:{_RUN}|\\[.()\[\]]|[\w =:,'\"/-])+)(\$)?", re.ASCII)


def patterns_for(pattern: str) -> list[str]:
    "Patterns with which rg finds every file where Python would find `pattern`."
    simple = _SIMPLE.fullmatch(pattern)
    if not simple:
        returns = [r"\r"] if "$" in pattern else [r"\r."] if "^" in pattern else []
        return [r"\x{FFFD}", *returns, pattern]
    flags, start, body, end = simple.groups("")
    body = re.sub(r"(\\[ws])([*+])", r"[\1[:^ascii:]]\2", body)
    first, plus, rest = body.partition("+")  # rg may read two old letters as one
    body = first + plus + rest.replace("+", "*")
    return [flags + (start and r"(?:^|\r)") + body + (end and r"(?:\r|$)")]


def _arguments(pattern: str, folder: Path, ignores: Ignores, glob: str) -> list[str]:
    arguments = _FLAGS.split() + [f"--regexp={each}" for each in patterns_for(pattern)]
    if not ignores.active:
        arguments.append("--no-ignore")
    if ending := re.fullmatch(r"[^!{]*\*(\.\w+|\.\{\w+(,\w+)+\})", glob, re.ASCII):
        arguments += [f"--type-add=wanted:*{ending[1]}", "--type=wanted"]
    with os.scandir(folder) as entries:  # spare it the folders that a rule from above ignores
        names = [e.name for e in entries if e.is_dir() and ignores.hides(e.path, True)]
    return arguments + [f"--glob=!/{name}" for name in names if re.fullmatch(r"[\w.-]+", name)]


# Searching needs no approval, so it must not run a program that the agent could have written: an
# `rg` inside the workspace is not used.
def _output(command: list[str], folder: Path, deadline: Deadline) -> bytes | None:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
    ) as rg:
        try:
            while True:
                deadline.check()
                with suppress(subprocess.TimeoutExpired):
                    output, log = rg.communicate(timeout=0.1)
                    in_doubt = b".rgignore" in log or b"valid UTF-8" in log
                    return None if in_doubt or rg.returncode not in (0, 1) else output
        finally:
            rg.kill()


def shortlist(
    pattern: str, glob: str, folder: Path, root: Path, ignores: Ignores, deadline: Deadline
) -> list[str] | None:
    "The files under `folder` that may match, in the order of a walk. `None` if rg cannot tell."
    program = shutil.which("rg")
    if not program or not os.path.isabs(program) or needs_lines(pattern):
        return None
    if any(path.is_relative_to(root) for path in (Path(program), Path(program).resolve())):
        return None
    try:
        output = _output([program, *_arguments(pattern, folder, ignores, glob)], folder, deadline)
    except TimeoutError:
        raise
    except (OSError, ValueError):
        return None
    if output is None:
        return None
    names = os.fsdecode(output).split("\0")[:-1]
    return sorted(names, key=lambda name: name.replace("/", "\0"))
