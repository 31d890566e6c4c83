"""Tell the model how a command went, and what about its surroundings may explain that."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass

from agentscratch import ToolResult
from agentscratch.coder.shell._environment import removal_note
from agentscratch.coder.shell._script import Script


@dataclass(frozen=True)
class Sandboxed:
    "The sandbox that a command is about to run in."

    guards: ExitStack  # it is safe until these are released, so a job takes them over
    hidden: Sequence[str]  # the workspace's secret files


SANDBOXED: ContextVar[Sandboxed | None] = ContextVar("shell_sandboxed", default=None)

# When a sandboxed command fails, the model is told where it ran. Otherwise it would take "no such
# host" for a bug in the project, and set about fixing it.
IN_SANDBOX = (
    "[This ran in a sandbox with no network, and a localhost of its own. Only the workspace, a "
    "scratch folder and any folders that the user has added can be written. `mktemp` uses the "
    "scratch folder, which is kept, and /tmp leads to it in the sandbox only. "
    ".git and the agent's settings are read-only, and uncommitted secret files cannot be opened, "
    "even by git. A folder that holds any of those cannot be moved. If the sandbox is the cause, "
    "`outside_sandbox` asks the user to run a command without it.]"
)
_BLOCKED = re.compile(
    r"Read-only file system|Network is unreachable|failure in name resolution|Could not resolve"
)
# A hidden file looks like a device, which a copy or an archive takes in without complaint.
_COPIES = re.compile(r"(?<![a-z])(tar|zip|7z|cpio|cp|rsync|s?dist|pack|archive|backup)(?![a-z])")


@dataclass(frozen=True)
class Report:
    "Turns what one command printed into a result."

    script: Script
    removed: Sequence[str]  # the variables that it did not get
    sandboxed: Sandboxed | None

    def ending(self, exit_code: int, output: str) -> tuple[str, bool]:
        "The line for a command that has exited, and whether it failed."
        last, earlier = self.script.hidden_failures(output)
        notes = [f"[The commands of an earlier pipeline exited with {earlier}]"] if earlier else []
        if last and not exit_code:
            if not (excuse := self.script.excuse(output)):
                return f"[Failed: the commands of the pipeline exited with {last}]", True
            notes.append(f"[The commands of the pipeline exited with {last}, but {excuse}.]")
        return "\n".join([*notes, f"[exit code {exit_code}]"]), exit_code != 0

    def result(self, output: str, cut: int, ending: str, failed: bool) -> ToolResult:
        command, box = self.script.command, self.sandboxed
        output = output.replace(f"`{self.script.prefix}", "`")  # a syntax error quotes its line
        lines = [output.rstrip("\n") if output.strip() else ""]
        if cut:
            lines.append(
                "[To see what was cut, send the output to a file, then read or grep that.]"
            )
        lines += [ending, removal_note(self.removed, command, output)]
        if box and box.hidden and _COPIES.search(command):
            names = ", ".join(box.hidden[:5]) + ", and more" * (len(box.hidden) > 5)
            lines.append(
                f"[The sandbox hid these secret files: {names}. A copy or an archive made in it "
                "lacks them, or has an empty device in their place.]"
            )
        if box and (failed or _BLOCKED.search(output)):
            lines.append(IN_SANDBOX)
        return ToolResult("\n".join(filter(None, lines)), is_error=failed)
