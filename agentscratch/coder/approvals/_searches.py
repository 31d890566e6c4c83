"""Which files a recursive `grep` or `rg` would open, although nobody named them."""

import os
import re
import subprocess
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from agentscratch.coder.repository import bare_environment
from agentscratch.coder.workspace import Workspace

_MOST_FILES = 20_000  # more than this, and we would rather ask than look


def holds_no_secret(
    folder: Path, workspace: Workspace, names: Sequence[str] = (), skipped: Sequence[str] = ()
) -> bool:
    "Only files that match one of `names` count, if there are any, and none in `skipped` folders."
    count = 0
    for top, folders, files in os.walk(folder):
        folders[:] = [f for f in folders if not any(fnmatchcase(f, each) for each in skipped)]
        opened = [f for f in files if not names or any(fnmatchcase(f, each) for each in names)]
        count += len(files)
        if count > _MOST_FILES or any(workspace.is_secret(Path(top, name)) for name in opened):
            return False
    return True


def _read(argv: list[str]) -> tuple[list[tuple[str, str]], list[str]]:
    "A search's options, each with its value, and the paths that it is given."
    operands: list[str] = []
    options, words = [], iter(argv[1:])
    for word in words:
        if word == "--":
            operands += words
        elif word == "-" or not word.startswith("-"):
            operands.append(word)
        elif argv[0] == "rg" and re.fullmatch(r"-[Tt]\w+", word):
            options.append((word[:2], word[2:]))
        elif re.fullmatch(r"-\w*[ABCTegmt]|--(glob|type)", word):
            options.append((word if word[1] == "-" else f"-{word[-1]}", next(words, "")))
        else:
            name, _, value = word.partition("=")
            options.append((name, value))
    has_pattern = not any(name in ("-e", "--files") for name, _ in options)
    return options, operands[has_pattern:]


# What rg skips depends on ignore files, hidden names, globs and types, so we ask it for the list.
def _rg_opens_no_secret(argv: list[str], cwd: Path, workspace: Workspace) -> bool:
    options, paths = _read(argv)
    filters = [each for each in options if each[0] in ("-g", "-t", "-T", "--glob", "--type")]
    listing = ["rg", "--files", "-0", *(word for each in filters for word in each), "--"]
    paths = [path for path in paths if os.path.isdir(cwd / path)] if paths else ["."]
    if not paths:
        return True
    try:
        done = subprocess.run(
            [*bare_environment(workspace), *listing, *paths],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10,
        )
    except subprocess.TimeoutExpired:
        return False
    names = os.fsdecode(done.stdout).split("\0")[:-1]
    if done.returncode not in (0, 1) or len(names) > 5 * _MOST_FILES:
        return False
    return not any(workspace.is_secret(cwd / name) for name in names)


def search_is_safe(argv: list[str], cwd: Path, workspace: Workspace) -> bool:
    if argv[0] == "rg":
        return _rg_opens_no_secret(argv, cwd, workspace)
    if not any(re.match(r"-[^-]*r", word) for word in argv):
        return True
    options, paths = _read(argv)
    names = [value for name, value in options if name == "--include"]
    skipped = [value for name, value in options if name == "--exclude-dir"]
    simple = all(re.fullmatch(r"[\w.*-]+", each) for each in names + skipped)
    if not simple or any(name == "--exclude" for name, _ in options):  # it alters `--include`
        names = skipped = []
    starts = [(cwd / path).resolve() for path in paths or ["."]]
    return all(holds_no_secret(start, workspace, names, skipped) for start in starts)
