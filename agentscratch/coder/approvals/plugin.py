"""Decide, in code, what the agent may do without asking."""

import os
import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from agentscratch import Plugin, Run, ToolCall, ToolError, ToolResult
from agentscratch._runtime.text import printable
from agentscratch.coder.approvals._consent import Answer, Consent, Question
from agentscratch.coder.approvals._rules import Rule, SavedRules
from agentscratch.coder.approvals._safe import installed_program
from agentscratch.coder.approvals.bash import all_commands
from agentscratch.coder.approvals.launch import (
    Proceed,
    as_previewed,
    last_lines,
    launched,
    run_safely,
    run_sandboxed,
)
from agentscratch.coder.approvals.risks import NO_SANDBOX, Risk, is_set, preview_of, risk_of
from agentscratch.coder.shell import LAUNCHER
from agentscratch.coder.shell.sandbox import why_no_sandbox, writable_folders
from agentscratch.coder.workspace import Workspace

# What each mode does with each kind of call. Reads and safe commands run in every mode.
KINDS = ("edit", "command", "sensitive", "destructive")
TABLE = {
    "on-request": ("ask", "ask", "ask", "warn"),
    "auto-edit": ("run", "ask", "ask", "warn"),
    "auto": ("run", "sandbox", "ask", "warn"),
    "on-failure": ("run", "sandbox, then ask", "ask", "warn"),
    "never": ("refuse", "refuse", "refuse", "refuse"),
    "yolo": ("run", "run", "run", "run"),
    "plan": ("propose", "propose", "propose", "propose"),
}
ALL_MODES = tuple(TABLE)
MODES = ALL_MODES[:-1]  # the modes to work in. A released lesson asserts that there are these six.
EVERY_EDIT = "every edit in the workspace, except to secrets, .git and settings"
PLANNING = (
    "Not run. This is plan mode, in which you can only read. Find out what you need, and then "
    "answer with the plan that you propose. The work starts once the user approves it."
)


def _refusal(why: str, rules: Iterable[Rule] = ()) -> ToolResult:
    advice = "Do not try to get the same effect another way. Do without it, or tell the user."
    if allowed := ", ".join(f"`{rule.text}`" for rule in rules):
        advice += (
            f" The exception is what the user allows: {allowed}, if written with no substitution, "
            "variable or redirection to a file."
        )
    return ToolResult(f"Not run. {why} {advice}", is_error=True)


# A safe command's `PATH` leaves out the workspace, and so its virtual environment. Asked for a
# version, it must still give that of the program that other commands run, so bash is handed a
# function of that name.
def _with_real_versions(proceed: Proceed, workspace: Workspace) -> Proceed:
    def pinned(call: ToolCall) -> ToolResult:
        functions = [
            f'BASH_FUNC_{name}%%=() {{ {shlex.quote(str(real))} "$@"; }}'
            for name, *rest in all_commands(call.input["command"])
            if rest in (["--version"], ["-V"]) and (real := installed_program(name, workspace))
        ]
        words = ("/usr/bin/env", *functions) if functions else ()
        return launched((*LAUNCHER.get(), *words), call, proceed)

    return pinned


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
        allowed_commands: Iterable[str] = (),  # rules, such as "python -m pytest *"
        writable: Iterable[str | os.PathLike[str]] = (),  # more folders that commands may change
        saved_rules: SavedRules | None = None,
        ask_destructive: bool = False,  # `ask` heeds `Question.destructive`
    ) -> None:
        lists = (protected, trusted, allowed_commands, writable)
        if any(isinstance(each, str | os.PathLike) for each in lists):
            raise TypeError(
                "protected, trusted, allowed_commands and writable must be lists, such as "
                'trusted=["todos"].'
            )
        self.workspace, self.mode = workspace, mode
        self.protected = [Path(path).expanduser() for path in protected]
        self.trusted = set(trusted)
        self.writable = list(map(Path, writable))
        try:
            writable_folders(workspace, self.writable)
        except (OSError, RuntimeError) as error:  # the second is for a `~name` that is nobody's
            raise ValueError(f"writable: {error}") from None
        self._consent = Consent(ask, allowed_commands, saved_rules)
        self._warns = ask_destructive and ask is not None

    @property
    def mode(self) -> str:
        return self._mode

    @mode.setter
    def mode(self, mode: str) -> None:
        if mode not in ALL_MODES:
            known = ", ".join(ALL_MODES)
            raise ValueError(f"There is no approval mode {mode!r}. Use one of: {known}.")
        self._mode = mode

    def forget(self) -> None:
        "Drop every 'always' answer that has not been saved."
        self._consent.forget()

    def rules(self) -> list[tuple[str, str]]:
        "Each rule in force, and its source: `settings`, `saved` or `this conversation`."
        return [(rule.text, source) for rule, source in self._consent.rules()]

    def remove_rule(self, rule: str) -> None:
        "Withdraw a rule that was saved, or given in a conversation."
        self._consent.remove(Rule.parse(rule))

    def around_tool(self, run: Run, call: ToolCall, proceed: Proceed) -> ToolResult:
        mode, tool = self.mode, run.agent.tools.get(call.name)
        if mode == "yolo" or call.name in self.trusted:
            return proceed(call)
        if tool is None:
            return run.agent.tools.run(call)  # "There is no such tool"
        try:
            writable = writable_folders(self.workspace, self.writable)
            risk = risk_of(call, tool, self.workspace, self.protected, writable)
        except (ValueError, OSError, ToolError) as error:
            return ToolResult(f"Not run. Correct the call: {error}", is_error=True)
        if risk.kind == "safe":
            return run_safely(call, _with_real_versions(proceed, self.workspace), self.workspace)
        action = "run" if risk.kind == "read" else TABLE[mode][KINDS.index(risk.kind)]
        if action == "run":
            return proceed(call)
        if action == "propose":
            return ToolResult(PLANNING, is_error=True)
        if action == "refuse" or (action == "warn" and not self._warns):
            return _refusal(f"{risk.reason} The approval mode {mode!r} does not allow that.")
        try:
            preview = preview_of(call, tool, self.workspace, risk)
        except ToolError as error:  # the edit would fail, so there is nothing to ask about
            return ToolResult(str(error), is_error=True)
        question = Question(
            call,
            printable(risk.reason + f" {NO_SANDBOX}" * (action == "warn"), keep="\n\t"),
            preview,
            risk.always,
            destructive=action == "warn",
            wider=EVERY_EDIT if risk.kind == "edit" else None,
        )
        proceed = as_previewed(
            proceed, preview, lambda: preview_of(call, tool, self.workspace, risk)
        )
        if not action.startswith("sandbox") or self._consent.granted(run, question):
            return self._ask_first(run, question, risk, proceed)
        if is_set(call, "outside_sandbox"):
            reason = "The model asks to run this outside the sandbox."
            return self._ask_first(run, replace(question, reason=reason), risk, proceed)
        # A rule answers a question, and `auto` has none to ask, so there the sandbox stays. In
        # `on-failure` it would answer the retry, and so run every failing command twice.
        if action != "sandbox" and self._consent.covered(run, risk.parts):
            return proceed(call)
        return self._try_in_sandbox(run, question, risk, proceed, then_ask=action != "sandbox")

    def _ask_first(self, run: Run, question: Question, risk: Risk, proceed: Proceed) -> ToolResult:
        objection = self._consent.objection(run, question, risk.parts)
        if not objection:
            return proceed(question.call)
        # With nobody to ask, a model that wrote `git commit -m "$(cat ...)"` would just give up.
        unattended = self._consent.ask is None and question.call.name == "shell"
        return _refusal(objection, self._consent.in_force(run) if unattended else ())

    def _try_in_sandbox(
        self, run: Run, question: Question, risk: Risk, proceed: Proceed, *, then_ask: bool
    ) -> ToolResult:
        "With `then_ask`, offer to run a command that fails there again outside."
        if problem := why_no_sandbox(self.workspace):
            reason = f"The command cannot run in a sandbox, because {problem}."
            return self._ask_first(run, replace(question, reason=reason), risk, proceed)
        result = run_sandboxed(
            question.call, proceed, self.workspace, self.protected, self.writable
        )
        if not (then_ask and result.is_error):
            return result
        reason = f"It failed in the sandbox:\n{last_lines(result)}\nIt can be run again outside."
        if objection := self._consent.objection(run, replace(question, reason=reason), risk.parts):
            note = "There is no terminal to ask at." if self._consent.ask is None else objection
            return ToolResult(f"{result.content}\n[Not retried outside it. {note}]", is_error=True)
        return proceed(question.call)
