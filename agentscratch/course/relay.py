"""A loopback server that holds the real key and enforces the spending cap.

The lessons call the model by raw HTTP, through the SDK, through claudette and through our own
`Client`, and learners will think of other ways. A cap inside any one of those would miss the rest.
What they all share is the wire, so the cap goes there: callers get a stand-in key that works only
here, and the relay swaps it for the real one while there is money left.

An `Upstream` is replaced whole when the settings change, so a call in progress never sees one
server's address with another's key. Its secrets stay out of its `repr`, because notebook outputs
get shared. One with a bridge is a server of another format, and the bridge does the calling and the
counting.

A call's cost is known only afterwards, so the calls under way when the cap is reached still finish.
The next one never leaves this computer.
"""

import json
import secrets
import socketserver
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import TYPE_CHECKING, Any

import httpx2

from agentscratch.course.meter import Meter, has_price

if TYPE_CHECKING:
    from agentscratch.course.bridge import Bridge


@dataclass(frozen=True)
class Upstream:
    "A server to forward to. With `max_cost=None` it is free, and nothing is metered."

    url: str = field(repr=False)
    key: str = field(repr=False)
    max_cost: float | None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    bridge: "Bridge | None" = field(default=None, repr=False)
    is_token: bool = False  # `key` is one that only the `authorization` header can carry


# A refusal is sent in the API's own error format, so every client shows its message. The status for
# money is 402, which no client retries.
class _Refusal(Exception):
    def __init__(self, status: int, kind: str, message: str) -> None:
        self.status = status
        self.body = {"type": "error", "error": {"type": kind, "message": message}}


def _check_cap(spent: float, max_cost: float) -> None:
    if spent >= max_cost:
        message = (
            f"The course's spending cap is reached: ${spent:.4f} spent of ${max_cost:g}. "
            "To go on, raise max_cost in settings.ini (or AGENTSCRATCH_MAX_COST, if you set "
            "that) and run `course = start()` again."
        )
        raise _Refusal(402, "billing_error", message)


# The cap is only as good as the meter, so whatever the meter cannot price does not go out. That
# means a model missing from the price table, and any endpoint other than these: a batch, for one,
# is billed long after its reply.
def _is_free(method: str, path: str) -> bool:
    if method == "GET":
        return path == "/v1/models"
    return path == "/v1/messages/count_tokens"


def _priced_request(method: str, path: str, body: bytes) -> dict[str, Any]:
    if (method, path) != ("POST", "/v1/messages"):
        message = f"The course's spending cap cannot meter {method} {path}, so it was not sent."
        raise _Refusal(403, "permission_error", message)
    try:
        request: dict[str, Any] = json.loads(body)
        usable = isinstance(request["model"], str) and type(request["max_tokens"]) is int
    except (ValueError, LookupError, TypeError):
        usable = False
    if not usable:
        message = "The request must be a JSON object with a `model` and a whole `max_tokens`."
        raise _Refusal(400, "invalid_request_error", message)
    if not has_price(request["model"]):
        raise _Refusal(402, "billing_error", unpriced_message(request["model"]))
    return request


def unpriced_message(model: str) -> str:
    "Why `model` cannot be used live, and what to do about it."
    return (
        f"No price is known for the model {model!r}, so the spending cap could not count it. "
        "Check its spelling, choose another, or run `pip install --upgrade genai-prices`. For the "
        "model in settings.ini, you can give the dollars per million input and output tokens "
        "there, as in `prices = 2, 10`."
    )


# Headers that describe one connection do not belong on the next. A key goes out in whichever
# header the caller used for the stand-in. That stand-in is random, so a web page or another user on
# this computer cannot spend through the relay by finding its port.
_NOT_FORWARDED = {
    *("host", "connection", "keep-alive", "expect", "upgrade", "proxy-authorization"),
    *("content-length", "transfer-encoding", "content-encoding", "accept-encoding"),
    *("authorization", "x-api-key"),
}


def _outgoing(headers: Mapping[str, str], stand_in: str, upstream: Upstream) -> dict[str, str]:
    kept = {name: value for name, value in headers.items() if name not in _NOT_FORWARDED}
    for name, prefix in (("x-api-key", ""), ("authorization", "Bearer ")):
        if secrets.compare_digest(headers.get(name, "").encode(), (prefix + stand_in).encode()):
            name, prefix = ("authorization", "Bearer ") if upstream.is_token else (name, prefix)
            return {**kept, name: prefix + upstream.key, **upstream.headers}
    message = "The course's relay takes only `course.key`. It adds your real key itself."
    raise _Refusal(401, "authentication_error", message)


# A reply is passed on chunk by chunk, as it arrives. Two details keep the count honest. The charge
# is made *before* the caller gets the end of the reply, or a quick loop could slip its next call in
# first. And when a caller hangs up, we read on to the end, since that is where the usage is.
class _Handler(BaseHTTPRequestHandler):
    server: "Relay"
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.close_connection = True
        with suppress(ConnectionError):
            try:
                self._forward(self.server.upstream)
            except _Refusal as refusal:
                self._refuse(refusal)

    do_GET = do_POST

    def _forward(self, upstream: Upstream) -> None:
        body, path, request = self._body(), self.path.partition("?")[0], None
        incoming = {name.lower(): value for name, value in self.headers.items()}
        headers = _outgoing(incoming, self.server.key, upstream)
        if upstream.max_cost is not None and not _is_free(self.command, path):
            request = None if upstream.bridge else _priced_request(self.command, path, body)
            _check_cap(self.server.spent, upstream.max_cost)
        if upstream.bridge:
            self._pass_on(
                upstream.bridge.answer(self.command, path, body, self.server.charge), None
            )
            return
        url = upstream.url.rstrip("/") + self.path
        try:
            with self.server.http.stream(self.command, url, headers=headers, content=body) as reply:
                self._pass_on(reply, request if reply.is_success else None)
        except httpx2.HTTPError as error:
            message = f"The course's relay could not reach the API ({type(error).__name__})."
            raise _Refusal(502, "api_error", message) from None

    def _pass_on(self, reply: httpx2.Response, request: dict[str, Any] | None) -> None:
        streamed = "text/event-stream" in reply.headers.get("content-type", "")
        meter = Meter(request, streamed) if request else None
        kept = {name: value for name, value in reply.headers.items() if name not in _NOT_FORWARDED}
        self._begin(reply.status_code, {**kept, "transfer-encoding": "chunked"})
        ending = b"0\r\n\r\n"
        try:
            for chunk in filter(None, reply.iter_bytes()):
                if meter:
                    meter.feed(chunk)
                    if meter.ended:
                        self.server.charge(meter.cost())
                        meter = None
                self._write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        except httpx2.HTTPError:
            ending = b""  # A reply that was cut must look cut to the caller too.
        if meter:
            self.server.charge(meter.cost())
        self._write(ending)

    def _body(self) -> bytes:
        length = self.headers.get("content-length", "0")
        if "transfer-encoding" in self.headers or not length.isdecimal():
            raise _Refusal(411, "invalid_request_error", "The relay needs a Content-Length.")
        return self.rfile.read(int(length))

    def _refuse(self, refusal: _Refusal) -> None:
        body = json.dumps(refusal.body).encode()
        headers = {"content-type": "application/json", "content-length": str(len(body))}
        retry = "true" if refusal.status >= 500 else "false"
        self._begin(refusal.status, {**headers, "x-should-retry": retry})
        self._write(body)

    def _begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response_only(status)
        for name, value in {**headers, "connection": "close"}.items():
            self.send_header(name, value)
        with suppress(OSError):
            self.end_headers()

    def _write(self, data: bytes) -> None:
        with suppress(OSError):
            self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        "Keep the access log out of the notebook."


# The server itself keeps the total. Its threads are daemons, so a forgotten relay never keeps a
# kernel alive.
class Relay(socketserver.ThreadingTCPServer):
    "Serves at `url` from the moment it is made. Callers give `key`; `spent` is in dollars."

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream: Upstream) -> None:
        self.http = httpx2.Client(timeout=httpx2.Timeout(600, connect=10))
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.key = f"course-relay-{secrets.token_hex(16)}"
        self.spent = 0.0
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def charge(self, dollars: float) -> None:
        "Add one reply's cost to `spent`."
        with self._lock:
            self.spent += dollars

    def close(self) -> None:
        "Stop serving."
        self.shutdown()
        self.server_close()
        self.http.close()
