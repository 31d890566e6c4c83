"""What a run reports as it goes, to `Agent.stream` and to plugins.

Each event has a string `kind`, so a reader can tell them apart without importing anything. More
kinds may be added, and a reader should pass over those it does not know.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from agentscratch._wire.errors import ProviderError
    from agentscratch.client import Reply
    from agentscratch.stops import Result
    from agentscratch.tools import ToolCall, ToolResult

__all__ = [
    "Event",
    "ModelReplied",
    "Notice",
    "Reconfigured",
    "Retry",
    "Rewritten",
    "RunFinished",
    "RunStarted",
    "TextDelta",
    "ThinkingDelta",
    "ToolFinished",
    "ToolOutput",
    "ToolStarted",
]


@dataclass(frozen=True)
class TextDelta:
    "The next piece of the model's text."

    text: str
    kind: Literal["text_delta"] = "text_delta"


@dataclass(frozen=True)
class ThinkingDelta:
    "The next piece of the model's thinking, from a provider that shows it."

    text: str
    kind: Literal["thinking_delta"] = "thinking_delta"


@dataclass(frozen=True)
class Retry:
    "An attempt failed and another follows in `wait` seconds. The text of that attempt is void."

    error: "ProviderError"
    wait: float
    kind: Literal["retry"] = "retry"


@dataclass(frozen=True)
class ModelReplied:
    "A whole reply has arrived. None of its calls has started."

    reply: "Reply"
    kind: Literal["model_replied"] = "model_replied"


@dataclass(frozen=True)
class ToolStarted:
    "A call is about to be dealt with: passed to the plugins and the tool, or refused as a repeat."

    call: "ToolCall"
    kind: Literal["tool_started"] = "tool_started"


@dataclass(frozen=True)
class ToolOutput:
    "The next piece of a running call's output, for show. It may end in the middle of a line."

    call_id: str
    text: str
    kind: Literal["tool_output"] = "tool_output"


@dataclass(frozen=True)
class ToolFinished:
    "A call has its result, in the form that the model will read."

    call: "ToolCall"
    result: "ToolResult"
    kind: Literal["tool_finished"] = "tool_finished"


@dataclass(frozen=True)
class RunStarted:
    "The prompt is in the history. It is `None` when the run carries on from an earlier one."

    prompt: str | list[dict[str, Any]] | None
    kind: Literal["run_started"] = "run_started"


@dataclass(frozen=True)
class Rewritten:
    "The history was replaced."

    kind: Literal["rewritten"] = "rewritten"


@dataclass(frozen=True)
class Reconfigured:
    "The client, system prompt or tools changed, and the history lost its thinking."

    kind: Literal["reconfigured"] = "reconfigured"


@dataclass(frozen=True)
class Notice:
    "A plugin or a tool has something to tell the user. The model does not see it."

    text: str
    kind: Literal["notice"] = "notice"


@dataclass(frozen=True)
class RunFinished:
    "The run is over and the history is complete."

    result: "Result"
    kind: Literal["run_finished"] = "run_finished"


Event = (
    RunStarted
    | TextDelta
    | ThinkingDelta
    | Retry
    | ModelReplied
    | ToolStarted
    | ToolOutput
    | ToolFinished
    | Rewritten
    | Reconfigured
    | Notice
    | RunFinished
)
