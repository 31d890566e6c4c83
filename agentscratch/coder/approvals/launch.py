"""Let an allowed call go ahead: in a sandbox, in a bare environment, or only as it was shown.

The shell tool puts whatever is in `LAUNCHER` before its command. The model cannot reach that
variable, so no argument of its choosing turns the sandbox off.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from agentscratch import ToolCall, ToolError, ToolResult
from agentscratch._runtime.text import printable
from agentscratch.coder.approvals._sensitive import guarded_paths
from agentscratch.coder.repository import bare_environment
from agentscratch.coder.shell.results import IN_SANDBOX, SANDBOXED, Sandboxed
from agentscratch.coder.shell.sandbox import read_only_sandbox, sandbox, why_no_sandbox
from agentscratch.coder.shell.tool import LAUNCHER
from agentscratch.coder.workspace import Workspace

Proceed = Callable[[ToolCall], ToolResult]


def launched(words: tuple[str, ...], call: ToolCall, proceed: Proceed) -> ToolResult:
    "The result of `call`, with `words` in front of any command that the shell tool starts."
    token = LAUNCHER.set(words)
    try:
        return proceed(call)
    finally:
        LAUNCHER.reset(token)


def run_safely(call: ToolCall, proceed: Proceed, workspace: Workspace) -> ToolResult:
    "Give a safe command a bare environment, and a read-only sandbox too where there is one."
    isolation = () if why_no_sandbox(workspace) else read_only_sandbox(workspace)
    return launched((*bare_environment(workspace), *isolation), call, proceed)


def run_sandboxed(
    call: ToolCall,
    proceed: Proceed,
    workspace: Workspace,
    protected: Sequence[Path],
    writable: Sequence[str | Path] = (),
) -> ToolResult:
    "The result of a shell call in the sandbox, where the folders `writable` can be changed too."
    hidden: list[Path] = []
    guarded, background = guarded_paths(workspace, protected), bool(call.input.get("background"))
    with ExitStack() as guards:
        try:
            walls = sandbox(workspace, guarded, writable, background=background, hidden=hidden)
            words = guards.enter_context(walls)
        except OSError as error:
            return ToolResult(f"Not run: the sandbox could not be set up: {error}", is_error=True)
        token = SANDBOXED.set(Sandboxed(guards, [workspace.name(path) for path in hidden]))
        try:
            return launched(words, call, proceed)
        finally:
            SANDBOXED.reset(token)


def last_lines(result: ToolResult) -> str:
    "The end of a command's output, to show in a question."
    lines = str(result.content).replace(IN_SANDBOX, "").strip().splitlines()
    return printable("\n".join(line[:200] for line in lines[-8:]), keep="\n\t")


# A question can stay open for minutes, and the user may save a file meanwhile. Their yes was to the
# diff that they saw, so we work it out again just before the call, and go on only if it is the
# same.
def as_previewed(proceed: Proceed, shown: str, preview: Callable[[], str]) -> Proceed:
    def checked(call: ToolCall) -> ToolResult:
        try:
            same = preview() == shown
        except (ToolError, ValueError, OSError):
            same = False
        why = "A file changed while the user was being asked. Read it, and then try again."
        return proceed(call) if same else ToolResult(f"Not run. {why}", is_error=True)

    return checked
