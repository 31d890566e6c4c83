"""Answer the lessons' Messages requests from an OpenAI-compatible endpoint.

When `settings.ini` names an `endpoint`, the relay hands each request to a bridge, which translates
it with the code of `providers`. No lesson has to know: raw HTTP, the SDK and our own
client all go on speaking the Messages API.

An `Agent` never forces a tool or sets a stop sequence, but a learner's own request may.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import httpx2

from agentscratch._wire.errors import ContextFull, ProviderError
from agentscratch._wire.prices import list_cost
from agentscratch._wire.stream import ReplyBuilder
from agentscratch._wire.tokens import estimate_tokens
from agentscratch.client import Prices, Usage
from agentscratch.providers.client import ChatConnection
from agentscratch.providers.connection import ChatServer, is_local
from agentscratch.sim.serving import endpoint
from agentscratch.sim.serving.endpoint import ApiError
from agentscratch.sim.serving.events import encode

_Json = dict[str, Any]
_JSON = {"content-type": "application/json"}
MAX_TOKENS = 8_000  # many hosts refuse a larger limit


def _options(request: _Json) -> _Json:
    options: _Json = {"stop": request.get("stop_sequences") or None, "top_p": request.get("top_p")}
    options["reasoning_effort"] = None  # a lesson's effort is for Claude, and many models take none
    if any("input_schema" not in tool for tool in request.get("tools") or []):
        raise ApiError(400, "tools: This endpoint cannot run Anthropic's own tools.")
    if request.get("tools") and (choice := request.get("tool_choice")):
        named = {"type": "function", "function": {"name": choice.get("name")}}
        options["tool_choice"] = {"any": "required", "tool": named}.get(
            choice["type"], choice["type"]
        )
        options["parallel_tool_calls"] = False if choice.get("disable_parallel_tool_use") else None
    return options


# Errors are reworded too, so that overflow is still recognised and an outage is still retried.
def _reworded(error: ProviderError) -> ApiError:
    if isinstance(error, ContextFull):
        return ApiError(400, f"prompt is too long: {error.message}")
    status = min(error.status or 500, 500)
    hint = " Its key goes in AGENTSCRATCH_API_KEY." if status == 401 else ""
    message = f"From the endpoint in your settings: {error.message}{hint}"
    return ApiError(status if status >= 400 else 400, message, wait=error.retry_after)


def _refusal(error: ApiError) -> httpx2.Response:
    headers = {} if error.wait is None else {"retry-after": f"{error.wait:g}"}
    headers = {"x-should-retry": "false"} if error.wait == math.inf else headers
    body = json.dumps(error.body()).encode()
    return httpx2.Response(error.status, content=body, headers=headers | _JSON)


def _streamed(events: Iterable[_Json]) -> Iterator[bytes]:
    try:
        yield from (encode(event) for event in events if event["type"] != "ping")
    except ProviderError as error:
        yield encode(_reworded(error).body())


def _whole(events: list[_Json]) -> bytes:
    builder = ReplyBuilder()
    for event in events:
        builder.add(event)
    content, stop_reason = builder.finish()
    usage = vars(Usage.from_dict(builder.usage))
    ending: _Json = {"content": content, "stop_reason": stop_reason, "usage": usage}
    ending["stop_details"] = builder.facts.get("stop_details")
    return json.dumps(events[0]["message"] | ending).encode()


# A request is first checked by the simulator's rules. A lenient local server might accept a broken
# history, and teach a habit that fails later.
#
# As in the relay, the charge is made before the caller sees the end of the reply, and a reply that
# is cut short is charged for all the output that it was allowed.
class Bridge:
    "Sends every request to one model. `prices` are dollars per million tokens, in and out."

    def __init__(
        self, url: str, key: str | None, model: str, prices: tuple[float, float] | None
    ) -> None:
        self._server, self.model = ChatServer(url, key, timeout=600), model
        self._priced = prices is not None  # or else a cost that the endpoint reports is believed
        if prices is None and is_local(url):
            prices = 0, 0
        self._prices = Prices(*prices, cache_read=prices[0]) if prices else None

    def cost(self, usage: Usage) -> float | None:
        "The dollars for one call, or `None` if the price is unknown."
        if self._prices:
            return self._prices.cost(usage)
        return list_cost(self.model, self._server.url, **vars(usage))

    def answer(
        self, method: str, path: str, body: bytes, charge: Callable[[float], None]
    ) -> httpx2.Response:
        "What the Messages API might have said. `charge` is told the cost."
        try:
            if (method, path) == ("POST", "/v1/messages"):
                return self._reply(
                    endpoint.validate(endpoint.parse(body), "model", "max_tokens"), charge
                )
            if (method, path) == ("POST", "/v1/messages/count_tokens"):
                request = endpoint.validate(endpoint.parse(body), "model")
                return httpx2.Response(200, json={"input_tokens": estimate_tokens(request)})
            raise ApiError(404, f"With an endpoint set, the course does not serve {method} {path}.")
        except ProviderError as error:
            return _refusal(_reworded(error))
        except ApiError as error:
            return _refusal(error)

    def _reply(self, request: _Json, charge: Callable[[float], None]) -> httpx2.Response:
        request |= {"model": self.model, "max_tokens": min(request["max_tokens"], MAX_TOKENS)}
        events = self._metered(request, charge)
        if not request.get("stream"):
            return httpx2.Response(200, content=_whole(list(events)), headers=_JSON)
        lines = _streamed(chain([next(events)], events))  # an early failure keeps its status
        return httpx2.Response(200, content=lines, headers={"content-type": "text/event-stream"})

    def _metered(self, request: _Json, charge: Callable[[float], None]) -> Iterator[_Json]:
        owed: _Json = {}
        try:
            for event in ChatConnection(self._server, **_options(request)).events(request):
                if event["type"] == "message_start":
                    event["message"]["id"] = event["message"]["id"] or "msg_chat"
                    owed = event["message"]["usage"] | {"output_tokens": request["max_tokens"]}
                elif event["type"] == "message_delta":
                    cost = event["usage"].pop("cost", None)
                    if cost is None or self._priced:
                        cost = self.cost(Usage.from_dict(owed | event["usage"]))
                    charge(cost or 0)
                    owed = {}
                yield event
        finally:
            if owed:
                charge(self.cost(Usage.from_dict(owed)) or 0)
