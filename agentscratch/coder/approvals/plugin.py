"""Decide, in code, what the agent may do without asking."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakKeyDictionary

from agentscratch import Plugin, Run, ToolCall, ToolError, ToolResult
from agentscratch.coder.approvals.launch import (
    Proceed,
    as_previewed,
    last_lines,
    run_safely,
    run_sandboxed,
)
from agentscratch.coder.approvals.risks import preview_of, risk_of, visible
from agentscratch.coder.shell.sandbox import why_no_sandbox
from agentscratch.coder.workspace import Workspace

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


@dataclass(frozen=True)
class Question:
    "May this call run?"

    call: ToolCall
    reason: str  # why it needs a person
    preview: str  # the diff, the command or the arguments
    always: str | None  # what "always for this conversation" would cover, if it is on offer


@dataclass(frozen=True)
class Answer:
    "A person's decision. The model is told the `reason` for a no."

    allow: bool
    always: bool = False
    reason: str = ""


def refusal(why: str) -> ToolResult:
    advice = "Do not try to get the same effect another way. Do without it, or tell the user."
    return ToolResult(f"Not run. {why} {advice}", is_error=True)


class Consent:
    "Asks a person, unless they have already said 'always'."

    def __init__(self, ask: Callable[[Question], Answer] | None) -> None:
        self.ask = ask
        self.granted: WeakKeyDictionary[object, set[str]] = WeakKeyDictionary()

    def grants(self, run: Run) -> set[str]:
        return self.grants(run.parent) if run.parent else self.granted.setdefault(run.agent, set())

    def objection(self, run: Run, question: Question) -> str | None:
        "Why the call may not run, or `None` if it may."
        with run.prompt_lock:
            if question.always in self.grants(run):
                return None
            if self.ask is None:
                return f"{question.reason} That needs approval, and there is no terminal to ask at."
            if run.cancelled:  # while we waited for the lock
                return "The run was stopped."
            if not isinstance(answer := self.ask(question), Answer):
                raise TypeError(f"ask must return an Answer, such as Answer(True), not {answer!r}.")
            if answer.allow is not True:  # not even the string "no", which Python counts as true
                return "The user said no" + (f": {answer.reason!r}." if answer.reason else ".")
            if answer.always and question.always:
                self.grants(run).add(question.always)
            return None


class Policy:
    "What may run without asking, and whom to ask about the rest."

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
        self.workspace, self.mode, self.consent = workspace, mode, Consent(ask)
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
        self.consent.granted.clear()


class Gate(Policy, Plugin):
    "Runs, asks about or refuses each call."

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
            return refusal(f"{risk.reason} The approval mode {mode!r} does not allow that.")
        try:
            preview = preview_of(call, tool, self.workspace, risk)
        except ToolError as error:  # the edit would fail, so there is nothing to ask about
            return ToolResult(str(error), is_error=True)
        question = Question(call, visible(risk.reason), preview, risk.always)
        proceed = as_previewed(
            proceed, preview, lambda: preview_of(call, tool, self.workspace, risk)
        )
        return self.settle(run, question, action, proceed)

    def settle(self, run: Run, question: Question, action: str, proceed: Proceed) -> ToolResult:
        objection = self.consent.objection(run, question)
        return refusal(objection) if objection else proceed(question.call)


class Approvals(Gate):
    "A plugin that runs, sandboxes, asks about or refuses each tool call, as its `mode` says."

    def settle(self, run: Run, question: Question, action: str, proceed: Proceed) -> ToolResult:
        if action == "ask" or question.always in self.consent.grants(run):
            return super().settle(run, question, action, proceed)
        if problem := why_no_sandbox(self.workspace):
            reason = f"The command cannot run in a sandbox, because {problem}."
            return super().settle(run, replace(question, reason=reason), action, proceed)
        result = run_sandboxed(question.call, proceed, self.workspace, self.protected)
        if action == "sandbox" or not result.is_error:
            return result
        reason = f"It failed in the sandbox:\n{last_lines(result)}\nIt can be run again outside."
        if objection := self.consent.objection(run, replace(question, reason=reason)):
            note = "There is no terminal to ask at." if self.consent.ask is None else objection
            return ToolResult(f"{result.content}\n[Not retried outside it. {note}]", is_error=True)
        return proceed(question.call)
