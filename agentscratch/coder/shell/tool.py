"""The `shell` tool: run one command, and tell the model how it went."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any

from agentscratch import Tool, ToolError, ToolResult, tool
from agentscratch.coder.shell._environment import SECRET_PATTERNS, clean_env
from agentscratch.coder.shell._output import report
from agentscratch.coder.shell._script import Script
from agentscratch.coder.shell.jobs import MAX_SECONDS, Jobs
from agentscratch.coder.shell.process import Finished, run_process
from agentscratch.coder.shell.results import SANDBOXED, Report
from agentscratch.coder.workspace import Workspace

# The words to put in front of a command, such as a sandbox's. A plugin sets it around a call.
LAUNCHER: ContextVar[tuple[str, ...]] = ContextVar("shell_launcher", default=())


def obeys_launcher(candidate: Tool[..., Any]) -> bool:
    "Is this our shell tool, and not just one of the same name?"
    return getattr(candidate.function, "launcher", None) is LAUNCHER


def result_of(done: Finished, seconds: float, about: Report, jobs: Jobs | None) -> ToolResult:
    if done.timed_out:
        other = ", and `background` has no limit" if jobs else ""
        advice = f"`timeout` can be up to {MAX_SECONDS}{other}."
        ending, failed = f"[Killed after {seconds:g} s. {advice}]", True
    elif done.cancelled:
        ending, failed = "[Killed before it had finished.]", True
    else:
        ending, failed = about.ending(done.exit_code, done.output)
        if about.script.left_running():
            advice = " To keep it running, set `background`." if jobs else ""
            ending += f"\n[What it started with `&` has now been killed.{advice}]"
    command, sandboxed = about.script.command, bool(about.sandboxed)
    if jobs and (note := jobs.across_the_wall(sandboxed, command, done.output)):
        ending += f"\n{note}"
    return about.result(done.output, done.cut, ending, failed)


def shell_tool(
    workspace: Workspace,
    *,
    secret_patterns: Iterable[str] = SECRET_PATTERNS,
    keep: Iterable[str] = (),
    extra: Mapping[str, str] | None = None,
    jobs: Jobs | None = None,
) -> Tool[..., Any]:
    """The `shell` tool. With `jobs`, it can start commands in the background.

    The other options are those of `clean_env`, and are applied now.
    """
    env = clean_env(secret_patterns=secret_patterns, keep=keep, extra=extra)
    removed = [name for name in os.environ if name not in env]

    def shell(
        command: str,
        timeout: float = 120,
        cwd: str = ".",
        background: bool = False,
        outside_sandbox: bool = False,  # a request, which `Approvals` reads and puts to the user
    ) -> ToolResult:
        """Run a bash command in the folder `cwd`, and return its output and exit code.

        It is killed after `timeout` seconds (600 at most), and has no input. Each call is a new
        shell: `cd`, variables and `&` do not last. For a server or a long job, set `background`.
        It may run in a sandbox with no network and a /tmp of its own; `outside_sandbox` asks the
        user to lift that. For temporary files, use the path that `mktemp -d` prints, which lasts.
        """
        if not command.strip() or not timeout > 0:
            raise ToolError("Give a command, and a timeout above 0 seconds.")
        if "\0" in command:
            raise ToolError("A command cannot hold a NUL character.")
        if not (where := workspace.locate(cwd)).is_dir():
            raise ToolError(f"cwd must be a folder, and {cwd} is not one.")
        if background and not jobs:
            raise ToolError("There are no background jobs here. Use `&` within one command.")
        with ExitStack() as held:
            script = Script(command, held, background=background)
            argv, about = [*LAUNCHER.get(), *script.argv], Report(script, removed, SANDBOXED.get())
            if background and jobs:
                return jobs.start(argv, where, env, about, held)
            seconds = min(timeout, MAX_SECONDS)
            done = run_process(
                argv, cwd=where, env=env, timeout=seconds, report=report, pass_fds=script.fds
            )
            return result_of(done, seconds, about, jobs)

    vars(shell)["launcher"] = LAUNCHER
    return tool(shell)
