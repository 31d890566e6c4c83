"""Pause a run before a tool call, and resume it in any process once a person has decided.

The history alone says what is pending, so there is no second record to keep in step with it: a call
that has not run has a placeholder for its result. Only the last step counts. Once the conversation
has moved on, older calls never run.
"""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

from agentscratch import events
from agentscratch._wire.blocks import blocks_of
from agentscratch.agent import Plugin, Run, call_tool
from agentscratch.client import Message
from agentscratch.loop import UNKNOWN
from agentscratch.stops import Stop
from agentscratch.tools import ToolCall, ToolResult, calls_in

# These sit in users' databases, so the tag in brackets has a version and never changes.
WAITING = "[paused/1 waiting] Not run: this call is waiting for a person's approval."
APPROVED = "[paused/1 approved] Not run yet: this call has been approved."
QUEUED = "[paused/1 queued] Not run: an earlier call is waiting for approval."


def state_of(content: object) -> str | None:
    "Which of the three placeholders a result's content is, if any."
    tag = str(content).partition("]")[0] + "]"
    return next((state for state in (WAITING, APPROVED, QUEUED) if state.startswith(tag)), None)


def unfinished(history: list[Message]) -> Iterator[tuple[ToolCall, str]]:
    "Each call of the last step that has yet to run, with its state."
    results = blocks_of(history[-1], "tool_result") if len(history) > 1 else []
    states = {result["tool_use_id"]: state_of(result.get("content")) for result in results}
    for call in calls_in(history[-2]["content"]) if results else []:
        if state := states.get(call.id):
            yield call, state


def pending(history: list[Message]) -> list[dict[str, Any]]:
    "The calls that need a decision, ready for `json.dumps`: each has an id, a name and an input."
    return [asdict(call) for call, state in unfinished(history) if state == WAITING]


def with_result(history: list[Message], call_id: str, result: ToolResult) -> list[Message]:
    "A copy of `history` in which one call of the last step has another result."
    old = history[-1]["content"]
    new = [result.block(call_id) if block.get("tool_use_id") == call_id else block for block in old]
    return [*history[:-1], {"role": "user", "content": new}]


DROPPED = ToolResult("Not run: the plan changed while this call was waiting.", is_error=True)


def decide(
    history: list[Message], call_id: str, *, approve: bool, reason: str = ""
) -> list[Message]:
    "A copy of `history` with one pending call approved or denied."
    if not isinstance(approve, bool):  # the string "false" would count as a yes
        raise TypeError(f"approve must be True or False, not {approve!r}.")
    if call_id not in [call["id"] for call in pending(history)]:
        raise ValueError(f"The call {call_id!r} is not waiting for a decision.")
    if approve:
        return with_result(history, call_id, ToolResult(APPROVED, is_error=True))
    states = {call.id: state for call, state in unfinished(history)}
    # The model planned the queued calls on the strength of a yes.
    for later in list(states)[list(states).index(call_id) :]:
        if states[later] == QUEUED:
            history = with_result(history, later, DROPPED)
    denial = f"Not run: a person denied this call. {reason}".strip()
    return with_result(history, call_id, ToolResult(denial, is_error=True))


def undecided(history: list[Message]) -> list[Message]:
    "`history` with its approved calls waiting again: a yes does not survive a rewind."
    for call, state in list(unfinished(history)):
        if state == APPROVED:
            history = with_result(history, call.id, ToolResult(WAITING, is_error=True))
    return history


class Approved(ToolCall):
    "A call that a person has said yes to. It is a type, which a model cannot forge."


def settle(run: Run, call: ToolCall) -> None:
    "Run a call that was left over from an earlier run, and record its result."
    agent = run.agent
    # If the process died now, a saved history that still said "approved" would run the call twice.
    agent.rewrite(with_result(agent.history, call.id, UNKNOWN))
    agent.emit(events.ToolStarted(call))
    result = call_tool(run, call)
    agent.rewrite(with_result(agent.history, call.id, result))
    agent.emit(events.ToolFinished(call, result))


def is_paused(run: Run) -> bool:
    return run.stop == Stop.PAUSED


def disarmed(run: Run, result: ToolResult) -> ToolResult:
    """`result`, altered if it looks like a placeholder although no plugin has paused the run.

    Otherwise a tool that echoes its input could be made to approve itself, and run a second time.
    """
    forged = state_of(result.content) and not is_paused(run)
    return ToolResult(f"Result: {result.content}", result.is_error) if forged else result


class PauseBefore(Plugin):
    "Ends the run with `paused` at a call to one of the named tools, until someone has decided."

    def __init__(self, *names: str) -> None:
        self.names = names

    def before_run(self, run: Run) -> None:
        unknown = [name for name in self.names if not run.agent.tools.get(str(name))]
        if unknown and not run.parent:
            raise ValueError(f"PauseBefore was given {unknown[0]!r}, which is not a tool's name.")
        *earlier, prompt = run.agent.history
        for call, _ in list(unfinished(earlier)):  # a new prompt drops them all
            earlier = with_result(earlier, call.id, DROPPED)
            run.agent.rewrite([*earlier, prompt])

    def before_model(self, run: Run) -> None:
        for call, state in list(unfinished(run.agent.history)):
            if state == WAITING:
                run.end(Stop.PAUSED, f"A call to {call.name} is waiting for approval.")
            if run.stop or run.cancelled:
                break
            settle(run, Approved(**vars(call)) if state == APPROVED else call)

    def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], ToolResult]
    ) -> ToolResult:
        if call.name in self.names and not isinstance(call, Approved):
            if run.parent:  # it could not be resumed
                return ToolResult("Not run: a sub-agent cannot wait for approval.", is_error=True)
            run.end(Stop.PAUSED, f"A call to {call.name} is waiting for approval.")
            return ToolResult(WAITING, is_error=True)
        return ToolResult(QUEUED, is_error=True) if is_paused(run) else disarmed(run, proceed(call))
