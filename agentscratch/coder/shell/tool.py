"""The `shell` tool: run one command, and tell the model how it went."""

import shutil
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import Any

from agentscratch import Tool, ToolError, ToolResult, tool
from agentscratch.coder.shell._environment import SECRET_PATTERNS, clean_env
from agentscratch.coder.shell.process import Finished, run_process
from agentscratch.coder.workspace import Workspace

MAX_SECONDS = 600


def result_of(done: Finished, seconds: float) -> ToolResult:
    lines = [done.output.rstrip("\n")] if done.output.strip() else []
    if done.cut:
        lines.append("[To see what was cut, send the output to a file, then read or grep that.]")
    if done.timed_out:
        lines.append(f"[Killed after {seconds:g} s. `timeout` can be up to {MAX_SECONDS}.]")
    elif done.cancelled:
        lines.append("[Killed before it had finished.]")
    else:
        lines.append(f"[exit code {done.exit_code}]")
    failed = done.exit_code != 0 or done.timed_out or done.cancelled
    return ToolResult("\n".join(lines), is_error=failed)


# The words to put in front of a command, such as a sandbox's. A plugin sets it around a call.
LAUNCHER: ContextVar[tuple[str, ...]] = ContextVar("shell_launcher", default=())


def obeys_launcher(candidate: Tool[..., Any]) -> bool:
    "Is this our shell tool, and not just one of the same name?"
    return getattr(candidate.function, "launcher", None) is LAUNCHER


def argv_for(command: str) -> list[str]:
    "The program to start, and its arguments. Models write bash, so we use it if it is there."
    bash = shutil.which("bash", path="/bin:/usr/bin:/usr/local/bin:/run/current-system/sw/bin")
    return [*LAUNCHER.get(), bash or "/bin/sh", "-c", command]


def shell_tool(
    workspace: Workspace,
    *,
    secret_patterns: Iterable[str] = SECRET_PATTERNS,
    keep: Iterable[str] = (),
    extra: Mapping[str, str] | None = None,
) -> Tool[..., Any]:
    "The `shell` tool. The options are those of `clean_env`, and are applied now."
    env = clean_env(secret_patterns=secret_patterns, keep=keep, extra=extra)

    def shell(command: str, timeout: float = 120, cwd: str = ".") -> ToolResult:
        """Run a bash command in the folder `cwd`, and return its output and exit code.

        It is killed after `timeout` seconds (600 at most), and has no input. Each call is a new
        shell: `cd` and variables do not last, and background jobs are killed when it returns.
        It may run in a sandbox with no network and a /tmp of its own. For temporary files, use
        `mktemp -d` and the path that it prints, which lasts between calls.
        """
        if not command.strip() or not timeout > 0:
            raise ToolError("Give a command, and a timeout above 0 seconds.")
        if not (where := workspace.locate(cwd)).is_dir():
            raise ToolError(f"cwd must be a folder, and {cwd} is not one.")
        seconds = min(timeout, MAX_SECONDS)
        done = run_process(argv_for(command), cwd=where, env=env, timeout=seconds)
        return result_of(done, seconds)

    vars(shell)["launcher"] = LAUNCHER
    return tool(shell)
