"""Decide, in code, what the agent may do without asking."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from agentscratch import Plugin, Run, ToolCall, ToolError, ToolResult
from agentscratch._runtime.text import printable
from agentscratch.coder.approvals._consent import Answer, Consent, Question
from agentscratch.coder.approvals.launch import (
    Proceed,
    as_previewed,
    last_lines,
    run_safely,
    run_sandboxed,
)
from agentscratch.coder.approvals.risks import preview_of, risk_of
from agentscratch.coder.shell.sandbox import why_no_sandbox
from agentscratch.coder.workspace import Workspace

# What each mode does with each kind of call. Reads and safe commands run in every mode.
KINDS = ("edit", "command", "sensitive", "destructive")
TABLE = {
    "on-request": ("ask", "ask", "ask", "refuse"),
    "auto-edit": ("run", "ask", "ask", "refuse"),
    "auto": ("run", "sandbox", "ask", "refuse"),
    "on-failure": ("run", "sandbox, then ask", "ask", "refuse"),
    "never": ("refuse", "refuse", "refuse", "refuse"),
    "yolo": ("run", "run", "run", "run"),
}
MODES = tuple(TABLE)


def _refusal(why: str) -> ToolResult:
    advice = "Do not try to get the same effect another way. Do without it, or tell the user."
    return ToolResult(f"Not run. {why} {advice}", is_error=True)


class Approvals(Plugin):
    "Runs, sandboxes, asks about or refuses each tool call, as its `mode` says."

    def __init__(
        self,
        workspace: Workspace,
        *,
        mode: str = "on-request",
        ask: Callable[[Question], Answer] | None = None,
        protected: Iterable[str | os.PathLike[str]] = (),  # more of the agent's own settings
        trusted: Iterable[str] = (),  # tools that touch nothing of the user's
    ) -> None:
        if isinstance(protected, str | os.PathLike) or isinstance(trusted, str):
            raise TypeError('protected and trusted must be lists, such as trusted=["todos"].')
        self.workspace, self.mode, self._consent = workspace, mode, Consent(ask)
        self.protected = [Path(path).expanduser() for path in protected]
        self.trusted = set(trusted)

    @property
    def mode(self) -> str:
        return self._mode

    @mode.setter
    def mode(self, mode: str) -> None:
        if mode not in MODES:
            raise ValueError(f"There is no approval mode {mode!r}. Use one of: {', '.join(MODES)}.")
        self._mode = mode

    def forget(self) -> None:
        "Drop every 'always' answer."
        self._consent.forget()

    def around_tool(self, run: Run, call: ToolCall, proceed: Proceed) -> ToolResult:
        mode, tool = self.mode, run.agent.tools.get(call.name)
        if mode == "yolo" or call.name in self.trusted:
            return proceed(call)
        if tool is None:
            return run.agent.tools.run(call)  # "There is no such tool"
        try:
            risk = risk_of(call, tool, self.workspace, self.protected)
        except (ValueError, OSError, ToolError) as error:
            return ToolResult(f"Not run. Correct the call: {error}", is_error=True)
        if risk.kind == "safe":
            return run_safely(call, proceed, self.workspace)
        action = "run" if risk.kind == "read" else TABLE[mode][KINDS.index(risk.kind)]
        if action == "run":
            return proceed(call)
        if action == "refuse":
            return _refusal(f"{risk.reason} The approval mode {mode!r} does not allow that.")
        try:
            preview = preview_of(call, tool, self.workspace, risk)
        except ToolError as error:  # the edit would fail, so there is nothing to ask about
            return ToolResult(str(error), is_error=True)
        question = Question(call, printable(risk.reason, keep="\n\t"), preview, risk.always)
        proceed = as_previewed(
            proceed, preview, lambda: preview_of(call, tool, self.workspace, risk)
        )
        if action == "ask" or question.always in self._consent.grants(run):
            return self._ask_first(run, question, proceed)
        return self._try_in_sandbox(run, question, proceed, then_ask=action != "sandbox")

    def _ask_first(self, run: Run, question: Question, proceed: Proceed) -> ToolResult:
        objection = self._consent.objection(run, question)
        return _refusal(objection) if objection else proceed(question.call)

    def _try_in_sandbox(
        self, run: Run, question: Question, proceed: Proceed, *, then_ask: bool
    ) -> ToolResult:
        "With `then_ask`, offer to run a command that fails there again outside."
        if problem := why_no_sandbox(self.workspace):
            reason = f"The command cannot run in a sandbox, because {problem}."
            return self._ask_first(run, replace(question, reason=reason), proceed)
        result = run_sandboxed(question.call, proceed, self.workspace, self.protected)
        if not (then_ask and result.is_error):
            return result
        reason = f"It failed in the sandbox:\n{last_lines(result)}\nIt can be run again outside."
        if objection := self._consent.objection(run, replace(question, reason=reason)):
            note = "There is no terminal to ask at." if self._consent.ask is None else objection
            return ToolResult(f"{result.content}\n[Not retried outside it. {note}]", is_error=True)
        return proceed(question.call)
