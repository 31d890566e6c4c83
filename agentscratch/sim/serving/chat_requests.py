"""Check a request in OpenAI's format, and reword it for the scripts.

Scripts and policies read Messages requests. A chat request is first held to its own rules, and then
reworded, so that one script serves both routes.

The shapes are strict about fields, which catches a `cache_control` or an `is_error` that has leaked
from the other format.
"""

import json
import re
from collections.abc import Set
from contextlib import suppress
from typing import Any

from agentscratch.sim.rules.shapes import Shape, check_fields, shape
from agentscratch.sim.serving.endpoint import ApiError
from agentscratch.sim.turns import Json, blocks_of, objects, text_of

_REQUEST = shape(
    "model!:str messages!:list tools:list tool_choice parallel_tool_calls:bool stream:bool "
    "stream_options:dict max_tokens:int max_completion_tokens:int temperature:number "
    "top_p:number stop:content n:int seed:int user:str response_format:dict reasoning_effort:str "
    "frequency_penalty:number presence_penalty:number logit_bias:dict logprobs:bool "
    "top_logprobs:int metadata:dict store:bool service_tier:str prompt_cache_key:str verbosity:str"
)
_SPEECH = shape("role content!:content name:str")
_MESSAGES = {
    "system": _SPEECH,
    "developer": _SPEECH,
    "user": _SPEECH,
    "assistant": shape(
        "role content:content tool_calls:list name:str refusal:str annotations audio "
        "function_call reasoning_content:str reasoning:str reasoning_details:list"
    ),
    "tool": shape("role content!:content tool_call_id!:str name:str"),
}
_PARTS = {
    "text": shape("type text!:str"),
    "image_url": shape("type image_url!:dict"),
    "file": shape("type file!:dict"),
}
_CALL = shape("id!:str type!:str function!:dict index:int extra_content:dict")
_CALLED = shape("name!:str arguments!:str")
_TOOL = shape("type!:str function!:dict")
_FUNCTION = shape("name!:str description:str parameters:dict strict:bool")


def _require(holds: object, complaint: str) -> None:
    if not holds:
        raise ApiError(400, complaint)


def _require_shape(value: object, expected: Shape, path: str) -> None:
    for problem in check_fields(value, expected, path):
        raise ApiError(400, problem.message)


def _check_message(message: Json, path: str, quirks: Set[str]) -> None:
    role, content = str(message.get("role")), message.get("content")
    _require(role in _MESSAGES, f"{path}.role: It must be one of {', '.join(_MESSAGES)}.")
    _require_shape(message, _MESSAGES[role], path)
    for index, part in enumerate(objects(content)):
        kind, place = str(part.get("type")), f"{path}.content.{index}"
        _require(kind in _PARTS, f"{place}.type: It must be one of {', '.join(_PARTS)}.")
        _require(kind == "text" or role == "user", f"{place}: Only a user message may hold {kind}.")
        _require(kind == "text" or "text_only" not in quirks, f"{place}: {kind} is not supported.")
        _require_shape(part, _PARTS[kind], place)
    calls = message.get("tool_calls")
    _require(calls != [], f"{path}.tool_calls: An empty list is not allowed. Leave the field out.")
    _require(content is not None or calls, f"{path}: It needs content or tool_calls.")
    if "no_null_content" in quirks:
        _require(content is not None, "invalid message content type: <nil>")
    if calls and "wants_reasoning" in quirks:
        _require(
            message.get("reasoning_content"), f"{path}: reasoning_content must be passed back."
        )
    for index, call in enumerate(calls or []):
        _require_shape(call, _CALL, f"{path}.tool_calls.{index}")
        _require_shape(call["function"], _CALLED, f"{path}.tool_calls.{index}.function")


def _check_pairs(messages: list[Json]) -> None:
    "Each call needs one `tool` message, and nothing else may come until all have been given."
    waiting: list[str] = []
    for index, message in enumerate([*messages, {"role": "end"}]):
        if message["role"] == "tool":
            _require(
                message["tool_call_id"] in waiting,
                f"messages.{index}: A message with role 'tool' must be a response to a preceding "
                f"message with 'tool_calls'. Nothing is waiting for {message['tool_call_id']}.",
            )
            waiting.remove(message["tool_call_id"])
            continue
        _require(
            not waiting,
            "An assistant message with 'tool_calls' must be followed by tool messages responding "
            f"to each 'tool_call_id'. These have none: {', '.join(waiting)}",
        )
        waiting = [call["id"] for call in message.get("tool_calls") or []]
        _require(len(set(waiting)) == len(waiting), f"messages.{index}: Two calls share an id.")


def validate(request: Any, quirks: Set[str]) -> Json:
    "The request, if its form and its history are sound."
    _require(isinstance(request, dict), "The request body must be a JSON object.")
    _require_shape(request, _REQUEST, "")
    _require(request["messages"], "messages: At least one message is required.")
    _require(
        request.get("tools") != [], "tools: An empty list is not allowed. Leave the field out."
    )
    _require(0 <= (request.get("temperature") or 0) <= 2, "temperature: It must be from 0 to 2.")
    _require(request.get("n") in (None, 1), "n: The simulator gives one choice.")
    for name in ("max_tokens", "max_completion_tokens"):
        _require(request.get(name) is None or request[name] > 0, f"{name}: It must be at least 1.")
    if not request.get("stream"):
        _require(not request.get("stream_options"), "stream_options: Only allowed with stream.")
    if "no_max_tokens" in quirks:
        _require(
            "max_tokens" not in request, "max_tokens is not supported. Use max_completion_tokens."
        )
    for index, tool in enumerate(request.get("tools") or []):
        _require_shape(tool, _TOOL, f"tools.{index}")
        _require_shape(tool["function"], _FUNCTION, f"tools.{index}.function")
        named = re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["function"]["name"])
        _require(named, f"tools.{index}.function.name: It must be 1 to 64 letters, digits, _ or -.")
    for index, message in enumerate(objects(request["messages"])):
        _check_message(message, f"messages.{index}", quirks)
    _check_pairs(request["messages"])
    return dict(request)


def _id(chat_id: str) -> str:
    return re.sub(r"^call_(?=\d+$)", "toolu_", chat_id)


def _tool_use(call: Json) -> Json:
    name, arguments = call["function"]["name"], None
    with suppress(ValueError):
        arguments = json.loads(call["function"]["arguments"])
    arguments = arguments if isinstance(arguments, dict) else {}
    return {"type": "tool_use", "id": _id(call["id"]), "name": name, "input": arguments}


def _message(message: Json) -> Json:
    if message["role"] == "tool":
        text = text_of(message["content"])
        result = {"type": "tool_result", "tool_use_id": _id(message["tool_call_id"])}
        told = {"content": text.removeprefix("Error: "), "is_error": text.startswith("Error: ")}
        return {"role": "user", "content": [result | told]}
    parts = blocks_of(message.get("content"))
    blocks = [part if part["type"] == "text" else part | {"type": "image"} for part in parts]
    blocks += map(_tool_use, message.get("tool_calls") or [])
    return {"role": message["role"], "content": blocks}


def reworded(chat: Json, window: int) -> Json:
    """A valid chat request as a Messages request.

    This format has no flag for a failed call, so a result that starts with "Error: " counts as one.
    Its servers cache without being asked, hence the `cache_control`.
    """
    spoken = [m for m in chat["messages"] if m["role"] not in ("system", "developer")]
    system = [
        text_of(m["content"]) for m in chat["messages"] if m["role"] in ("system", "developer")
    ]
    _require(spoken, "messages: The simulator needs a message that is not a system prompt.")
    functions = [tool["function"] for tool in chat.get("tools") or []]
    stop = chat.get("stop") or []
    return {
        "model": chat["model"],
        "max_tokens": chat.get("max_completion_tokens") or chat.get("max_tokens") or window,
        "system": "\n".join(system),
        "messages": [_message(message) for message in spoken],
        "tools": [
            {
                "name": f["name"],
                "description": f.get("description"),
                "input_schema": f.get("parameters"),
            }
            for f in functions
        ],
        "tool_choice": {
            "type": "none" if chat.get("tool_choice") == "none" else "auto",
            "disable_parallel_tool_use": chat.get("parallel_tool_calls") is False,
        },
        "stop_sequences": [stop] if isinstance(stop, str) else [str(each) for each in stop],
        "cache_control": {"type": "ephemeral"},
    }
