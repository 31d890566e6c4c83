"""The loop that a tutorial would write, with nothing but the standard library."""

import inspect
import json
from collections.abc import Callable
from typing import Any
from urllib.request import Request, urlopen

from . import FEW_STEPS, KEY, MANY_STEPS, MAX_TOKENS, Json, Loop, Setup

TYPES = {int: "integer", str: "string", list[int]: "array"}


def schema_of(function: Callable[..., Any]) -> Json:
    "Stands in for a schema written by hand."
    parameters = inspect.signature(function).parameters.values()
    properties = {each.name: {"type": TYPES[each.annotation]} for each in parameters}
    required = [each.name for each in parameters if each.default is each.empty]
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": function.__name__, "description": function.__doc__, "input_schema": schema}


class Contestant(Loop):
    SETTINGS = {"cache": "cache_control=...", "few_steps": "range(20)"}

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.tools = {function.__name__: function for function in setup.tools}
        self.steps = range(FEW_STEPS if "few_steps" in setup.settings else MANY_STEPS)
        self.messages: list[Json] = []
        self.request: Json = {
            "model": setup.model,
            "max_tokens": MAX_TOKENS,
            "tools": [*map(schema_of, setup.tools)],
            "messages": self.messages,
        }
        if "cache" in setup.settings:
            self.request["cache_control"] = {"type": "ephemeral"}

    def result(self, call_id: str, name: str, arguments: Any) -> Json:
        block = {"type": "tool_result", "tool_use_id": call_id}
        try:
            return block | {"content": str(self.tools[name](**arguments))}
        except Exception as error:
            return block | {"content": repr(error), "is_error": True}

    def ask(self, prompt: str) -> str:
        url = f"{self.setup.url}/v1/messages"
        headers = {
            "x-api-key": KEY,
            "anthropic-version": "2023-06-01",
            "content-type": "application/json",
        }
        self.messages.append({"role": "user", "content": prompt})
        for _ in self.steps:
            with urlopen(Request(url, json.dumps(self.request).encode(), headers)) as response:
                reply = json.load(response)
            self.messages.append({"role": "assistant", "content": reply["content"]})
            if reply["stop_reason"] != "tool_use":
                break
            calls = [block for block in reply["content"] if block["type"] == "tool_use"]
            results = [self.result(call["id"], call["name"], call["input"]) for call in calls]
            self.messages.append({"role": "user", "content": results})
        return "".join(block["text"] for block in reply["content"] if block["type"] == "text")
