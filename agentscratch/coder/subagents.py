"""An agent as a tool: a fresh context for a side task, under its parent's rules.

The child takes its client, tools and plugins from the parent's run, so it can never do what its
parent could not. The one tool that it may have of its own only reads the workspace's changes.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from agentscratch._runtime.checks import check_limits, check_numbers
from agentscratch._runtime.failures import ToolError
from agentscratch._wire.errors import ProviderError
from agentscratch.agent import Agent, Plugin, Run, current_run
from agentscratch.coder import repository
from agentscratch.coder.workspace import Workspace
from agentscratch.stops import Result, Stop
from agentscratch.tools import Tool, Toolbox, ToolCall, ToolResult


def check_definition(fields: dict[str, Any]) -> None:
    """The likeliest slip is `tools="grep"`, which would read as four tools of one letter each."""
    name, tools = fields["name"], fields["tools"]
    if not (isinstance(name, str) and re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name)):
        raise ValueError(
            f"A sub-agent's name is 1 to 64 letters, digits, '_' or '-', not {name!r}."
        )
    for key in ("description", "prompt"):
        if not (isinstance(fields[key], str) and fields[key].strip()):
            raise ValueError(f"{name}: {key} must be some text, not {fields[key]!r}.")
    if not (isinstance(tools, list | tuple) and all(isinstance(each, str) for each in tools)):
        raise TypeError(f'{name}: tools must be a list of names, like ["grep"], not {tools!r:.80}.')
    check_limits(whole=True, zero=False, **{f"{name}: max_steps": fields["max_steps"]})
    check_limits(whole=False, zero=False, **{f"{name}: max_seconds": fields["max_seconds"]})


# A misspelt tool would leave a sub-agent quietly unable to do its job. Its own name is allowed, for
# one that hands on part of its task.
def check_known(name: str, wanted: Iterable[str], tools: Toolbox) -> None:
    if unknown := [each for each in wanted if each != name and not tools.get(each)]:
        names = ", ".join(each.name for each in tools) or "none"
        raise ValueError(f"{name}: there is no tool {unknown[0]!r}. The tools are: {names}.")


@dataclass(frozen=True)
class SubAgent:
    "A kind of helper that an agent can hand a task to."

    name: str
    description: str
    prompt: str
    tools: Sequence[str]  # the names of the parent's tools that it may use
    _: KW_ONLY
    max_steps: int | None = 20
    max_seconds: float | None = 600

    def __post_init__(self) -> None:
        check_definition(vars(self))
        unique = tuple(dict.fromkeys(self.tools))
        object.__setattr__(self, "tools", unique)  # `self.tools = unique`, for a frozen class


class AllowList(Plugin):
    "Refuses a call to any tool but these, since another plugin may add a tool or change a call."

    def __init__(self, tools: list[Tool[..., Any]]) -> None:
        self.names = [each.name for each in tools]

    def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], ToolResult]
    ) -> ToolResult:
        if call.name in self.names:
            return proceed(call)
        names = ", ".join(self.names) or "none"
        return ToolResult(f"You may not use {call.name!r}. Your tools are: {names}.", is_error=True)


ON_YOUR_OWN = (
    "Another agent gave you this task, and you cannot ask it questions. It will see only your "
    "last message, so put everything there. You have {steps} model calls, the answer included."
)


def diff_tool(workspace: Workspace) -> Tool[..., str]:
    def show_diff(path: str = ".") -> str:
        """Show what has changed since the last commit, new files included. Start with this.

        Args:
            path: Only this file or folder.
        """
        try:
            return repository.diff(workspace, path) or "There are no uncommitted changes."
        except ValueError as error:
            raise ToolError(str(error)) from None

    return Tool(show_diff, read_only=True)


def child_of(run: Run, definition: SubAgent, own: Sequence[Tool[..., Any]] = ()) -> Agent:
    "A new agent with the parent's client and plugins, and those of its tools that are allowed."
    parent, steps = run.agent, definition.max_steps
    tools = [each for each in parent.tools if each.name in definition.tools]
    tools += [each for each in own if not Toolbox(tools).get(each.name)]
    guard = AllowList(tools)
    return Agent(
        parent.client,
        system=f"{definition.prompt}\n\n{ON_YOUR_OWN.format(steps=steps or 'any number of')}",
        tools=tools,
        # First, so that nobody is asked about a forbidden call. Last, to see it as it will be run.
        plugins=[guard, *parent.plugins, guard],
        limits=replace(run.limits, max_steps=steps, max_seconds=definition.max_seconds),
    )


def report_of(name: str, result: Result, mask_errors: bool = False) -> ToolResult:
    "What the parent is told. Words from a run that was cut short must not pass for a finding."
    heading = f"[{name} stopped: {result.stop}. Model calls: {result.steps}.]"
    if result.stop == Stop.DONE:
        return ToolResult(f"{heading}\n{result.text}")
    detail = "An internal error." if mask_errors and result.stop == Stop.ERROR else result.detail
    last = f"\nIts last words, which are not an answer:\n{result.text}" if result.text else ""
    return ToolResult(f"{heading}\n{detail} What it has done is not undone.{last}", is_error=True)


def run_child(
    definition: SubAgent, task: str, max_depth: int, read_only: bool, own: Sequence[Tool[..., Any]]
) -> ToolResult:
    if (run := current_run()) is None:
        raise RuntimeError(f"{definition.name} works only when an Agent calls it as a tool.")
    if len(run.family) > max_depth:
        raise ToolError(f"Sub-agents may be nested only {max_depth} deep. Do this task yourself.")
    if not task.strip():
        raise ToolError("The task is empty. Say what you want done.")
    child = child_of(run, definition, own)
    if missing := [name for name in definition.tools if not child.tools.get(name)]:
        run.agent.notify(f"{definition.name} is running without {', '.join(missing)}.")
    if read_only and not all(each.read_only for each in child.tools):
        raise ToolError(f"Not run: {definition.name} is read-only, but some of its tools are not.")
    with suppress(ProviderError):  # it is in `last_result`
        child.run(task)
    assert child.last_result is not None
    return report_of(definition.name, child.last_result, run.mask_errors)


def subagent_tool(
    definition: SubAgent,
    *,
    tools: Iterable[Callable[..., Any]] | None = None,
    max_depth: int = 2,
    diff_of: Workspace | None = None,
) -> Tool[[str], ToolResult]:
    """A tool that runs `definition`. Given the parent's `tools`, it can tell if it is read-only.

    With `diff_of`, the sub-agent can see that workspace's uncommitted changes.
    """
    own = [diff_tool(diff_of)] if diff_of else []
    check_numbers(max_depth=max_depth, whole=True)
    read_only = False
    if tools is not None:
        check_known(definition.name, definition.tools, toolbox := Toolbox(tools))
        read_only = all(each.read_only for each in toolbox if each.name in definition.tools)

    def hand_over(task: str) -> ToolResult:
        """Run the sub-agent.

        Args:
            task: What to do and what to report. It cannot see this conversation, so be complete.
        """
        return run_child(definition, task, max_depth, read_only, own)

    name, description = definition.name, definition.description
    description += " It sees the uncommitted diff." if own else ""
    return Tool(hand_over, name=name, description=description, read_only=read_only)


INVESTIGATOR = SubAgent(
    "codebase_investigator",
    "Answers a question about the code by searching and reading it. Use it when the answer needs "
    "many files, not for one known file. It changes nothing, and several can run at once.",
    "You investigate a codebase. Search first, then read only what matters, and follow each lead "
    "to its definition. Give the answer first, then the evidence as path:line. Keep what you saw "
    "apart from what you infer, and say what you looked for and did not find. Be brief.",
    tools=("read_file", "list_dir", "glob", "grep"),
    max_steps=30,
)
REVIEWER = SubAgent(
    "code_reviewer",
    "Reviews code with fresh eyes. Tell it what the change is for, and which files. It runs "
    "and changes nothing, and several can run at once.",
    "You review code. Read the code in question, its callers and its tests. Look for wrong "
    "behaviour, lost data, security holes and missing tests before matters of style. List the "
    "findings, worst first, each with path:line, an input that shows it, and a fix. Report only "
    "what you confirmed by reading. If you find nothing, say so.",
    tools=("read_file", "list_dir", "glob", "grep"),
)
