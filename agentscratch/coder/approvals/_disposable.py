"""Which uses of `rm -r` lose nothing: those of git-ignored folders, and of scratch ones.

We must know exactly what will be deleted, so every doubt leaves the command destructive.
"""

import glob
import os
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from agentscratch.coder.approvals._destructive import EVERY_FILE, action_of
from agentscratch.coder.approvals._sensitive import GUARDED
from agentscratch.coder.approvals.bash import NotPlain, all_commands, plain_word, written_commands
from agentscratch.coder.placeholders import is_top
from agentscratch.coder.repository import git
from agentscratch.coder.shell import in_scratch
from agentscratch.coder.workspace import Workspace

_OPTION = r"-[dfrRv]+|--(force|recursive|verbose)?"
_MOVERS = ("mv", "ln", "rsync", "pushd", "popd", "source", ".", "eval", "git mv", "shopt")
_INSTALLED = ("node_modules", "site-packages")  # their `.pem` files are public certificates


def holds_nothing_precious(path: Path, workspace: Workspace) -> bool:
    "Has it no secret, repository or settings in it?"
    for top, folders, files in os.walk(path):
        if set(GUARDED) & {*folders, *files} or ("HEAD" in files and "objects" in folders):
            return False
        if any(workspace.is_secret(Path(top, name)) for name in files):
            return False
        folders[:] = [name for name in folders if name not in _INSTALLED]
    return not workspace.is_secret(path)


# A workspace that is itself ignored, by a repository above it, says nothing about its own files.
def are_ignored(paths: Sequence[Path], workspace: Workspace) -> bool:
    "Does git ignore each of them, and track nothing in any?"
    names = list(map(str, paths))
    return not names or (
        git(workspace, "check-ignore", "--", *names).count("\n") == len(names)
        and not git(workspace, "check-ignore", "--", str(workspace.root))
        and not git(workspace, "--literal-pathspecs", "ls-files", "--", *names)
    )


def tracks_node_modules(workspace: Workspace) -> bool:
    "Some projects commit their packages, and change them by hand."
    return bool(git(workspace, "ls-files", "--", ":(glob)**/node_modules/**"))


def in_other_repository(path: Path, workspace: Workspace) -> bool:
    "The workspace's ignore rules say nothing about what a clone or a worktree tracks."
    return any(is_top(each) for each in path.parents if not workspace.root.is_relative_to(each))


def are_disposable(paths: Sequence[Path], workspace: Workspace, guarded: Sequence[Path]) -> bool:
    for path in paths:
        ours = workspace.root in path.parents or in_scratch(path, workspace)
        if not ours or os.path.realpath(path) != os.path.normpath(path):  # it goes through a link
            return False
    present = sorted({path.resolve() for path in paths if os.path.lexists(path)})
    return (
        all(workspace.root in p.parents or in_scratch(p, workspace) for p in present)
        and not any(each.is_relative_to(path) for each in guarded for path in present)
        and not any(path.is_relative_to(each) for each in guarded for path in present)
        and not any(in_other_repository(path, workspace) for path in present)
        and are_ignored([p for p in present if not in_scratch(p, workspace)], workspace)
        and all(holds_nothing_precious(path, workspace) for path in present)
    )


def is_temporary(source: str, command: str) -> bool:
    "Is it a variable that `command` sets once, as in `T=$(mktemp -d)`?"
    if not (found := re.fullmatch(r'"?\$(?:(\w+)|\{(\w+)\})"?', source)):
        return False
    name = found[1] or found[2]
    uses = re.findall(rf"(?<![\w$])(?<!\$\{{){name}\b(=\"?\$\(mktemp -d\)\"?(?![^\s;&]))?", command)
    return len(uses) == 1 and bool(uses[0]) and name not in os.environ


def targets_of(source: str, folders: Sequence[Path]) -> list[Path]:
    "All that a word may name, from any of `folders`."
    word = plain_word(source)
    if ".." in word.text or re.search(r"(^|/)\.[^/]*\*", word.text) or word.text[:1] in "-":
        raise NotPlain(source)
    paths = [folder / word.text for folder in folders]
    for folder in folders if word.pattern else ():
        paths += [folder / n for n in islice(glob.iglob(word.pattern or "", root_dir=folder), 501)]
    if len(paths) > 500:
        raise NotPlain(source)
    return paths


# A `cd` may fail, or be in a subshell, so a name must be harmless from every folder that the
# command could be in. Only a chain of `&&` that starts with one is sure to leave. A command that
# moves things may put work where there is none yet, and `shopt` changes what `*` matches.
def harmless_removals(
    command: str, cwd: Path, workspace: Workspace, guarded: Sequence[Path]
) -> list[list[str]]:
    "The `rm` commands in `command`, as `all_commands` gives them, if none of them loses anything."
    written = [each for each in written_commands(command) if each[1][0] in ("rm", "cd")]
    programs = [action_of(argv)[0] for argv in all_commands(command)]
    moves = [sources for _, sources in written if sources[0] == "cd"]
    removals = [each for each in written if each[1][0] == "rm"]
    if set(programs) & set(_MOVERS) or not len(moves) == programs.count("cd") <= 3:
        return []
    folders, paths = [cwd], []
    try:
        for sources in moves:
            if len(sources) != 2:
                return []
            folders += [path.resolve() for path in targets_of(sources[1], folders)]
        if re.fullmatch(r"cd [\w./-]+ *&&(&&|>&|[^;|&\n])*", command):
            del folders[0]
        wholesale = re.compile(rf"-\S*[rR].*|{EVERY_FILE}")
        removals = [each for each in removals if any(map(wholesale.fullmatch, each[0]))]
        for source in {source for _, sources in removals for source in sources[1:]}:
            if not re.fullmatch(_OPTION, source) and not is_temporary(source, command):
                paths += targets_of(source, folders)
        harmless = len(paths) <= 2000 and are_disposable(paths, workspace, guarded)
    except (NotPlain, OSError):
        return []
    return [argv for argv, _ in removals] if harmless else []
