"""Send one request to the Messages API and hand back its stream as plain dicts.

The API reports a failure as an HTTP status or, once a stream has begun, as an `error` event under
status 200. Both become the same `ProviderError`, so an overload is a 529 either way.
"""

import json
import math
import os
import weakref
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import urlsplit

from agentscratch._runtime.checks import check_headers
from agentscratch._wire.errors import ContextFull, ProviderError
from agentscratch._wire.overflow import is_overflow

if TYPE_CHECKING:
    import httpx2

Events = Generator[dict[str, Any], None, None]

_CLOSED = "This Client is closed. Make a new one."
_HEADERS = {
    "accept": "application/json",
    "content-type": "application/json",
    "anthropic-version": "2026-10-21",
    "user-agent": "agentscratch",
}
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
    # Bedrock's names for the errors in a stream.
    "validationException": 400,
    "throttlingException": 429,
    "serviceUnavailableException": 503,
}


def failure(body: object, status: int | None = None, wait: float | None = None) -> ProviderError:
    "The exception for an error body, which from a proxy may be anything at all."
    body = body[0] if isinstance(body, list) and body else body  # as Google wraps it
    error = body.get("error", body) if isinstance(body, dict) else None
    error = error if isinstance(error, dict) else {}
    message = str(error.get("message") or body or "The server gave no reason.")[:2000]
    status = status or _STATUS.get(str(error.get("type")), 500)
    too_big = status == 413 or (status == 400 and is_overflow(f"{error.get('type')} {message}"))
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
No API key. Set ANTHROPIC_API_KEY (or ANTHROPIC_AUTH_TOKEN), or pass Client(api_key=...).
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


def key_in(variables: Mapping[str, str]) -> str:
    "The key in these environment variables, or else the token. The API takes both in one header."
    key, token = (variables.get(f"ANTHROPIC_{name}", "") for name in ("API_KEY", "AUTH_TOKEN"))
    return key.strip() or token.strip()


def header_lines(text: str) -> dict[str, str]:
    "The headers in the value of `ANTHROPIC_CUSTOM_HEADERS`, which has one `Name: value` a line."
    pairs = (line.split(":", 1) for line in text.splitlines() if ":" in line)
    return {name.strip().lower(): value.strip() for name, value in pairs}


def _lower(headers: Mapping[str, str] | None) -> dict[str, str]:
    return {name.lower(): value for name, value in (headers or {}).items()}


def _credentials(base_url: str | None, api_key: str | None) -> tuple[str, str]:
    key = key_in(os.environ) if api_key is None else api_key.strip()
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

    def events(self, request: dict[str, Any]) -> Events: ...

    def close(self) -> None: ...


def _patience(timeout: float) -> "httpx2.Timeout":
    import httpx2

    return httpx2.Timeout(timeout, connect=min(10, timeout))


def pool_for(owner: object, timeout: float, **settings: Any) -> "httpx2.Client":
    "A pool of connections, which is closed when `owner` is collected if nobody has closed it."
    import httpx2

    limits = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)
    pool = httpx2.Client(timeout=_patience(timeout), limits=limits, **settings)
    weakref.finalize(owner, pool.close).atexit = False
    return pool


def _dump(value: Any) -> Any:
    if not hasattr(value, "model_dump"):
        raise TypeError(f"A request is JSON, and cannot hold a {type(value).__name__}.")
    return value.model_dump(exclude_none=True, by_alias=True)


# Every call sends the whole history, and pydantic's encoder is several times as quick as Python's.
# What it refuses goes to Python's, which escapes a lone surrogate and names a wrong type.
def as_json(body: dict[str, Any]) -> bytes:
    from pydantic_core import to_json

    try:
        return to_json(body, by_alias=True, exclude_none=True)
    except ValueError:
        return json.dumps(body, separators=(",", ":"), default=_dump).encode()


def _encoded(request: dict[str, Any], headers: Mapping[str, str]) -> tuple[bytes, dict[str, str]]:
    "The body of a request, and the header that its `betas` go in, joined to any in `headers`."
    body: dict[str, Any] = request | {"stream": True}
    betas = [*filter(None, [headers.get("anthropic-beta")]), *body.pop("betas", ())]
    return as_json(body), {"anthropic-beta": ",".join(betas)} if betas else {}


# `httpx2.EventSource` does this too, but takes an eighth of the CPU of a short step to do it.
def events_in(chunks: Iterable[bytes]) -> Events:
    "The JSON objects in a stream of server-sent events. An event without one is `{}`."
    rest, data = bytearray(), []
    for chunk in chain(chunks, [b"\n"]):  # in case the last line is left open
        rest += chunk
        if b"\n" not in chunk and b"\r" not in chunk:
            continue
        lines = rest.splitlines(keepends=True)
        rest = bytearray() if lines[-1].endswith(b"\n") else lines.pop()
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:])
            elif data and line.isspace():
                text, data = b"".join(data).decode().strip(), []
                yield json.loads(text) if text.startswith("{") else {}


def _checked(source: Events) -> Events:
    "The events of `source`, with an `error` event or a broken stream as a `ProviderError`."
    import httpx2

    whole = False
    try:
        with closing(source):
            for event in source:
                if event.get("type") == "error":
                    raise failure(event)
                whole = whole or event.get("type") == "message_stop"
                yield event
    except (httpx2.RequestError, OSError) as error:
        if not whole:  # after the end, we read on only to keep the connection for the next call
            cause = str(error) or type(error).__name__
            raise ProviderError(f"The connection failed: {cause}") from error
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ProviderError("The server sent an event that is not JSON.") from error


def _check_stream(response: "httpx2.Response") -> None:
    if not response.is_success:
        response.read()
        try:
            body = response.json()
        except ValueError:
            body = response.text.strip()
        raise failure(body, response.status_code, retry_after(response.headers))
    if "json" in response.headers.get("content-type", ""):
        raise ProviderError("The server sent JSON where a stream was asked for.", status=200)


# The anthropic SDK is not used, because importing it takes several times as long as all the rest of
# a first call. It stands on httpx2 too, so proxies and certificates are set in the same way.
class Connection:
    "A pool of connections to one Messages API. Threads may share it."

    price_url: str | None = None

    def __init__(
        self,
        base_url: str | None,
        api_key: str | None,
        timeout: float,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.url, key = _credentials(base_url, api_key)
        custom = header_lines(os.environ.get("ANTHROPIC_CUSTOM_HEADERS", ""))
        check_headers(custom)
        import httpx2

        self._address = httpx2.URL(self.url.rstrip("/") + "/v1/messages")
        self._http = pool_for(
            self,
            timeout,
            headers=_HEADERS | {"authorization": f"Bearer {key}"} | custom | _lower(headers),
            follow_redirects=True,
        )

    def events(self, request: dict[str, Any]) -> Events:
        "Make one attempt at `request`, and yield the events of its reply."
        if self._http.is_closed:
            raise RuntimeError(_CLOSED)
        return _checked(self._events(request))

    def _events(self, request: dict[str, Any]) -> Events:
        content, headers = _encoded(request, self._http.headers)
        with self._http.stream("POST", self._address, content=content, headers=headers) as response:
            _check_stream(response)
            yield from events_in(response.iter_bytes())

    def close(self) -> None:
        self._http.close()


# Each cloud has a price list of its own, which the table finds by the cloud's public address.
_CLOUDS = {
    "Bedrock": "https://bedrock-runtime.us-east-1.amazonaws.com",
    "Vertex": "https://aiplatform.googleapis.com",
}


class SDKConnection:
    """Sends requests through one of the anthropic SDK's clients, which signs and addresses them.

    The SDK's retries are off, since ours cover broken streams too. Its owner closes it.
    """

    def __init__(self, sdk: Any, timeout: float, headers: Mapping[str, str] | None) -> None:
        kinds = " ".join(kind.__name__ for kind in type(sdk).__mro__)
        if "SyncAPIClient" not in kinds.split() or not hasattr(sdk, "messages"):
            raise TypeError(
                "sdk must be a client from the anthropic package that is not async, such as "
                f"anthropic.AnthropicBedrock(), not {sdk!r:.80}."
            )
        self._sdk, self._timeout, self._headers = sdk, _patience(timeout), _lower(headers)
        self.url, self._closed = str(sdk.base_url).rstrip("/"), False
        self.price_url = next((url for cloud, url in _CLOUDS.items() if cloud in kinds), None)

    def events(self, request: dict[str, Any]) -> Events:
        if self._closed or self._sdk.is_closed():
            raise RuntimeError(_CLOSED)
        return _checked(self._events(request))

    def _events(self, request: dict[str, Any], signed_in_again: bool = False) -> Events:
        import anthropic

        content, betas = _encoded(request, _lower(self._sdk.default_headers) | self._headers)
        options = {"headers": self._headers | betas, "max_retries": 0, "timeout": self._timeout}
        try:
            with self._sdk.post(
                "/v1/messages",
                body=json.loads(content),  # a cloud's client moves the model to the address
                options=options,
                cast_to=object,
                stream=True,
                stream_cls=anthropic.Stream[object],
            ) as stream:
                _check_stream(stream.response)
                yield from (event for event in stream if isinstance(event, dict))
        except anthropic.APIStatusError as error:
            status = error.status_code if error.status_code >= 300 else None  # or in the stream
            if status == 401 and getattr(self._sdk, "credentials", None) and not signed_in_again:
                yield from self._events(request, True)  # the SDK has dropped its stale token
                return
            raise failure(error.body, status, retry_after(error.response.headers)) from None
        except anthropic.APIConnectionError as error:
            cause = error.__cause__ or error
            raise ConnectionError(str(cause) or type(cause).__name__) from error

    def close(self) -> None:
        self._closed = True


def connect(
    base_url: str | None,
    api_key: str | None,
    timeout: float,
    headers: Mapping[str, str] | None,
    sdk: object,
) -> Transport:
    "A connection of our own, or one through `sdk` if that is given."
    if sdk is None:
        return Connection(base_url, api_key, timeout, headers)
    if base_url is not None or api_key is not None:
        raise ValueError("With sdk=, give the address and the key to the SDK's client instead.")
    return SDKConnection(sdk, timeout, headers)
