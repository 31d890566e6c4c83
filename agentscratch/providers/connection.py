"""Send one request through the `openai` package and hand back its chunks as plain dicts.

Left to itself, that package gives `OPENAI_API_KEY` to whatever address it is pointed at, along with
the organisation and any `OPENAI_CUSTOM_HEADERS`. Here they go only to the host that they belong
to: `OPENAI_BASE_URL` if that is set, and otherwise OpenAI.
"""

import json
import os
from collections.abc import Generator
from contextlib import closing
from functools import reduce
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from agentscratch._wire.errors import ProviderError
from agentscratch._wire.transport import is_usable_key, is_usable_url, retry_after
from agentscratch.providers._errors import (
    Remedy,
    chat_failure,
    newer_limit,
    no_attachments,
    remedy_for,
)

if TYPE_CHECKING:
    import httpx2
    import openai

_OPENAI = "https://api.openai.com/v1"
_Chunks = Generator[dict[str, Any], None, None]


def _origin(url: str) -> tuple[str, str | None, int] | None:
    if not is_usable_url(url):
        return None
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _home() -> str:
    return os.environ.get("OPENAI_BASE_URL", "").strip() or _OPENAI


def is_local(url: str) -> bool:
    "Is this address on the same computer?"
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")


def _address_and_key(base_url: str | None, api_key: str | None) -> tuple[str, str]:
    url = _home() if base_url is None else base_url
    if not isinstance(url, str) or not is_usable_url(url):
        raise ValueError(f"The base URL must be an http:// or https:// address, not {url!r}.")
    if api_key is None:
        api_key = os.environ.get("OPENAI_API_KEY", "") if _origin(url) == _origin(_home()) else ""
    if not isinstance(api_key, str) or not is_usable_key(key := api_key.strip()):
        raise ValueError("The API key must be text, with no odd characters. Copy it again.")
    if not key and _origin(url) == _origin(_OPENAI):
        raise ValueError(
            "No API key. Set OPENAI_API_KEY, or pass api_key=. For another server, pass its "
            'address, such as base_url="http://localhost:11434/v1".'
        )
    return url.rstrip("/").removesuffix("/chat/completions"), key


_PLAIN_HEADERS = {
    "host",
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "user-agent",
}


def _sdk(url: str, key: str, timeout: float) -> "openai.OpenAI":
    try:
        import openai
    except ImportError:
        from agentscratch._runtime.extras import install_hint

        raise ImportError(f"This needs the openai package. {install_hint('coder')}") from None
    at_home = _origin(url) == _origin(_home())

    def set_credentials(request: "httpx2.Request") -> None:
        for name in set() if at_home else set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        request.headers.pop("authorization", None)
        request.headers.update({"authorization": f"Bearer {key}"} if key else {})

    http = openai.DefaultHttpxClient(
        event_hooks={"request": [set_credentials]},
        follow_redirects=False,  # the hook would give the key to the new address too
        trust_env=not is_local(url),  # a proxy cannot reach this computer's servers
    )
    patience = openai.Timeout(timeout, connect=min(10, timeout))
    return openai.OpenAI(
        base_url=url, api_key=key or "none", max_retries=0, timeout=patience, http_client=http
    )


# A server that ignores `stream` and sends the whole reply is treated as sending one large chunk.
def _checked(chunk: Any) -> dict[str, Any]:
    if not isinstance(chunk, dict):
        raise ProviderError(f"The server sent a malformed chunk: {chunk!r:.200}")
    for holder in [chunk, *(chunk.get("choices") or [])]:
        if holder.get("error") or holder.get("finish_reason") == "error":
            raise chat_failure(holder)
        if "message" in holder and "delta" not in holder:
            holder["delta"] = holder.pop("message")
    return chunk


def _chunks(sdk: "openai.OpenAI", body: dict[str, Any]) -> _Chunks:
    import httpx2
    import openai

    content, reader = json.dumps(body, separators=(",", ":")).encode(), openai.Stream[object]
    try:
        with sdk.post(
            "/chat/completions", cast_to=object, content=content, stream=True, stream_cls=reader
        ) as stream:
            kind = stream.response.headers.get("content-type", "")
            if "html" in kind:
                raise ProviderError("The server sent a web page. Check the base URL.", status=200)
            whole = kind.startswith("application/json")
            yield from map(_checked, [json.loads(stream.response.read())] if whole else stream)
    except openai.APIStatusError as error:
        raise chat_failure(
            error.body, error.status_code, retry_after(error.response.headers)
        ) from None
    except (openai.APIConnectionError, httpx2.RequestError, OSError) as error:
        cause = error.__cause__ or error
        raise ProviderError(
            f"The connection failed: {str(cause) or type(cause).__name__}"
        ) from error
    except openai.APIError as error:  # reported inside the stream
        raise chat_failure(error.body) from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ProviderError("The server sent a chunk that is not JSON.") from error


# A remedy that has worked is applied to later requests from the start. Leaving out attachments is
# the exception, since the complaint may have been about one file only.
class ChatServer:
    "A pool of connections to one chat completions endpoint. Threads may share it."

    def __init__(self, base_url: str | None, api_key: str | None, timeout: float) -> None:
        self.url, key = _address_and_key(base_url, api_key)
        self._sdk, self._has_key = _sdk(self.url, key, timeout), bool(key)
        self._remedies: list[Remedy] = [newer_limit] if self.url == _OPENAI else []

    def chunks(self, body: dict[str, Any]) -> _Chunks:
        "Yield the chunks of the reply to `body`, or raise `ProviderError`."
        if self._sdk.is_closed():
            raise RuntimeError("This client is closed. Make a new one.")
        remedies = self._remedies
        while True:
            mended = reduce(lambda so_far, remedy: remedy(so_far), remedies, body)
            with closing(_chunks(self._sdk, mended)) as chunks:
                try:
                    first = next(chunks, {})
                except ProviderError as error:
                    if (remedy := remedy_for(error)) and remedy(mended) != mended:
                        remedies = [*remedies, remedy]
                        continue
                    raise self._explained(error) from error.__cause__
                self._remedies = [each for each in remedies if each is not no_attachments]
                yield first
                yield from chunks
                return

    def _explained(self, error: ProviderError) -> ProviderError:
        if error.status == 401 and not self._has_key:
            error.message += (
                " (No key was sent. OPENAI_API_KEY is not for this host: give its own.)"
            )
        elif error.status == 404 and not urlsplit(self.url).path:
            error.message += " (The base URL usually ends in /v1.)"
        return error

    def close(self) -> None:
        self._sdk.close()
