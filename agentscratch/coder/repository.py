"""Where the repository is, and which of its secrets have been committed.

We run git, and every safe command, without asking anyone, so it must be the system's own program.
An activated virtual environment puts a folder of the workspace first on `PATH`, and other variables
add options or load code. So they get a small environment of their own, which also turns off git's
ways of running something unasked.
"""

import hashlib
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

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


def bare_environment(workspace: Workspace) -> tuple[str, ...]:
    "The words to put in front of a safe command."
    env = {name: value for name, value in os.environ.items() if re.fullmatch(_PASSED_ON, name)}
    env |= {"PATH": system_path(workspace), "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
    env["GIT_CONFIG_COUNT"] = str(len(_GIT_SETTINGS))
    for index, (key, value) in enumerate(_GIT_SETTINGS.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return ("/usr/bin/env", "-i", *(f"{name}={value}" for name, value in env.items()))


# The repository can lie outside the workspace: above it, or for a worktree, anywhere at all.
def git(workspace: Workspace, *arguments: str, cwd: Path | None = None) -> str:
    "What git prints, or nothing if it fails, as it does outside a repository."
    argv = [*bare_environment(workspace), "git", "-C", str(cwd or workspace.root), *arguments]
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except subprocess.TimeoutExpired:
        raise TimeoutError("git did not answer within 30 s") from None
    return "" if done.returncode else os.fsdecode(done.stdout)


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
