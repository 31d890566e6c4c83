"""The steps from a request's bytes to a response, in the Messages format.

`Simulator` takes them in the order that a client would notice: a bad request is refused, then a
queued outage strikes, and only a request that gets a reply touches the cache.
"""

import json
from collections.abc import Iterable, Set
from dataclasses import replace

from agentscratch.sim.prefixes import Prefix
from agentscratch.sim.rules.models import is_misspelt
from agentscratch.sim.rules.problems import Problem
from agentscratch.sim.rules.request import check, check_version, check_window, not_json
from agentscratch.sim.rules.signatures import check_signatures, sign
from agentscratch.sim.serving.cache import Cache
from agentscratch.sim.serving.drafts import Draft, cut, spoil, stop_at
from agentscratch.sim.serving.events import encode, events_of, midpoint
from agentscratch.sim.serving.faults import Fault
from agentscratch.sim.serving.transport import Response
from agentscratch.sim.turns import Json, objects

_ERROR_TYPES = {
    401: "authentication_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}


class ApiError(Exception):
    "A request that gets an error in place of a reply."

    def __init__(
        self, status: int, message: str, *, wait: float | None = None, details: Json | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.message, self.wait, self.details = status, message, wait, details
        self.kind: str | None = None  # a type of error other than the usual one for the status

    def body(self) -> Json:
        "The error as the API words it."
        kind = self.kind or _ERROR_TYPES.get(self.status, "invalid_request_error")
        details = {"details": self.details} if self.details else {}
        return {"type": "error", "error": {"type": kind, "message": self.message, **details}}


def serial(request: object) -> str:
    "The number of the reply that `request` asks for, which its ids are made from."
    messages = objects(request.get("messages")) if isinstance(request, dict) else []
    return f"{sum(message.get('role') == 'assistant' for message in messages) + 1:02}"


def json_response(body: Json, request: object, status: int = 200) -> Response:
    "A response with `body` as its JSON."
    headers = {"content-type": "application/json", "request-id": f"req_{serial(request)}"}
    return Response(status, [json.dumps(body).encode()], headers)


def error_response(error: ApiError, request: object) -> Response:
    "The response that reports an error."
    body = {**error.body(), "request_id": f"req_{serial(request)}"}
    response = json_response(body, request, error.status)
    if error.wait is not None:
        response.headers["retry-after"] = f"{error.wait:g}"
    return response


def parse(body: bytes | None) -> object:
    "The JSON in a request's body."
    if body is None:
        raise ApiError(413, "Request exceeds the maximum size of 32 MB.")
    try:
        return json.loads(body.decode())
    except (ValueError, RecursionError) as error:
        raise ApiError(400, not_json(str(error)).message) from None


def _refuse_any(problems: Iterable[Problem]) -> None:
    for problem in problems:
        if problem.severity == "error":
            raise ApiError(400, problem.message)


def validate(request: object, *required: str, version: str = "") -> Json:
    """The request, if its form and its history are sound.

    The SDK's tool runner first offers to keep the conversation on the server, as a thread. The
    simulator keeps nothing, and declines with the code that makes the runner send whole histories.
    """
    if isinstance(request, dict) and request.get("thread"):
        text = "thread: The simulator holds no conversations. Send the whole history."
        details = {"error_code": "thread_unsupported_request", "unsupported": ["thread"]}
        raise ApiError(400, text, details=details)
    _refuse_any(check_version(request, version))
    _refuse_any(check(request, required))
    assert isinstance(request, dict)
    if is_misspelt(request["model"]):
        raise ApiError(404, f"model: {request['model']}")
    return request


def admit(request: Json, window: int, quirks: Set[str] = frozenset()) -> Prefix:
    "The prefix of a valid request, if its signatures hold and it fits the window."
    prefix = Prefix(request)
    _refuse_any(check_signatures(request, prefix))
    if prefix.tokens > window and "context_size_error" in quirks:
        sizes = f"({prefix.tokens} tokens) exceeds the available context size ({window} tokens)"
        overflow = ApiError(400, f"request {sizes}")
        overflow.kind = "exceed_context_size_error"
        raise overflow
    _refuse_any(check_window(prefix.tokens, window))
    return prefix


def raise_outage(fault: Fault, streamed: bool) -> None:
    """Raise the HTTP error that `fault` calls for, if any.

    With no stream to carry it, `stream_error` arrives as the 529 that the event stands for.
    """
    if fault.kind == "rate_limit":
        text = "This request would exceed your rate limit (simulated)."
        raise ApiError(429, text, wait=fault.seconds or 0)
    if fault.kind == "spend_cap":
        raise ApiError(429, "You have reached your spending limit (simulated).")
    if fault.kind == "overloaded" or (fault.kind == "stream_error" and not streamed):
        raise ApiError(529, "Overloaded", wait=fault.seconds)
    if fault.kind == "server_error":
        raise ApiError(500, "Internal server error", wait=fault.seconds)


def send_whole(reply: Json, request: Json, fault: Fault) -> Response:
    "A reply as one JSON body, or as much of it as the fault lets through."
    response = replace(json_response(reply, request), delay=fault.pause("delay"))
    if fault.kind not in ("stall", "cut_stream"):
        return response
    body = json.dumps(reply).encode()
    first, second = body[: len(body) // 2], body[len(body) // 2 :]
    if fault.kind == "cut_stream":
        return replace(response, parts=[first], broken=True)
    return replace(response, parts=[first, fault.pause("stall"), second])


def send_stream(
    lines: list[bytes], middle: int, outage: bytes, request: Json, fault: Fault
) -> Response:
    "A reply as a stream. A fault strikes after `middle` lines, and `outage` reports an error."
    parts: list[bytes | float] = [*lines]
    if fault.kind == "stall":
        parts.insert(middle, fault.pause("stall"))
    elif fault.kind == "cut_stream":
        del parts[middle:]
    elif fault.kind == "stream_error":
        parts[middle:] = [outage]
    headers = json_response({}, request).headers
    headers["content-type"] = "text/event-stream; charset=utf-8"
    return Response(200, parts, headers, chunked=True, delay=fault.pause("delay"))


def deliver(message: Json, partial_json: str | None, request: Json, fault: Fault) -> Response:
    "The response that carries `message`, in the form that `request` asks for."
    if not request.get("stream"):
        return send_whole(message, request, fault)
    events, outage = list(events_of(message, partial_json)), ApiError(529, "Overloaded").body()
    return send_stream([*map(encode, events)], midpoint(events), encode(outage), request, fault)


def compose(
    request: Json, prefix: Prefix, draft: Draft, *, fault: Fault, window: int, cache: Cache
) -> tuple[Json, str | None]:
    "As much of `draft` as the request, window and fault allow, and any half-written input."
    draft = spoil(stop_at(draft, request.get("stop_sequences") or []), fault.kind)
    room = min(request["max_tokens"], window - prefix.tokens)
    reason = "max_tokens" if room == request["max_tokens"] else "model_context_window_exceeded"
    output_tokens = min(max(draft.tokens, 1), room)
    draft = cut(draft, room, reason)
    usage = {**cache.account(request, prefix), "output_tokens": output_tokens}
    sign(draft.blocks, prefix)
    refusal = {"type": "refusal", "category": None, "explanation": "A simulated refusal."}
    message = {
        "id": f"msg_{serial(request)}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": draft.blocks,
        "stop_reason": draft.stop_reason,
        "stop_sequence": draft.stop_sequence,
        "stop_details": refusal if draft.stop_reason == "refusal" else None,
        "usage": usage,
    }
    return message, draft.partial_json
