"""Sort each tool call into a column of the approvals table, without running it or asking."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from agentscratch import Tool, ToolCall, ToolError
from agentscratch._runtime.text import printable
from agentscratch.coder.approvals._destructive import harm_of
from agentscratch.coder.approvals._disposable import harmless_removals, tracks_node_modules
from agentscratch.coder.approvals._safe import unsafe_parts
from agentscratch.coder.approvals._sensitive import (
    command_concern,
    concern,
    git_write,
    guarded_paths,
    named_paths,
)
from agentscratch.coder.approvals.bash import all_commands
from agentscratch.coder.files.tools import paths_of, preview
from agentscratch.coder.shell.tool import obeys_launcher
from agentscratch.coder.workspace import Workspace


@dataclass(frozen=True)
class Risk:
    """What kind of call this is, and why.

    `always` describes what a lasting "yes" would cover. It is also the key under which that answer
    is remembered, so what the user reads and what is granted cannot differ.
    """

    kind: Literal["read", "safe", "edit", "command", "sensitive", "destructive"]
    reason: str = ""
    always: str | None = None
    parts: Sequence[tuple[str, ...]] = ()  # what rules would have to cover, if they may


READERS = ("read_file", "list_dir", "glob", "grep")
WRITERS = ("write_file", "edit", "apply_patch")
NO_SANDBOX = "The command would run with no sandbox."


def text_argument(call: ToolCall, name: str, default: str | None = None) -> str:
    if not isinstance(value := call.input.get(name, default), str):
        raise ValueError(f"{name} must be a string")
    return value


def is_set(call: ToolCall, name: str) -> bool:
    "Is this flag on? A tool takes the text `true` for it too."
    return str(call.input.get(name)).lower() in ("true", "t", "yes", "y", "on", "1")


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


def shell_risk(
    call: ToolCall, workspace: Workspace, guarded: Sequence[Path], writable: Sequence[Path]
) -> Risk:
    command = text_argument(call, "command")
    cwd = workspace.resolve(text_argument(call, "cwd", "."))
    if "\0" in command:
        raise ValueError("the command has a NUL character in it")
    vendored = "node_modules" in command and tracks_node_modules(workspace)
    if harm_of(command, vendored=vendored):
        harmless = harmless_removals(command, cwd, workspace, guarded)
        if harm := harm_of(command, harmless, vendored=vendored):
            return Risk("destructive", f"The command is destructive: {harm}.")
    if (parts := unsafe_parts(command, cwd, workspace)) == []:
        return Risk("safe")
    always = f"exactly {command!r} in {workspace.name(cwd)!r}, with no sandbox"
    reason = concern(cwd, workspace, guarded, writable)
    if reason := reason or command_concern(command, cwd, workspace, guarded, writable):
        return Risk("sensitive", f"{reason} {NO_SANDBOX}", always)
    glued = [word[2:] for argv in parts or () for word in argv if re.match(r"-\w.*[./]", word)]
    if any(concern(p, workspace, guarded, writable) for w in glued for p in named_paths(w, cwd)):
        parts = None  # as in `make -C..`. It may be no path, so it only keeps rules from applying.
    if reason := git_write(command):
        return Risk("sensitive", f"{reason} {NO_SANDBOX}", always, parts or ())
    reason = "The command may do more than read the workspace."
    if any(argv[0] in ("grep", "rg") for argv in list(all_commands(command))[:1]):
        reason += " The grep tool skips secret files, and needs no approval."
    return Risk("command", reason, always, parts or ())


def risk_of(
    call: ToolCall,
    tool: Tool[..., Any],
    workspace: Workspace,
    protected: Sequence[Path] = (),
    writable: Sequence[Path] = (),
) -> Risk:
    """Raises `ValueError` or `ToolError` if the call's arguments make no sense.

    The network tools change nothing here, but a URL can carry a secret away, so being read-only
    does not excuse them. A tool called `shell` that is not ours would ignore the sandbox, and is
    treated as a stranger.
    """
    if obeys_launcher(tool):
        return shell_risk(call, workspace, guarded_paths(workspace, protected), writable)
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


def visible(text: str) -> str:
    "A carriage return or an escape code could paint a harmless line over the real one."
    return printable(text, keep="\n\t")


def preview_of(call: ToolCall, tool: Tool[..., Any], workspace: Workspace, risk: Risk) -> str:
    "The diff, the command or the arguments. Raises `ToolError` for an edit that would fail."
    if obeys_launcher(tool):
        cwd = workspace.name(workspace.resolve(call.input.get("cwd", ".")))
        notes = "" if cwd == "." else f"# in {cwd!r}\n"
        notes += "# in the background\n" if is_set(call, "background") else ""
        return visible(notes + call.input["command"])
    if call.name in WRITERS:
        try:
            return visible(preview(call, workspace).replace("\r\n", "\n"))
        except ToolError:
            if risk.kind == "edit":  # for other files, the error could quote what must not be read
                raise
    return visible(json.dumps(call.input, indent=2, ensure_ascii=False))
