"""`--jsonl`: each event as a line of JSON, for a script to read as the run goes."""

from typing import Any

from agentscratch import Plugin, Run
from agentscratch.coder.hooks import text_of
from agentscratch.coder.terminal._outcome import Outcome
from agentscratch.events import Event


# The fields are named here one by one, so that a change to a class cannot change the format.
def fields_of(event: Event) -> dict[str, Any]:
    match event.kind:
        case "run_started":
            return {"prompt": text_of(event.prompt)}
        case "text_delta" | "thinking_delta" | "notice":
            return {"text": event.text}
        case "retry":
            return {"error": str(event.error), "wait": event.wait}
        case "model_replied":
            reply = event.reply
            return {
                "text": reply.text,
                "stop_reason": reply.stop_reason,
                "usage": vars(reply.usage),
            }
        case "tool_started":
            return {"id": event.call.id, "name": event.call.name, "input": event.call.input}
        case "tool_output":
            return {"id": event.call_id, "text": event.text}
        case "tool_finished":
            result = {"text": text_of(event.result.content), "is_error": event.result.is_error}
            return {"id": event.call.id, "name": event.call.name, **result}
        case "run_finished":
            return {name: getattr(event.result, name) for name in ("text", "stop", "detail")}
    return {}


class EventLines(Plugin):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome

    def on_event(self, run: Run | None, event: Event) -> None:
        parent = run.parent_call_id if run else None  # the call that started a sub-agent
        if not self.outcome.report(event.kind, parent=parent, **fields_of(event)) and run:
            run.cancel("Nobody is reading the output.")
