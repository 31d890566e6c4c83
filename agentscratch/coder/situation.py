"""Tell the model where it stands: the approval mode, the sandbox and the working tree.

The system prompt says how they were at the start. A later change of mode is a message, which costs
no cache. None of this is enforced by being said: that is the work of the approvals.
"""

import re
from typing import Any

from agentscratch.agent import Plugin, Run
from agentscratch.client import Message
from agentscratch.coder import repository
from agentscratch.coder.approvals import Approvals
from agentscratch.coder.context.turns import is_prompt
from agentscratch.coder.shell.sandbox import why_no_sandbox

_ASK = "Other commands ask the user, so group them, and run with no sandbox."
_SANDBOX = (
    "Reads and edits run at once, and commands in a sandbox with no network, which can write to "
    "the workspace and a scratch folder."
)
MEANINGS = {
    "on-request": f"Reads run at once, and edits ask. {_ASK}",
    "auto-edit": f"Reads and edits run at once. {_ASK}",
    "auto": _SANDBOX,
    "on-failure": f"{_SANDBOX} If one fails there, the user is asked whether to run it outside.",
    "never": "You can only read. Edits and other commands are refused, and nobody is asked.",
    "plan": "You can only read. Investigate, and then answer with a plan: what you would change, "
    "and how you would check it. The user decides whether you start.",
    "yolo": "Every call runs at once, with no question and no sandbox. Take care.",
}
CHANGED = "[From agentscratch: the approval mode is now "


def meaning(approvals: Approvals) -> str:
    "The mode's name and what it means here."
    text = MEANINGS[approvals.mode]
    if _SANDBOX in text and why_no_sandbox(approvals.workspace):
        text = f"No sandbox works here. {MEANINGS['auto-edit']}"
    return f"{approvals.mode}. {text}"


def situation(approvals: Approvals) -> str:
    "The section of the system prompt."
    lines = ["# At the start, or when last resumed", f"- Approval mode: {meaning(approvals)}"]
    if tree := repository.state(approvals.workspace):
        lines.append(f"- {tree}")
    return "\n".join(lines)


def mode_in(system: str | None) -> str | None:
    "The mode that a system prompt names. Ours is the last such line, whatever a guide holds."
    return next(reversed(re.findall(r"(?m)^- Approval mode: ([\w-]+)\.", system or "")), None)


def is_note(message: Message) -> bool:
    "Is this one of our notes, and so nothing that the user said?"
    content = message["content"]
    return message["role"] == "user" and isinstance(content, str) and content.startswith(CHANGED)


class ModeNotes(Plugin):
    """Tells the model of a mode other than the one that it last heard of.

    What it heard is read from the conversation, so a restore or a compaction cannot mislead us. A
    resumed conversation gets a new system prompt, so a session also saves the mode that it was in.
    An agent whose system prompt names no mode, such as a sub-agent, is told nothing.
    """

    def __init__(self, approvals: Approvals) -> None:
        self._approvals = approvals
        self._last: str | None = None

    def before_run(self, run: Run) -> None:
        self.before_model(run)  # so that the session logs the note and the prompt in their order

    def before_model(self, run: Run) -> None:
        history, mode = run.agent.history, self._approvals.mode
        paused = history[-1]["role"] != "user"  # a message would cut a server's tool short
        if paused or not (heard := mode_in(run.agent.system)):
            return
        if note := next(filter(is_note, reversed(history)), None):
            heard = note["content"].removeprefix(CHANGED).partition(".")[0]
        # A prompt stays last: it is what gets answered, or taken back if the call fails.
        at = len(history) - (is_prompt(history[-1]) and not is_note(history[-1]))
        is_news = not note and at > 0 and self._last not in (None, mode)
        if heard == mode and is_news and at == len(history):
            return  # the system prompt is right, so this can wait for a prompt
        self._last = mode
        if heard != mode or is_news:
            note = {"role": "user", "content": f"{CHANGED}{meaning(self._approvals)}]"}
            run.agent.rewrite([*history[:at], note, *history[at:]])

    def dump(self) -> dict[str, Any]:
        return {"version": 1, "mode": self._last}

    def load(self, saved: dict[str, Any] | None) -> None:
        if saved and saved["version"] != 1:
            raise ValueError(
                f"Its version is {saved['version']}, which needs a newer agentscratch."
            )
        self._last = saved["mode"] if saved else None
