"""Responses in OpenAI's formats, for the `canned` fixture."""

import json

from agentscratch.sim.serving.transport import Response


def events(*chunks):
    lines = [f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks]
    return Response(200, lines, {"content-type": "text/event-stream"})


def stream(*deltas, finish="stop", usage=None, **fields):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    chunks += [{"choices": [{"delta": {}, "finish_reason": finish}]}, {"usage": usage}]
    return events(*(chunk | fields for chunk in chunks))


def whole(status, body):
    return Response(status, [json.dumps(body).encode()], {"content-type": "application/json"})


def error(message, status=400, **fields):
    return whole(status, {"error": {"message": message, **fields}})


def fragment(arguments, name="multiply", **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


def bodies(seen):
    return [json.loads(request.body) for request in seen]


USE_RESPONSES = error(
    "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)
