"""Speak OpenAI's Responses API, where its newer models can both reason and call tools.

A chat request becomes a Responses request, and the events of the reply become chat chunks, so that
calls, stop reasons and usage are read in one way for both.

Nothing is stored at OpenAI. The model's reasoning comes back encrypted, as items of the reply, and
is returned to it with the results of the calls that it led to.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from agentscratch._wire.errors import ProviderError
from agentscratch.providers._errors import chat_failure
from agentscratch.providers._parts import ITEMS
from agentscratch.providers._quirks import RESPONSES, limit_of

_Json = dict[str, Any]
_CHAT_ONLY = (
    *("messages", "max_tokens", "max_completion_tokens", "stream_options", RESPONSES),
    *("reasoning_effort", "response_format", "verbosity"),
)


def _flat(value: Any, name: str, **defaults: Any) -> Any:
    "Chat nests the fields of a tool or a format under its type's name, and Responses does not."
    if isinstance(value, dict) and name in value:
        return {"type": name, **defaults, **value[name]}
    return value


def _part(part: _Json) -> _Json:
    if part["type"] == "image_url":
        return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
    if part["type"] == "file":
        return {"type": "input_file", **part["file"]}
    return {"type": "input_text", "text": part["text"]}


def _said(item: _Json) -> str:
    return "".join(part.get("text") or "" for part in item["content"])


# An item with an id is refused unless the reasoning before it comes too, and reasoning is refused
# without the item after it. So a reply goes back as it came, or else with no reasoning and no ids.
# The history decides what was said, since a plugin may have changed it.
def _reply(message: _Json) -> list[_Json]:
    text, items = message["content"], message.get(ITEMS) or []
    calls = [
        {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls", [])
    ]
    kinds = [item["type"] for item in items]
    said = "".join(_said(item) for item in items if item["type"] == "message")
    if (
        kinds[-1:] not in ([], ["reasoning"])
        and kinds.count("function_call") == len(calls)
        and "".join(said.split()) == "".join(text.split())
        and all(item.get("encrypted_content") for item in items if item["type"] == "reasoning")
    ):
        return [item | calls.pop(0) if item["type"] == "function_call" else item for item in items]
    return [{"role": "assistant", "content": text}] * bool(text) + calls


def _items(message: _Json) -> list[_Json]:
    role, content = message["role"], message["content"]
    if role == "assistant":
        return _reply(message)
    content = content if isinstance(content, str) else [_part(part) for part in content]
    if role == "tool":
        call_id = message["tool_call_id"]
        return [{"type": "function_call_output", "call_id": call_id, "output": content}]
    return [{"role": role, "content": content}]


def to_responses(chat: _Json) -> _Json:
    "A chat request in this API's form. Fields that are in that form already pass through."
    body: _Json = {"store": False} | {k: v for k, v in chat.items() if k not in _CHAT_ONLY}
    body["input"] = [item for message in chat["messages"] for item in _items(message)]
    body["max_output_tokens"] = limit_of(chat)
    body["include"] = sorted({"reasoning.encrypted_content", *chat.get("include", ())})
    reasoning = {"effort": chat.get("reasoning_effort"), "summary": "auto"}
    text = {"format": _flat(chat.get("response_format"), "json_schema")}
    text["verbosity"] = chat.get("verbosity")
    for name, ours in (("reasoning", reasoning), ("text", text)):
        if fields := {k: v for k, v in (ours | body.pop(name, {})).items() if v is not None}:
            body[name] = fields
    if "tools" in chat:  # strict, the default here, would make every optional argument required
        body["tools"] = [_flat(tool, "function", strict=False) for tool in chat["tools"]]
    if "tool_choice" in chat:
        body["tool_choice"] = _flat(chat["tool_choice"], "function")
    return body


def _chunk(**delta: Any) -> _Json:
    return {"choices": [{"delta": delta}]}


def _piece(kind: str, text: str) -> _Json:
    if kind in ("summary_text", "reasoning_summary_text"):
        return _chunk(content=[{"type": "thinking", "thinking": text}])
    return _chunk(refusal=text) if kind == "refusal" else _chunk(content=text)


def _finished(item: _Json) -> _Json:
    "The chunk for a whole item, which keeps as much of the item as has to go back."
    if item["type"] == "function_call":
        function = {"name": item["name"], "arguments": item.get("arguments")}
        call = {"index": item.get("id"), "id": item.get("call_id"), "function": function}
        kept = {name: item[name] for name in ("type", "id", "namespace") if item.get(name)}
        return _chunk(tool_calls=[call], **{ITEMS: [kept]})
    if item["type"] == "message":
        item = item | {"content": [{"type": "output_text", "text": _said(item), "annotations": []}]}
    elif item["type"] == "reasoning":
        item = {name: item.get(name) for name in ("type", "id", "summary", "encrypted_content")}
    return _chunk(**{ITEMS: [item]})


def _ending(response: _Json) -> _Json:
    status, usage = response.get("status"), response.get("usage") or {}
    if status == "failed" or response.get("error"):
        raise chat_failure(response.get("error"))
    if status in ("queued", "in_progress", "cancelled"):
        raise ProviderError(f"The server sent no reply, only the status {status!r}.", status=200)
    reason = (response.get("incomplete_details") or {}).get("reason") or "incomplete"
    finish = {"max_output_tokens": "length"}.get(reason, reason)
    counts = {
        "prompt_tokens": usage.get("input_tokens"),
        "prompt_tokens_details": usage.get("input_tokens_details"),
        "completion_tokens": usage.get("output_tokens"),
    }
    choice = {"finish_reason": finish if status == "incomplete" else "stop"}
    return {"choices": [choice], "usage": usage | counts}


def _as_stream(response: _Json) -> Iterator[_Json]:
    "The events for a reply that a server sent whole."
    yield {"type": "response.created", "response": response}
    for item in response["output"]:
        parts = item.get("summary" if item["type"] == "reasoning" else "content") or []
        for index, part in enumerate(parts):
            place = {"item_id": item.get("id"), "summary_index": index * ("summary" in item)}
            text = part.get("text") or part.get("refusal") or ""
            yield {"type": f"response.{part['type']}.delta", "delta": text, **place}
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


_WRITTEN = ("output_text", "refusal", "summary_text", "reasoning_summary_text")


def from_responses(events: Iterable[_Json]) -> Iterator[_Json]:
    "A chat chunk for each event. Messages, and the parts of a summary, are kept a paragraph apart."
    places: dict[str, object] = {}
    for given in events:
        for event in _as_stream(given) if "output" in given else [given]:
            match str(event.get("type")).removeprefix("response.").split("."):
                case ["created"]:
                    yield {name: event["response"].get(name) for name in ("id", "model")}
                case [kind, "delta"] if kind in _WRITTEN:
                    place = event.get("item_id"), event.get("summary_index")
                    gap, places[kind] = "\n\n" * (places.get(kind, place) != place), place
                    yield _piece(kind, gap + event["delta"])
                case ["output_item", "done"]:
                    yield _finished(event["item"])
                case ["completed" | "incomplete" | "failed"]:
                    yield _ending(event["response"])
                case _ if event.get("type") == "error" or event.get("error"):
                    raise chat_failure(event)
                case _:
                    yield {}
