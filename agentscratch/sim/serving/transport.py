"""An HTTP server on loopback, with room to misbehave.

It knows nothing about messages. It hands each request to one function and writes out what that
returns. It stands on `http.server` because the simulator must do what a web framework works hard to
prevent: stall, hang up, and send half of a body.
"""

import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

HOST = "127.0.0.1"
MAX_BODY = 32 * 1024 * 1024
LISTENING: set[int] = set()  # the ports of this process's simulators, so that views can name them


@dataclass(frozen=True)
class Request:
    "An HTTP request, with header names in lower case. `body` is `None` if it was too large."

    method: str
    path: str
    headers: dict[str, str]
    body: bytes | None


@dataclass(frozen=True)
class Response:
    """An HTTP response, whose `parts` are bytes to send and seconds to wait between them.

    It starts after `delay` seconds. One that is `broken` hangs up after its parts, without
    finishing the body, and one with no `status` hangs up without a word.
    """

    status: int | None
    parts: Sequence[bytes | float] = ()
    headers: dict[str, str] = field(default_factory=dict)
    chunked: bool = False
    broken: bool = False
    delay: float = 0


class _Handler(BaseHTTPRequestHandler):
    """One connection.

    A body that is too large is still read to its end, and thrown away. A client that is busy
    sending would otherwise see a broken pipe where it should see a 413.
    """

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Any

    def log_message(self, format: str, *args: Any) -> None:
        "Keep access logs out of the caller's output."

    def _read(self, size: int, body: bytearray) -> None:
        if size < 0:
            raise ValueError("a negative length")
        while size:
            data = self.rfile.read(min(size, 1 << 20))
            if not data:
                raise ConnectionError("the client left in the middle of its request")
            size -= len(data)
            if len(body) <= MAX_BODY:
                body += data

    def _body(self) -> bytes | None:
        body = bytearray()
        if self.headers.get("transfer-encoding", "").lower() == "chunked":
            while size := int(self.rfile.readline(1024).partition(b";")[0], 16):
                self._read(size, body)
                self.rfile.readline(1024)
            while self.rfile.readline(1024).strip():
                pass  # trailers
        else:
            self._read(int(self.headers.get("content-length", 0)), body)
        return bytes(body) if len(body) <= MAX_BODY else None

    def _send(self, response: Response) -> None:
        if self.server.closing.wait(response.delay) or response.status is None:
            raise ConnectionAbortedError
        self.send_response_only(response.status)
        for name, value in response.headers.items():
            self.send_header(name, value)
        if response.chunked:
            self.send_header("transfer-encoding", "chunked")
        else:
            size = sum(len(part) for part in response.parts if isinstance(part, bytes))
            self.send_header("content-length", str(size + response.broken))
        self.end_headers()
        for part in response.parts:
            if isinstance(part, bytes):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(part), part) if response.chunked else part)
            elif self.server.closing.wait(part):
                raise ConnectionAbortedError
        if response.broken:
            raise ConnectionAbortedError
        if response.chunked:
            self.wfile.write(b"0\r\n\r\n")

    def do_POST(self) -> None:
        try:
            body, path = self._body(), urlsplit(self.path).path
        except ValueError:
            self.send_error(400, "Malformed request")
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        self._send(self.server.respond(Request(self.command, path, headers, body)))

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST


class Server:
    """Listens on loopback from the moment it is made until it is closed.

    Each connection gets a daemon thread, so a forgotten server never keeps Python from exiting. The
    standard library's accept loop looks for a shutdown only twice a second, which every test would
    pay for. This one blocks, and `close` wakes it by connecting.
    """

    def __init__(self, port: int, respond: Callable[[Request], Response]) -> None:
        self.respond = respond
        self.closing = threading.Event()
        self._listener = socket.create_server((HOST, port), backlog=1024)
        self._listener.settimeout(None)
        self.port: int = self._listener.getsockname()[1]
        LISTENING.add(self.port)
        self._connections: set[socket.socket] = set()
        self._acceptor = threading.Thread(target=self._accept, name="simulator", daemon=True)
        self._acceptor.start()

    def _accept(self) -> None:
        while not self.closing.is_set():
            try:
                connection, address = self._listener.accept()
            except OSError:  # the client gave up, or file descriptors ran out for now
                self.closing.wait(0.05)
                continue
            self._connections.add(connection)
            threading.Thread(
                target=self._serve, args=(connection, address), name="simulator", daemon=True
            ).start()

    def _serve(self, connection: socket.socket, address: Any) -> None:
        server: Any = self
        try:
            with connection, suppress(OSError):  # either side may hang up at any time
                _Handler(connection, address, server)
        finally:
            self._connections.discard(connection)

    def close(self) -> None:
        "Stop listening, and drop every open connection."
        self.closing.set()
        LISTENING.discard(self.port)
        with suppress(OSError):
            socket.create_connection((HOST, self.port), timeout=1).close()
        self._acceptor.join(timeout=5)
        self._listener.close()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
