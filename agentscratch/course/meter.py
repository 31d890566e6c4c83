"""Work out what a live reply cost, from its bytes as they pass.

The relay needs a price for every reply, whoever asked for it and however it ended. Prices come from
the settings, or else from genai-prices. The meter's own job is to find the usage, and to decide
what to charge when the usage never arrives.

genai-prices is slow to import. Lessons on the simulator never need it, so it waits
until the first call.
"""

import json
import re
from typing import Any

from agentscratch._wire.prices import list_cost


def price(model: str, usage: dict[str, Any]) -> float:
    "Dollars for an API `usage` object. Raises `LookupError` if the model has no known price."
    if (cost := list_cost(model, **usage)) is None:
        raise LookupError(f"The price of {model} is not known.")
    return cost


def has_price(model: str) -> bool:
    "Can the meter count what this model costs?"
    try:
        return price(model, {"input_tokens": 1, "output_tokens": 1}) > 0
    except (LookupError, ValueError):
        return False


# A JSON reply has its usage in one place. A stream gives the input count in `message_start` and the
# output count only near the end, in `message_delta`. If it is cut between the two, the provider has
# done work that it never reported. We cannot count the text that we saw, because thinking may be
# hidden, so we charge for the whole of `max_tokens`. A cap should err on the side of stopping
# early.
class Meter:
    "Reads one successful reply to `request`, and says what it cost."

    def __init__(self, request: dict[str, Any], streamed: bool) -> None:
        self.request, self.streamed = request, streamed
        self.ended = False
        self._unread = b""
        self._usage: dict[str, Any] = {}
        self._complete = False

    def feed(self, chunk: bytes) -> None:
        "Take the next bytes of the reply. A chunk may end anywhere, even within a character."
        self._unread += chunk
        if self.streamed:
            *lines, self._unread = re.split(rb"[\r\n]", self._unread)
            for line in lines:
                if line.startswith(b"data:"):
                    self._read(line.removeprefix(b"data:"))

    def _read(self, data: bytes) -> None:
        try:
            event = json.loads(data)
            self.ended |= event.get("type") in ("message_stop", "error")
            usage = event.get("message", event)["usage"]
            self._usage |= {name: count for name, count in usage.items() if count is not None}
        except (ValueError, LookupError, TypeError, AttributeError):
            return  # Most events carry no usage, and a cut one is not even JSON.
        self._complete |= event.get("type") != "message_start" and "output_tokens" in usage

    def cost(self) -> float:
        "Dollars for the reply, taking the worst case for what it did not report."
        self._read(self._unread.removeprefix(b"data:"))
        if self.ended and not self._usage:
            return 0.0  # The provider gave up before it began.
        worst = _worst_usage(self.request)
        unreported = {} if self._complete else {"output_tokens": worst["output_tokens"]}
        try:
            return price(self.request["model"], worst | self._usage | unreported)
        except (ValueError, TypeError):
            return price(self.request["model"], worst)


# If even the input count is missing, we take one token for every two characters of the request,
# which is generous: English runs at about four.
def _worst_usage(request: dict[str, Any]) -> dict[str, Any]:
    return {"input_tokens": len(json.dumps(request)) // 2, "output_tokens": request["max_tokens"]}
