"""Send one request through the SDK and hand back its stream as plain dicts.

The API reports a failure as an HTTP status or, once a stream has begun, as an `error` event under
status 200. Both become the same `ProviderError`, so an overload is a 529 either way.
"""

import json
import math
import os
import re
from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import urlsplit

from agentscratch._wire.errors import ContextFull, ProviderError

if TYPE_CHECKING:
    import anthropic


_STATUS = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "timeout_error": 504,
    "overloaded_error": 529,
}
_OVERFLOW = re.compile(r"prompt is too long|exceeds?\b.{0,20}context (limit|size|window)", re.I)


def failure(body: object, status: int | None = None, wait: float | None = None) -> ProviderError:
    "The exception for an error body, which from a proxy may be anything at all."
    error = body.get("error") if isinstance(body, dict) else None
    error = error if isinstance(error, dict) else {}
    message = str(error.get("message") or body or "The server gave no reason.")[:2000]
    status = status or _STATUS.get(str(error.get("type")), 500)
    too_big = status == 413 or (status == 400 and _OVERFLOW.search(message))
    return (ContextFull if too_big else ProviderError)(message, status=status, retry_after=wait)


# Two headers say when to come back. "Never" is written as an infinite wait.
def retry_after(headers: Mapping[str, str]) -> float | None:
    "The seconds that the server asks us to wait, if it says."
    if headers.get("x-should-retry") == "false":
        return math.inf
    try:
        return max(0.0, float(headers["retry-after"]))
    except (KeyError, ValueError):
        return None


# A missing key or a mistyped address is reported when the client is made, not at its first call.
_NO_KEY = """\
No API key. Set ANTHROPIC_API_KEY, or pass Client(api_key=...).
To work without a key, use the simulator (which is not a language model):

    from agentscratch.sim import Simulator

    with Simulator() as sim:
        client = Client(base_url=sim.url, api_key="simulated")"""


def is_usable_key(key: str) -> bool:
    return key.isascii() and key.isprintable()


def is_usable_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _credentials(base_url: str | None, api_key: str | None) -> tuple[str, str]:
    key = (os.environ.get("ANTHROPIC_API_KEY", "") if api_key is None else api_key).strip()
    if not key:
        raise ValueError(_NO_KEY)
    if not is_usable_key(key):
        raise ValueError("The API key holds a character that no key has. Copy it again.")
    if base_url is None:
        base_url = os.environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
    if not is_usable_url(base_url):
        raise ValueError(f"The base URL must be an http:// or https:// address, not {base_url!r}.")
    return base_url, key


class Transport(Protocol):
    "What carries a client's requests: a `Connection`, or a translator for another API."

    url: str
    price_url: str | None  # the address whose list prices apply, or None for Anthropic's

    def events(self, request: dict[str, Any]) -> Generator[dict[str, Any], None, None]: ...

    def close(self) -> None: ...


# The SDK supplies authentication, proxies and a connection pool. Three things are done our way:
#
# - It is imported when the first client is made: that import is slower than all the rest together.
# - It gets encoded JSON. `messages.create` would walk the whole history in Python on every call.
# - Its retries are off. It does not retry a stream that breaks, so the client has its own.
class Connection:
    "A pool of connections to one Messages API. Threads may share it."

    price_url: str | None = None

    def __init__(self, base_url: str | None, api_key: str | None, timeout: float) -> None:
        base_url, api_key = _credentials(base_url, api_key)
        self.url = base_url
        import anthropic

        patience = anthropic.Timeout(timeout, connect=min(10, timeout))
        self._sdk = anthropic.Anthropic(
            base_url=base_url, api_key=api_key, max_retries=0, timeout=patience
        )

    def events(self, request: dict[str, Any]) -> Generator[dict[str, Any], None, None]:
        "Make one attempt at `request`, and yield the events of its reply."
        if self._sdk.is_closed():
            raise RuntimeError("This Client is closed. Make a new one.")
        return _events(self._sdk, request)

    def close(self) -> None:
        self._sdk.close()


def _dump(value: Any) -> Any:
    if not hasattr(value, "model_dump"):
        raise TypeError(f"A request is JSON, and cannot hold a {type(value).__name__}.")
    return value.model_dump(exclude_none=True, by_alias=True)


def _events(
    sdk: "anthropic.Anthropic", request: dict[str, Any]
) -> Generator[dict[str, Any], None, None]:
    import anthropic
    import httpx2

    body = json.dumps(request | {"stream": True}, separators=(",", ":"), default=_dump).encode()
    reader, whole = anthropic.Stream[object], False
    try:
        with sdk.post(
            "/v1/messages", cast_to=object, content=body, stream=True, stream_cls=reader
        ) as stream:
            if "json" in stream.response.headers.get("content-type", ""):
                raise ProviderError(
                    "The server sent JSON where a stream was asked for.", status=200
                )
            for line in reader.raw_events(stream.response):
                event = line.json() if line.data.startswith("{") else {}
                if event.get("type") == "error":
                    raise failure(event)
                whole = whole or event.get("type") == "message_stop"
                yield event
    except anthropic.APIStatusError as error:
        raise failure(error.body, error.status_code, retry_after(error.response.headers)) from None
    except (anthropic.APIConnectionError, httpx2.RequestError, OSError) as error:
        if whole:  # we read on only to keep the connection for the next call
            return
        cause = error.__cause__ or error
        raise ProviderError(f"The connection failed: {cause or type(cause).__name__}") from error
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ProviderError("The server sent an event that is not JSON.") from error
