"""Paths and commands that need a person: secrets, `.git`, settings, and all that is outside."""

import glob
import os
import re
from collections.abc import Sequence
from itertools import islice, pairwise
from pathlib import Path

from agentscratch.coder.approvals._destructive import action_of, only_unstages
from agentscratch.coder.approvals.bash import all_commands, loose_parse
from agentscratch.coder.repository import git, secret_shown
from agentscratch.coder.shell import in_scratch
from agentscratch.coder.workspace import Workspace

GUARDED = (".git", ".agentscratch")


# A file in `.git` can name a program for git to run, and the agent's settings can switch approvals
# off. Both may be read. Names are compared without case, as they are on a Mac's disk.
def guarded_paths(workspace: Workspace, protected: Sequence[Path]) -> list[Path]:
    paths = [*map(Path, GUARDED), *protected]
    return [Path(os.path.realpath(workspace.root / path)) for path in paths]


def concern(
    real: Path, workspace: Workspace, guarded: Sequence[Path] | None, writable: Sequence[Path] = ()
) -> str | None:
    "Why touching `real` needs a person. `guarded` is `None` for a read."
    name = workspace.name(real)
    if workspace.is_secret(real):
        return f"{name} may hold secrets."
    folded = Path(str(real).casefold())
    if guarded is not None and (
        set(GUARDED) & set(Path(name.casefold()).parts)
        or any(folded.is_relative_to(str(path).casefold()) for path in guarded)
    ):
        return f"{name} belongs to git or to the agent's own settings."
    inside = any(map(real.is_relative_to, (workspace.root, *writable)))
    return None if inside else f"{name} is outside the workspace."


# We cannot know which files a program will open. But a command that *names* a sensitive path, or is
# a git command that changes the repository, would only fail in the sandbox, so it is worth a
# question at once. A word counts as a path if some folder on the way to it exists, other than `/`.
# That leaves out `/api/users` in a pattern.
_DEVICES = r"/dev/(null|zero|u?random|std(in|out|err)|fd/\d+)"


def named_paths(word: str, cwd: Path) -> list[Path]:
    word = re.sub(r"^[\w-]+=", "", word)  # --output=x
    word = os.path.expanduser(re.sub(r"^\$(HOME\b|\{HOME\})", "~", word))
    if re.fullmatch(_DEVICES, word) or word == "//" or len(word) > 500:
        return []
    matches = list(islice(glob.iglob(word, root_dir=cwd), 200)) if word.count("*") < 3 else []
    paths = [Path(os.path.realpath(cwd / name)) for name in matches or [word]]
    return [path for path in paths if os.path.lexists(Path(*path.parts[:2]))]


# Some words are plainly text: a pattern, a delimiter, or what `echo` prints. And a program that
# only searches cannot touch a file that is not there, so `process.env` is no secret to it.
_TEXT = (  # the program, the word before, and the word
    r"\S+ (-i?(path|name)|--exclude(-dir)?) .*|.* --exclude(-dir)?=.*"
    r"|(cut -d|awk -F|sort -t) /|tr .*"
)
_SEARCHES = ("grep", "rg", "git grep", "git log")


def paths_in(argv: list[str], cwd: Path) -> list[Path]:
    program, only_looks = argv[0], action_of(argv)[0] in _SEARCHES
    words = [b for a, b in pairwise(argv) if not re.fullmatch(_TEXT, f"{program} {a} {b}")]
    if argv[:2] == ["git", "commit"]:
        words = [b for a, b in pairwise(argv) if not re.fullmatch(r"-[aqs]*m|--message", a)]
    if program in ("echo", "printf"):
        words = [word for word in words if re.search(r"[/*~]|\.\.", word)]
    pairs = [(word, path) for word in dict.fromkeys(words) for path in named_paths(word, cwd)]
    return [p for w, p in pairs if not only_looks or w.startswith("-") or os.path.lexists(p)]


# A git command that we wrongly take for a reader does no harm, since `.git` is read-only in the
# sandbox.
_GIT_READS = (
    r"git( (status|diff|log|show|blame|grep|ls-\w+|rev-\w+|describe|shortlog|cat-file|merge-base"
    r"|show-ref|for-each-ref|check-ignore|(stash|worktree) list|stash show|reflog show"
    r"|remote get-url|config (--get\S*|--list|-l)|(branch|tag) (--list|-l|--contains))( .*)?"
    r"| (branch|tag|remote|reflog)( -[arv]+| -n?\d+| --(all|remotes|show-current|sort=\S+))*"
    r"| config \w+\.[\w.-]+)?"
)


def git_write(command: str) -> str | None:
    "Why `command` would fail in the sandbox, if that is because it changes the repository."
    for action, rest in (action_of(argv) for argv in all_commands(command) if argv[0] == "git"):
        if not re.fullmatch(_GIT_READS, " ".join([action, *rest]), re.S):
            undoes = action == "git restore" or (action == "git checkout" and "--" in rest)
            undoes = undoes and not only_unstages(action, rest)
            return f"{action} may {'discard uncommitted work' if undoes else 'write to .git'}."
    return None


# In an HTTP address, a user name alone is often a token.
def shows_password(action: str, words: list[str], cwd: Path, workspace: Workspace) -> bool:
    "Could this git command print a remote's address that has a password in it?"
    shows = r"remote (-v|--verbose|get-url|show)\b|config .*(-l\b|--list|url|regexp)"
    if not re.match(shows, " ".join([action, *words])):
        return False
    addresses = git(workspace, "remote", "-v", cwd=cwd)
    return bool(re.search(r"(?i)https?://[^/\s]*@|://[^/\s]*:[^/\s]*@|://\S*\?", addresses))


def secret_added(words: list[str], cwd: Path, workspace: Workspace) -> Path | None:
    "A secret file that `git add` would stage, though nobody named it."
    options = "".join(word for word in words if word.startswith("-"))
    which = ["--modified"] if "-u" in words else ["--modified", "--others"]
    which += [] if re.search(r"-\w*f", options) else ["--exclude-standard"]
    paths = [word for word in words if not word.startswith("-")] or [":/"]
    names = git(workspace, "ls-files", "-z", *which, "--", *paths, cwd=cwd).split("\0")[:-1]
    found = (Path(os.path.normpath(cwd / name)) for name in names)
    return next((path for path in found if workspace.is_secret(path) and path.exists()), None)


def git_concern(argv: list[str], cwd: Path, workspace: Workspace) -> str | None:
    action, rest = action_of(argv)
    where = cwd / argv[argv.index("-C") + 1] if "-C" in argv[1:2] and argv[2:] else cwd
    if shows_password(action.removeprefix("git "), rest, where, workspace):
        return f"{action} could print a password, which is in a remote's address."
    if action == "git add" and (secret := secret_added(rest, where, workspace)):
        return f"git add would stage {workspace.name(secret)}, which may hold secrets."
    if secret := secret_shown(action.removeprefix("git "), rest, where, workspace):
        return (
            f"{action} could print uncommitted changes to {workspace.name(secret)}, which may hold "
            "secrets. It needs no approval if other paths are named after `--`."
        )
    return None


# Each word costs a look at the disk, and each git command may cost several runs of git.
_MOST_WORDS, _MOST_GITS = 5000, 50


def command_concern(
    command: str,
    cwd: Path,
    workspace: Workspace,
    guarded: Sequence[Path],
    writable: Sequence[Path] = (),
) -> str | None:
    "Why `command` needs a person whatever the rules say."
    if loose_parse(command).has_error:
        return "The command could not be parsed."
    seen, words, gits = set(), 0, 0
    for argv in all_commands(command):
        if (cwd, *argv) in seen:
            continue
        seen.add((cwd, *argv))
        words, gits = words + len(set(argv[1:])), gits + (argv[0] == "git")
        if words > _MOST_WORDS or gits > _MOST_GITS or len(cwd.parts) > 100:
            return (
                f"The command is too long to check: the limit is {_MOST_WORDS:,} arguments, or "
                f"{_MOST_GITS} git commands. Split it, or write it to a script and run that."
            )
        if argv[0] == "git" and (reason := git_concern(argv, cwd, workspace)):
            return reason
        for path in (path for path in paths_in(argv, cwd) if not in_scratch(path, workspace)):
            if reason := concern(path, workspace, guarded, writable):
                return reason
        if argv[0] == "cd" and len(argv) == 2:
            cwd = Path(os.path.realpath(cwd / argv[1]))
    return None
