"""Sort each tool call into a column of the approvals table.

Nothing here runs anything or asks anyone. The approvals lesson decides what to do about each kind.

`always` describes what a lasting "yes" would cover. It is also the key under which that answer is
remembered, so what the user reads and what is granted cannot differ.
"""

import glob
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from agentscratch import Tool, ToolCall, ToolError
from agentscratch.coder.approvals._destructive import action_of, harm_of
from agentscratch.coder.approvals._safe import is_safe
from agentscratch.coder.approvals.bash import all_commands, loose_parse
from agentscratch.coder.files.tools import paths_of, preview
from agentscratch.coder.repository import secret_shown
from agentscratch.coder.shell.sandbox import in_scratch
from agentscratch.coder.shell.tool import LAUNCHER
from agentscratch.coder.workspace import Workspace


@dataclass(frozen=True)
class Risk:
    kind: Literal["read", "safe", "edit", "command", "sensitive", "destructive"]
    reason: str = ""
    always: str | None = None


READERS = ("read_file", "list_dir", "glob", "grep")
WRITERS = ("write_file", "edit", "apply_patch")
GUARDED = (".git", ".agentscratch")


# A file in `.git` can name a program for git to run, and the agent's settings can switch approvals
# off. Both may be read. Names are compared without case, as they are on a Mac's disk.
def guarded_paths(workspace: Workspace, protected: Sequence[Path]) -> list[Path]:
    paths = [*map(Path, GUARDED), *protected]
    return [Path(os.path.realpath(workspace.root / path)) for path in paths]


def concern(real: Path, workspace: Workspace, guarded: Sequence[Path] | None) -> str | None:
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
    return None if workspace.contains(real) else f"{name} is outside the workspace."


def text_argument(call: ToolCall, name: str, default: str | None = None) -> str:
    if not isinstance(value := call.input.get(name, default), str):
        raise ValueError(f"{name} must be a string")
    return value


def file_risk(call: ToolCall, workspace: Workspace, guarded: Sequence[Path]) -> Risk:
    if call.name in READERS:
        real = workspace.resolve(text_argument(call, "path", "."))
        if not (reason := concern(real, workspace, None)):
            return Risk("read")
        always = None if workspace.is_secret(real) else f"{call.name} on {str(real)!r}"
        return Risk("sensitive", reason, always)
    paths = paths_of(call, workspace)
    if reasons := [reason for path in paths if (reason := concern(path, workspace, guarded))]:
        return Risk("sensitive", " ".join(reasons))
    names = ", ".join(sorted({repr(workspace.name(path)) for path in paths}))
    return Risk("edit", f"It changes {names}.", f"edits to {names}")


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
    if program in ("echo", "printf"):
        words = [word for word in words if re.search(r"[/*~]|\.\.", word)]
    pairs = [(word, path) for word in words for path in named_paths(word, cwd)]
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


def git_concern(argv: list[str], cwd: Path, workspace: Workspace) -> str | None:
    action, rest = action_of(argv)
    if not re.fullmatch(_GIT_READS, " ".join([action, *rest]), re.DOTALL):
        return f"{action} may write to .git."
    where = cwd / argv[argv.index("-C") + 1] if "-C" in argv[1:2] and argv[2:] else cwd
    if secret := secret_shown(action.removeprefix("git "), rest, where, workspace):
        return (
            f"{action} could print uncommitted changes to {workspace.name(secret)}, which may hold "
            "secrets. It needs no approval if other paths are named after `--`."
        )
    return None


def command_concern(
    command: str, cwd: Path, workspace: Workspace, guarded: Sequence[Path]
) -> str | None:
    if loose_parse(command).has_error:
        return "The command could not be parsed."
    for argv in all_commands(command):
        if argv[0] == "git" and (reason := git_concern(argv, cwd, workspace)):
            return reason
        for path in paths_in(argv, cwd):
            if not in_scratch(path, workspace) and (reason := concern(path, workspace, guarded)):
                return reason
        if argv[0] == "cd" and len(argv) == 2:
            cwd = Path(os.path.realpath(cwd / argv[1]))
    return None


def shell_risk(call: ToolCall, workspace: Workspace, guarded: Sequence[Path]) -> Risk:
    command = text_argument(call, "command")
    cwd = workspace.resolve(text_argument(call, "cwd", "."))
    if "\0" in command:
        raise ValueError("the command has a NUL character in it")
    if harm := harm_of(command):
        return Risk("destructive", f"The command is destructive: {harm}.")
    if is_safe(command, cwd, workspace):
        return Risk("safe")
    always = f"exactly {command!r} in {workspace.name(cwd)!r}, with no sandbox"
    if reason := concern(cwd, workspace, guarded) or command_concern(
        command, cwd, workspace, guarded
    ):
        return Risk("sensitive", f"{reason} The command would run with no sandbox.", always)
    reason = "The command may do more than read the workspace."
    if any(argv[0] in ("grep", "rg") for argv in list(all_commands(command))[:1]):
        reason += " The grep tool skips secret files, and needs no approval."
    return Risk("command", reason, always)


# The network tools change nothing here, but a URL can carry a secret away, so being read-only does
# not excuse them. A tool called `shell` that is not ours would ignore the sandbox, and is treated
# as a stranger.
def is_our_shell(tool: Tool[..., Any]) -> bool:
    return getattr(tool.function, "launcher", None) is LAUNCHER


def risk_of(
    call: ToolCall, tool: Tool[..., Any], workspace: Workspace, protected: Sequence[Path] = ()
) -> Risk:
    "Raises `ValueError` or `ToolError` if the call's arguments make no sense."
    if is_our_shell(tool):
        return shell_risk(call, workspace, guarded_paths(workspace, protected))
    if call.name in READERS + WRITERS:
        return file_risk(call, workspace, guarded_paths(workspace, protected))
    if call.name == "web_search":
        return Risk("sensitive", "It sends a query over the network.", "every web search")
    if call.name == "web_fetch":
        site = urlsplit(text_argument(call, "url")).netloc.lower()
        clear = re.fullmatch(r"[a-z0-9.-]+(:\d+)?", site)  # parsers disagree about stranger ones
        return Risk("sensitive", "It uses the network.", f"fetching from {site}" if clear else None)
    if tool.read_only:
        return Risk("read")
    reason = f"{call.name} is a third-party tool that may change things."
    return Risk("sensitive", reason, f"every call to {call.name}")


# A carriage return or an escape code in a command could paint a harmless line over the real one. We
# spell out every character that is not visible.
def visible(text: str) -> str:
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def preview_of(call: ToolCall, tool: Tool[..., Any], workspace: Workspace, risk: Risk) -> str:
    "The diff, the command or the arguments. Raises `ToolError` for an edit that would fail."
    if is_our_shell(tool):
        cwd = workspace.name(workspace.resolve(call.input.get("cwd", ".")))
        return visible(("" if cwd == "." else f"# in {cwd!r}\n") + call.input["command"])
    if call.name in WRITERS:
        try:
            return visible(preview(call, workspace).replace("\r\n", "\n"))
        except ToolError:
            if risk.kind == "edit":  # for other files, the error could quote what must not be read
                raise
    return visible(json.dumps(call.input, indent=2, ensure_ascii=False))
