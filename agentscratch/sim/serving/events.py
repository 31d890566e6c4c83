"""A finished message, taken apart into server-sent events.

The reply is decided before the first byte goes out, so a stream is only another way to write it. It
keeps the habits of the real thing that trip up hand-written readers: a `ping`, spaces after the
JSON, and a first `partial_json` that is empty.
"""

import json
from collections.abc import Iterator

from agentscratch.sim.tokens import to_json
from agentscratch.sim.turns import Json


def pieces(text: str) -> list[str]:
    "A dozen characters a piece, but two pieces at least and a few hundred at most."
    size = max(min(12, len(text) // 2), len(text) // 200, 1)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _taken_apart(block: Json, partial_json: str | None) -> tuple[Json, list[Json]]:
    "A block as it starts, and the deltas that complete it."
    kind = block["type"]
    if kind == "text":
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
        return {**block, "text": ""}, deltas
    if kind == "thinking":
        deltas = [{"type": "thinking_delta", "thinking": p} for p in pieces(block["thinking"])]
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
        return {**block, "thinking": "", "signature": ""}, deltas
    if kind in ("tool_use", "server_tool_use"):
        if partial_json is None:
            partial_json = to_json(block["input"]) if block["input"] else ""
        deltas = [
            {"type": "input_json_delta", "partial_json": p} for p in ["", *pieces(partial_json)]
        ]
        return {**block, "input": {}}, deltas
    return block, []


def events_of(message: Json, partial_json: str | None = None) -> Iterator[Json]:
    "The events of a message. `partial_json` is the input of its last block, if that was cut."
    ending = {key: message[key] for key in ("stop_reason", "stop_sequence", "stop_details")}
    opening = {"content": [], "usage": {**message["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening | dict.fromkeys(ending)}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        is_last = index == len(message["content"]) - 1
        start, deltas = _taken_apart(block, partial_json if is_last else None)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    usage = {key: count for key, count in message["usage"].items() if key.endswith("_tokens")}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def encode(event: Json) -> bytes:
    "One event as it goes over the wire."
    data = json.dumps(event, separators=(",", ":"))
    return f"event: {event['type']}\ndata: {data}{' ' * (len(data) % 3)}\n\n".encode()


def midpoint(events: list[Json]) -> int:
    """How many events go out before a fault in the stream.

    It strikes halfway through the text, when a user has already seen some.
    """
    deltas = [i for i, event in enumerate(events) if event["type"] == "content_block_delta"]
    texts = [i for i in deltas if events[i]["delta"]["type"] == "text_delta"] or deltas
    return texts[(len(texts) - 1) // 2] + 1 if texts else 1
