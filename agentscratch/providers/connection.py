"""Send one chat request, by whichever API the model needs, and hand back chunks as plain dicts.

`OPENAI_API_KEY`, the organisation, the project and any `OPENAI_CUSTOM_HEADERS` go only to the host
that they belong to: `OPENAI_BASE_URL` if that is set, and otherwise OpenAI.
"""

import json
import os
from collections.abc import Generator, Mapping
from contextlib import closing
from functools import reduce
from itertools import chain
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from agentscratch._runtime.checks import check_headers
from agentscratch._wire.errors import ProviderError
from agentscratch._wire.transport import (
    header_lines,
    is_usable_key,
    is_usable_url,
    pool_for,
    retry_after,
)
from agentscratch.providers._cuts import CutDetector
from agentscratch.providers._errors import chat_failure, reply_in
from agentscratch.providers._parts import ITEMS
from agentscratch.providers._quirks import RESPONSES, Quirk, known_quirks, limit_of, remedy_for
from agentscratch.providers._responses import from_responses, to_responses

if TYPE_CHECKING:
    import httpx2

LIMIT = "_limit"  # in a reply's first chunk: the `max_tokens` that was sent in the end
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


def _headers(url: str, key: str, given: Mapping[str, str]) -> dict[str, str]:
    headers = {"accept": "application/json", "content-type": "application/json"}
    headers["user-agent"] = "agentscratch"
    if _origin(url) == _origin(_home()):
        for name, variable in (("organization", "ORG_ID"), ("project", "PROJECT_ID")):
            if value := os.environ.get(f"OPENAI_{variable}", "").strip():
                headers[f"openai-{name}"] = value
        headers |= header_lines(os.environ.get("OPENAI_CUSTOM_HEADERS", ""))
        check_headers(headers)
    if key:
        headers["authorization"] = f"Bearer {key}"
    return headers | {name.lower(): value for name, value in given.items()}


def _objects(response: "httpx2.Response") -> Generator[Any, None, None]:
    "The JSON in a response: its events or, from a server that ignores `stream`, the whole reply."
    import httpx2

    kind = response.headers.get("content-type", "")
    if not response.is_success:
        response.read()
        try:
            body = response.json()
        except ValueError:
            body = response.text.strip()
        if not (reply := reply_in(body)):
            raise chat_failure(body, response.status_code, retry_after(response.headers))
        yield reply
    elif "html" in kind:
        raise ProviderError("The server sent a web page. Check the base URL.", status=200)
    elif kind.startswith("application/json"):
        yield json.loads(response.read())
    else:
        response.headers["content-type"] = "text/event-stream"  # some proxies lose this
        for event in httpx2.EventSource(response, max_event_size=None):
            if event.data.startswith("[DONE]"):
                return
            if event.data:
                yield json.loads(event.data)


def _checked(chunk: Any) -> dict[str, Any]:
    if not isinstance(chunk, dict):
        raise ProviderError(f"The server sent a malformed chunk: {chunk!r:.200}")
    for holder in [chunk, *(chunk.get("choices") or [])]:
        if holder.get("error") or holder.get("finish_reason") == "error":
            if reply := reply_in(holder):
                return reply
            raise chat_failure(holder)
        if "message" in holder and "delta" not in holder:
            holder["delta"] = holder.pop("message")
    return chunk


def _chunks(http: "httpx2.Client", url: str, body: dict[str, Any]) -> _Chunks:
    import httpx2

    if by_responses := RESPONSES in body:
        url, body = f"{url}/responses", to_responses(body)
    else:
        messages = [{k: v for k, v in m.items() if k != ITEMS} for m in body["messages"]]
        url, body = f"{url}/chat/completions", body | {"messages": messages}
    content = json.dumps(body, separators=(",", ":")).encode()
    try:
        with http.stream("POST", url, content=content) as response:
            objects = _objects(response)
            yield from from_responses(objects) if by_responses else map(_checked, objects)
    except (httpx2.RequestError, OSError) as error:
        cause = str(error) or type(error).__name__
        raise ProviderError(f"The connection failed: {cause}") from error
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ProviderError("The server sent a chunk that is not JSON.") from error


class ChatServer:
    "A pool of connections to one OpenAI-compatible endpoint. Threads may share it."

    def __init__(
        self,
        base_url: str | None,
        api_key: str | None,
        timeout: float,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.url, key = _address_and_key(base_url, api_key)
        self._http = pool_for(
            self,
            timeout,
            headers=_headers(self.url, key, headers or {}),
            follow_redirects=False,  # the new address would get the user's headers too
            trust_env=not is_local(self.url),  # a proxy cannot reach this computer's servers
        )
        self._has_key, self._cuts = bool(key or headers), CutDetector()
        self._learnt: list[Quirk] = []

    def chunks(self, body: dict[str, Any]) -> _Chunks:
        "Yield the chunks of the reply to `body`, or raise `ProviderError`."
        if self._http.is_closed:
            raise RuntimeError("This client is closed. Make a new one.")
        known, learnt = known_quirks(self.url, body["model"]), self._learnt
        sent = reduce(lambda so_far, quirk: quirk(so_far), [*known, *learnt], body)
        while True:
            with closing(_chunks(self._http, self.url, sent)) as chunks:
                try:
                    first = next(chunks, {})
                except ProviderError as error:
                    quirk = remedy_for(error)
                    untried = quirk and all(quirk.fix is not other.fix for other in learnt)
                    if quirk and untried and (mended := quirk(sent)) != sent:
                        sent, learnt = mended, [*learnt, quirk]
                        self._learnt = [each for each in learnt if each.lasting]
                        continue
                    raise self._explained(error) from error.__cause__
                for chunk in chain([first | {LIMIT: limit_of(sent)}], chunks):
                    self._cuts.check(sent, chunk)
                    yield chunk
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
        self._http.close()
