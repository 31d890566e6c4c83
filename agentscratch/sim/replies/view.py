"""The request, read as a task in progress.

Like the API, the simulator remembers no conversations. Whatever decides a reply has to work out
from the request alone what was asked and how far things have got. That is why a cell can be rerun,
and why two hundred clients can share a server.
"""

from dataclasses import dataclass, field
from typing import Any

from agentscratch.sim.turns import Json, blocks_of, is_paused, objects, setting, text_of


@dataclass(frozen=True)
class Result:
    "A tool's result, with the name and input of the call that it answers."

    name: str
    input: dict[str, Any]
    text: str
    is_error: bool


@dataclass(frozen=True)
class View:
    """A request as a policy sees it.

    `step` counts the replies since `prompt`, the latest text from the user. `results` answer the
    latest reply's calls, and `done` holds every result since the prompt.
    """

    request: Json = field(repr=False)
    prompt: str
    step: int
    results: tuple[Result, ...]
    done: tuple[Result, ...] = field(repr=False)
    tools: tuple[str, ...]

    def _offered(self, tool: str) -> Json:
        return next(each for each in objects(self.request["tools"]) if each.get("name") == tool)

    def description(self, tool: str) -> str:
        "What an offered tool says of itself."
        return str(self._offered(tool).get("description") or "")

    def schema(self, tool: str) -> Json:
        "The input schema of an offered tool. Anthropic's own tools have an empty one."
        schema = self._offered(tool).get("input_schema")
        return schema if isinstance(schema, dict) else {}

    def parameters(self, tool: str) -> dict[str, Any]:
        "The schema of each parameter of an offered tool, by name, with required ones first."
        schema = self.schema(tool)
        required = schema.get("required", [])
        return dict(
            sorted(schema.get("properties", {}).items(), key=lambda p: p[0] not in required)
        )

    def result_of(self, tool: str, arguments: dict[str, Any]) -> Result | None:
        "The latest result of exactly this call since the prompt, if it has been made."
        matches = (r for r in reversed(self.done) if r.name == tool and r.input == arguments)
        return next(matches, None)

    def said_by(self, role: str) -> list[str]:
        "The text of each message of one role, latest first."
        messages = reversed(self.request["messages"])
        return [text_of(each.get("content")) for each in messages if each["role"] == role]


def _results(messages: list[Json]) -> tuple[Result, ...]:
    "The results in `messages` whose calls are there too."
    calls, results = {}, []
    for message in messages:
        for block in objects(message.get("content")):
            if block["type"] == "tool_use":
                calls[block["id"]] = block
            elif block["type"] == "tool_result" and (asked := calls.get(block["tool_use_id"])):
                failed = bool(block.get("is_error")) or block.get("status") == "failed"
                text = text_of(block.get("content"))
                results.append(Result(asked["name"], asked["input"], text, failed))
    return tuple(results)


def _latest_reply(roles: list[str]) -> int:
    "Where the last run of assistant messages starts."
    starts = [
        i for i, role in enumerate(roles) if role == "assistant" and roles[i - 1 : i] != [role]
    ]
    return starts[-1] if starts else len(roles)


def view_of(request: Json) -> View:
    """Read a valid request.

    Any text from the user starts a new prompt, even when it shares a message with tool results.
    That is how a follow-up looks after a run that was stopped.
    """
    messages = request["messages"]
    roles = [message["role"] for message in messages]
    prompt, start = "", 0
    for index in reversed(range(len(messages))):
        if roles[index] == "user" and (text := text_of(messages[index]["content"])).strip():
            prompt, start = text, index
            break
    prefilled = roles[-1] == "assistant" and not is_paused(blocks_of(messages[-1]["content"]))
    offered = [] if setting(request, "tool_choice") == "none" else objects(request.get("tools"))
    return View(
        request=request,
        prompt=prompt,
        step=roles[start:].count("assistant") - prefilled,
        results=_results(messages[_latest_reply(roles) :]),
        done=_results(messages[start:]),
        tools=tuple(tool["name"] for tool in offered if isinstance(tool.get("name"), str)),
    )
