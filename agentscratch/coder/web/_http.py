"""Ask a given address for a URL, and take only so much.

Two parsers can disagree about where a strange URL points. So a URL is parsed once, by the library
that will send it, and every check is made on the result.
"""

import zlib
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agentscratch import __version__
from agentscratch._runtime.aio import wait_for
from agentscratch._runtime.failures import ToolError

if TYPE_CHECKING:
    import httpx2


def parse_url(text: str, base: "httpx2.URL | None" = None) -> "httpx2.URL":
    "An http or https URL. `text` may be relative to `base`."
    import httpx2

    try:
        url = base.join(text.strip()) if base else httpx2.URL(text.strip())
        usable = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 65536
    except (httpx2.InvalidURL, ValueError):
        usable = False
    if not usable:
        raise ToolError(f"{text[:200]!r} is not a whole URL that starts with https:// or http://.")
    if url.userinfo:
        raise ToolError("A URL with a user name or password in it is not fetched.")
    return url


def host_and_port(url: "httpx2.URL") -> tuple[str, int]:
    return url.raw_host.decode("ascii"), url.port or (443 if url.scheme == "https" else 80)


# A megabyte of gzip can unpack to a gigabyte, so we unpack it ourselves and stop at the limit.
def unpack(data: bytes, encoding: str, limit: int) -> bytes:
    "At most `limit` bytes of a body, of which `data` is all, or at least the first `limit` bytes."
    if encoding in ("", "identity") or not data:
        return data[:limit]
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise ToolError(f"The page is compressed as {encoding[:40]!r}, which was not asked for.")
    for header in (32 + zlib.MAX_WBITS, -zlib.MAX_WBITS):  # gzip's or zlib's, or none
        with suppress(zlib.error):
            stream = zlib.decompressobj(header)
            body = stream.decompress(data, limit)
            for _ in range(1000):  # gzip may come in several parts
                if len(body) == limit or not (rest := stream.unused_data).startswith(b"\x1f\x8b"):
                    if stream.eof or limit <= max(len(body), len(data)):
                        return body
                    break
                stream = zlib.decompressobj(header)
                body += stream.decompress(rest, limit - len(body))
    raise ToolError("The page's compressed data is damaged.")


@dataclass(frozen=True)
class Page:
    "One response. `cut` means that its body went on past the limit."

    url: "httpx2.URL"
    status: int
    location: str = ""  # where a redirect leads
    content_type: str = ""
    body: bytes = b""
    cut: bool = False


# We connect to an address that the caller has checked. The host's name is still sent, and is still
# what its certificate must match. A bare transport has no cookies, proxies or saved passwords, and
# follows no redirects. The request is asynchronous only so that it can be cancelled at any point.
async def _get(url: "httpx2.URL", address: str, max_bytes: int) -> Page:
    import httpx2

    headers = {
        "Host": url.netloc.decode("ascii"),
        "User-Agent": f"agentscratch/{__version__}",
        "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
        "Accept-Encoding": "gzip",
    }
    options = {"sni_hostname": host_and_port(url)[0], "timeout": {"connect": 8}}
    request = httpx2.Request(
        "GET", url.copy_with(host=address), headers=headers, extensions=options
    )
    plain = url.scheme == "http"  # it has no certificate, and the authorities are slow to load
    async with (
        httpx2.AsyncHTTPTransport(verify=not plain) as transport,
        aclosing(await transport.handle_async_request(request)) as response,
    ):
        if response.has_redirect_location:
            return Page(url, response.status_code, response.headers["location"])
        raw = bytearray()
        async for chunk in response.aiter_raw():
            raw += chunk
            if len(raw) > max_bytes:
                break
    encoding = response.headers.get("content-encoding", "").strip().lower()
    body = unpack(bytes(raw), encoding, max_bytes + 1)
    kind, cut = response.headers.get("content-type", ""), max(len(raw), len(body)) > max_bytes
    return Page(url, response.status_code, "", kind, body[:max_bytes], cut)


def get(url: "httpx2.URL", addresses: Sequence[str], max_bytes: int) -> Page:
    "Request `url` from the first of `addresses` that can be reached."
    import httpx2

    for address in addresses:
        try:
            return wait_for(_get(url, address, max_bytes))
        except httpx2.TransportError as error:
            problem = str(error) or type(error).__name__
            if not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
                break
    raise ToolError(f"The request to {url.host} failed: {problem}")
