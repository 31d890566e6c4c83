"""The screen, the keyboard and the slash commands of `agentscratch code`.

`_launch` turns a command line into an agent and runs one turn, or hands over to `_chat`. `_display`
shows what the agent does, `_asking` puts its questions, `_keyboard` hears the user meanwhile, and
`_commands` has the slash commands.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agentscratch.coder.terminal._outcome import Outcome, deliver, stdout_reserved

if TYPE_CHECKING:
    from agentscratch.coder.terminal._chat import ending_signals
    from agentscratch.coder.terminal._demo import run_demo
    from agentscratch.coder.terminal._launch import Request, run

__all__ = ["Outcome", "Request", "deliver", "ending_signals", "run", "run_demo", "stdout_reserved"]

# These need POSIX and the coder extra. Without either, there is still an `Outcome` to report.
_LAZY = {"Request": "_launch", "run": "_launch", "ending_signals": "_chat", "run_demo": "_demo"}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(f".{_LAZY[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
