"""Where the repository is, what has changed in it, and which of its secrets have been committed.

We run git, and every safe command, without asking anyone, so it must be the system's own program.
An activated virtual environment puts a folder of the workspace first on `PATH`, and other variables
add options or load code. So they get a small environment of their own, which also turns off git's
ways of running something unasked.
"""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from agentscratch._runtime.text import printable
from agentscratch._wire.text import valid_text
from agentscratch.coder.placeholders import is_top
from agentscratch.coder.workspace import Workspace

_GIT_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": "/dev/null",
    "safe.bareRepository": "explicit",  # or any folder could pass itself off as a repository
}
_PASSED_ON = r"HOME|LANG|LC_\w+|TZ|XDG_CONFIG_HOME|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)"


def system_path(workspace: Workspace) -> str:
    "`PATH` without the folders that the agent can write to."
    folders = filter(os.path.isabs, os.environ.get("PATH", "").split(os.pathsep))
    kept = [f for f in folders if not any(map(workspace.contains, (Path(f), Path(f).resolve())))]
    return os.pathsep.join(kept) or os.defpath


def bare_environment(workspace: Workspace, unset: Iterable[str] = ()) -> tuple[str, ...]:
    "The words to put in front of a safe command. `unset` names more of git's settings to empty."
    settings = _GIT_SETTINGS | dict.fromkeys(unset, "")
    env = {name: value for name, value in os.environ.items() if re.fullmatch(_PASSED_ON, name)}
    env |= {"PATH": system_path(workspace), "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
    env["GIT_CONFIG_COUNT"] = str(len(settings))
    for index, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return ("/usr/bin/env", "-i", *(f"{name}={value}" for name, value in env.items()))


def _run(words: Sequence[str], cwd: Path, arguments: Sequence[str], seconds: int = 30) -> str:
    "What git prints. Raises `ValueError` with its complaint if it fails."
    argv = [*words, "git", "-C", str(cwd), *arguments]
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"git did not answer within {seconds} s") from None
    if done.returncode:
        complaint = os.fsdecode(done.stderr).strip().partition("\n")[0].removeprefix("fatal: ")
        raise ValueError(f"git failed: {printable(complaint[:200])}")
    return os.fsdecode(done.stdout)


# The repository can lie outside the workspace: above it, or for a worktree, anywhere at all.
def git(workspace: Workspace, *arguments: str, cwd: Path | None = None) -> str:
    "What git prints, or nothing if it fails, as it does outside a repository."
    try:
        return _run(bare_environment(workspace), cwd or workspace.root, arguments)
    except ValueError:
        return ""


def repository_of(workspace: Workspace) -> list[Path]:
    "The top of the workspace's repository and the folder with its history, or neither."
    answers = [
        git(workspace, "rev-parse", each) for each in ("--show-toplevel", "--git-common-dir")
    ]
    paths = [(workspace.root / answer.removesuffix("\n")).resolve() for answer in answers]
    return paths if all(answers) else []


# A secret file that is just as it was committed, such as a test's certificate, holds nothing that
# `git log -p` would not print. One that has changed may hold a real key in place of a dummy. We
# compare the bytes ourselves, because git can be told to overlook a file's changes.
def _adds_nothing(path: Path, blob: str) -> bool:
    "Is the file gone, or the same as the git object called `blob`?"
    if not os.path.lexists(path) or os.path.islink(path):  # git does not follow a link
        return True
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    data, algorithm = path.read_bytes(), "sha1" if len(blob) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest() == blob


def tracked_secrets(
    workspace: Workspace, paths: Sequence[str] = (), cwd: Path | None = None
) -> dict[Path, bool]:
    "The secret files that git tracks, among `paths` if given. Is each as it was committed?"
    if not (repository := repository_of(workspace)):
        return {}
    top = repository[0]
    listing = git(workspace, "ls-files", "-sz", "--full-name", "--", *(paths or [":/"]), cwd=cwd)
    staged = re.findall(r"\d+ (\w+) \d\t([^\0]+)", listing)
    if not (secrets := {name: blob for blob, name in staged if workspace.is_secret(top / name)}):
        return {}
    head = git(workspace, "--literal-pathspecs", "ls-tree", "-z", "HEAD", "--", *secrets, cwd=top)
    return {
        top / name: f" {blob}\t{name}\0" in head and _adds_nothing(top / name, blob)
        for name, blob in secrets.items()
    }


# `git diff` and `git grep` print from files that nobody named. Only paths after `--` surely narrow
# them.
_SUMMARIES = {"--stat", "--numstat", "--shortstat", "--name-only", "--name-status"}


def secret_shown(action: str, words: list[str], cwd: Path, workspace: Workspace) -> Path | None:
    "A secret file whose uncommitted text this git command could print."
    cut = words.index("--") if "--" in words else len(words)
    options = {word for word in words[:cut] if word.startswith("-")} - {"--cached", "--staged"}
    if action not in ("diff", "grep") or (options and options <= _SUMMARIES):
        return None
    is_value = cut and re.fullmatch(r"-\w*[GSe]", words[cut - 1])  # as in `-S --`
    has_pattern = action == "diff" or any(not word.startswith("-") for word in words[:cut])
    paths = words[cut + 1 :] if has_pattern and not is_value else []
    secrets = tracked_secrets(workspace, paths, cwd)
    return next((path for path, committed in secrets.items() if not committed), None)


class _Tree:
    """git, for looking at the workspace's files.

    To compare a file, git passes it through the filters that the repository's own settings name,
    and starts another git in each submodule, under that one's settings. We allow neither.
    """

    def __init__(self, workspace: Workspace, seconds: int = 30) -> None:
        self._root, self._seconds, self._words = (
            workspace.root,
            seconds,
            bare_environment(workspace),
        )
        self.top = Path(self("rev-parse", "--show-toplevel").removesuffix("\n")).resolve()
        if not workspace.root.is_relative_to(self.top):
            raise ValueError("git's settings put the working tree somewhere else")
        names = self("config", "--list", "--name-only", "-z").split("\0")
        self._words = bare_environment(workspace, (n for n in names if n.startswith("filter.")))

    def __call__(self, *arguments: str) -> str:
        return _run(self._words, self._root, arguments, self._seconds)


_SUBMODULES = "--ignore-submodules=dirty"
_STOPPED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def state(workspace: Workspace, shown: int = 10) -> str:
    "The branch and the first few changed files, in one line. Empty outside a repository."
    if not any(map(is_top, (workspace.root, *workspace.root.parents))):
        return ""
    try:
        tree = _Tree(workspace, seconds=5)
        options = "--porcelain", "-z", "--branch", "--no-renames", "-unormal", _SUBMODULES
        branch, *entries, _ = tree("status", *options, "--", ".").split("\0")
        folder = Path(tree("rev-parse", "--absolute-git-dir").removesuffix("\n"))
    except (ValueError, OSError) as error:
        return f"The state of git is not known: {error}."
    text = f"Git branch: {branch.removeprefix('## ')[:150]}."
    text += next(
        (f" A {x} is unfinished." for n, x in _STOPPED.items() if (folder / n).exists()), ""
    )
    above = len(f"{workspace.root.relative_to(tree.top).as_posix()}/".removeprefix("./"))
    names = [f"{each[:2].strip()} {each[3 + above :][:100] or '.'}" for each in entries[:shown]]
    names += [f"and {len(entries) - shown:,} more"] if entries[shown:] else []
    return printable(f"{text} Uncommitted: {', '.join(names) or 'nothing'}.")


def _as_new(path: Path, name: str, room: int) -> str:
    "An untracked file as a patch, or a line that says why not."
    header = f"diff --git a/{name} b/{name}\nnew file\n"
    try:
        if path.is_symlink():
            return f"{header}A link to {printable(os.readlink(path))}\n"
        if not path.is_file():
            return f"{header}Not an ordinary file, perhaps a repository of its own\n"
        with path.open("rb") as file:
            data = file.read(4 * room + 8000)  # enough to tell that it is binary, or too long
    except OSError as error:
        return f"{header}Cannot be read: {error.strerror}\n"
    if b"\0" in data:
        return f"{header}Binary\n"
    lines = data.decode(errors="replace").removesuffix("\n").split("\n") if data else []
    added = "".join(f"+{line}\n" for line in lines)
    return f"{header}--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,{len(lines)} @@\n{added}"


def _left_out(why: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - 20:,} more" if names[20:] else ""
    return f"[Left out {why}: {printable(', '.join(names[:20]))}{more}]\n" if names else ""


def diff(workspace: Workspace, path: str = ".", room: int = 60_000) -> str:
    """What has changed under `path` since the last commit, with new files and without secrets.

    A file that would take it past `room` characters is only named, so that one lock file cannot
    hide the rest. Raises `ValueError` if git cannot tell, as it cannot outside a repository.
    """
    if not workspace.contains(real := workspace.resolve(path)):
        raise ValueError(f"{path} is outside the workspace.")
    where = f":(literal){workspace.name(real)}"
    try:
        tree = _Tree(workspace)
        base = git(workspace, "rev-parse", "--verify", "HEAD^{tree}")
        base = (base or tree("hash-object", "-t", "tree", os.devnull)).strip()  # no commit yet
        compare = "diff-index", "--relative", _SUBMODULES, base
        changed = tree(*compare, "--name-only", "-z", "--", where).split("\0")[:-1]
        new = tree("ls-files", "-zo", "--exclude-standard", "--", where).split("\0")[:-1]
        secrets = dict.fromkeys(n for n in changed + new if workspace.is_secret(workspace.root / n))
        but = [f":(exclude,literal){name}" for name in changed if name in secrets]
        settings = "-c", "core.quotePath=false", "-c", "core.bigFileThreshold=8m"
        patch = valid_text(tree(*settings, *compare, "-p", "-M", "--", where, *but))
    except (ValueError, OSError) as error:
        raise ValueError(f"There is no diff, because {error}.") from None

    def patches() -> Iterator[tuple[str, str]]:
        for text in re.split(r"(?m)^(?=diff --git )", patch)[1:]:
            yield text.partition("\n")[0].rpartition(" b/")[2], text
        for name in (name for name in new if name not in secrets):
            is_full = left < 100 or len(too_long) > 100  # so that we need not read thousands
            yield name, "" if is_full else _as_new(workspace.root / name, printable(name), room)

    kept: list[str] = []
    too_long: list[str] = []
    left, is_one = room, real.is_file()
    for name, text in patches():
        if is_one and len(text) > room:
            return f"{text[:room]}\n[Cut for lack of room.]\n"
        if 0 < len(text) <= left:
            kept.append(text)
            left -= len(text)
        else:
            too_long.append(name)
    notes = _left_out("for lack of room", too_long), _left_out("as secret", list(secrets))
    return "".join([*kept, *notes])
