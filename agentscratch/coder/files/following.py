"""Keep up with a hook, such as a formatter, that changes a file which the agent has just written.

The model is shown what changed, so that its next edit is neither refused as stale nor misquoted,
and the change is recorded as part of the agent's own.
"""

from collections.abc import Callable
from contextlib import suppress

from agentscratch._runtime.failures import ToolError
from agentscratch.coder.filenames import label
from agentscratch.coder.files._changes import DIFF_CHARS, Change, afterwards, may_quote
from agentscratch.coder.files._notebooks import is_notebook
from agentscratch.coder.files.textfiles import read_bytes
from agentscratch.coder.files.tools import paths_of
from agentscratch.coder.workspace import Workspace
from agentscratch.tools import ToolCall


def follow(call: ToolCall, workspace: Workspace) -> Callable[[], str]:
    "Note the files that `call` wrote. The function returned takes in what has changed since."
    before = {}
    with suppress(ValueError, ToolError):  # it is not a file tool
        for real in paths_of(call, workspace) if call.name != "read_file" else []:
            before[real] = read_bytes(real, "")
    for real in before:
        for callback in workspace.before_change:
            callback(real)

    def catch_up() -> str:
        notes = ""
        for real, data in before.items():
            with suppress(ToolError):
                change = Change(real, data, read_bytes(real, ""), as_cells=is_notebook(real))
                if change.after != data:
                    diff = change.diff(name := workspace.name(real)).removesuffix("\n")
                    shown = len(diff) <= DIFF_CHARS and may_quote(workspace, real)
                    notes += f"\nA hook then changed {label(name)}"
                    notes += f":\n{diff}" if shown else ". Read it to see how."
                    notes += afterwards(workspace, change, shown=shown)
        return notes.removeprefix("\n")

    return catch_up
