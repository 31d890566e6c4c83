"""A finished message in OpenAI's format, with the habits of the servers that imitate it.

Many servers speak this format, and no two quite alike. A *quirk* is one server's habit. Unlike a
fault, it holds for every request until it is switched off.
"""

import json
from collections.abc import Iterator, Set

from agentscratch.sim.serving import endpoint
from agentscratch.sim.serving.endpoint import ApiError
from agentscratch.sim.serving.events import pieces
from agentscratch.sim.serving.faults import Fault
from agentscratch.sim.serving.transport import Response
from agentscratch.sim.tokens import to_json
from agentscratch.sim.turns import Json, setting

QUIRKS = (
    *("stop_with_calls", "index_zero", "repeated_ids", "no_arguments", "no_usage", "comments"),
    *("errors_as_200", "context_size_error", "no_cache_writes"),
    *("no_null_content", "no_max_tokens", "wants_reasoning", "text_only", "no_key"),
)


def _calls(message: Json, partial_json: str | None, fault: Fault, quirks: Set[str]) -> list[Json]:
    calls: list[Json] = []
    for block in message["content"]:
        if block["type"] != "tool_use":
            continue
        function = {"name": block["name"], "arguments": to_json(block["input"])}
        if block is message["content"][-1] and partial_json is not None:
            function["arguments"] = partial_json
        elif fault.kind == "broken_arguments" and not calls:
            function["arguments"] = function["arguments"][:-1]
        elif "no_arguments" in quirks and not block["input"]:
            del function["arguments"]
        call_id = str(block["id"]).replace("toolu_", "call_")
        if "repeated_ids" in quirks:
            call_id = f"{block['name']}:{len(calls)}"
        calls.append({"id": call_id, "type": "function", "function": function})
    return calls


_FINISH = {
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}


def _usage(usage: Json) -> Json:
    "Usage in this format, whose `prompt_tokens` counts the whole input, cached or not."
    prompt = sum(count for name, count in usage.items() if name.endswith("input_tokens"))
    return {
        "prompt_tokens": prompt,
        "completion_tokens": usage["output_tokens"],
        "total_tokens": prompt + usage["output_tokens"],
        "prompt_tokens_details": {"cached_tokens": usage["cache_read_input_tokens"]},
    }


def _choice(message: Json, calls: list[Json], quirks: Set[str]) -> Json:
    text, thought = (
        "".join(block[kind] for block in message["content"] if block["type"] == kind)
        for kind in ("text", "thinking")
    )
    said: Json = {"role": "assistant", "content": text or (None if calls else "")}
    said |= {"reasoning_content": thought} if thought else {}
    said |= {"tool_calls": calls} if calls else {}
    finish = _FINISH.get(message["stop_reason"], "stop")
    if finish == "tool_calls" and "stop_with_calls" in quirks:
        finish = "stop"
    return {"index": 0, "message": said, "finish_reason": finish}


def _deltas(said: Json, quirks: Set[str]) -> Iterator[Json]:
    yield {"role": "assistant", "content": ""}
    for field in ("reasoning_content", "content"):
        yield from ({field: piece} for piece in pieces(said.get(field) or ""))
    for index, call in enumerate(said.get("tool_calls", [])):
        if "index_zero" in quirks or "arguments" not in call["function"]:
            yield {"tool_calls": [{"index": 0 if "index_zero" in quirks else index, **call}]}
            continue
        opening = call | {"function": call["function"] | {"arguments": ""}}
        yield {"tool_calls": [{"index": index, **opening}]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _line(chunk: Json, quirks: Set[str]) -> bytes:
    comment = ": PROCESSING\n\n" if "comments" in quirks else ""
    return f"{comment}data: {json.dumps(chunk)}\n\n".encode()


def _status(error: ApiError) -> int:
    return 503 if error.status == 529 else error.status


def _error(error: ApiError) -> Json:
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    kind = "insufficient_quota" if error.status == 429 and error.wait is None else kind
    return {"error": {"message": error.message, "type": error.kind or kind, "code": _status(error)}}


def error_response(error: ApiError, request: object, quirks: Set[str]) -> Response:
    "The response that reports an error."
    body = _error(error)
    if "errors_as_200" in quirks and error.status != 401:
        return endpoint.json_response(body, request)
    if not error.kind and error.message.startswith("prompt is too long"):
        text = f"This model's maximum context length is exceeded: {error.message.split(': ')[1]}."
        body["error"] |= {"message": text, "code": "context_length_exceeded"}
    response = endpoint.json_response(body, request, _status(error))
    if error.wait is not None:
        response.headers["retry-after"] = f"{error.wait:g}"
    return response


def deliver(
    message: Json, partial_json: str | None, chat: Json, fault: Fault, quirks: Set[str]
) -> Response:
    "The response that carries `message` to whoever sent the request `chat`."
    choice = _choice(message, _calls(message, partial_json, fault, quirks), quirks)
    if fault.kind == "max_tokens":  # this format has only the count to tell it from a full window
        limit = chat.get("max_completion_tokens") or chat.get("max_tokens")
        message["usage"]["output_tokens"] = limit or message["usage"]["output_tokens"]
    usage = {} if "no_usage" in quirks else {"usage": _usage(message["usage"])}
    head = {"id": f"chatcmpl-{endpoint.serial(chat)}", "object": "chat.completion", "created": 0}
    head |= {"model": chat["model"]}
    if not chat.get("stream"):
        return endpoint.send_whole({**head, "choices": [choice], **usage}, chat, fault)
    deltas = list(_deltas(choice["message"], quirks))
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]})
    chunks: list[Json] = [{"choices": [each]} for each in choices]
    if usage and setting(chat, "stream_options", "include_usage"):
        chunks.append({"choices": [], **usage})
    lines = [_line({**head, "object": "chat.completion.chunk", **c}, quirks) for c in chunks]
    texts = [index for index, delta in enumerate(deltas) if delta.get("content")] or [0]
    middle, outage = texts[(len(texts) - 1) // 2] + 1, _error(ApiError(529, "Overloaded"))
    lines.append(b"data: [DONE]\n\n")
    return endpoint.send_stream(lines, middle, _line(outage, quirks), chat, fault)
