"""A web server on this machine, for the tests of the web tools and for released lessons.

Each page is a body with its headers. A page can be made slow, by sending it a byte at a time.
"""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer


class _Handler(BaseHTTPRequestHandler):
    server: "Site"

    def do_GET(self) -> None:
        self.server.requests.append((self.path, dict(self.headers)))
        body, status, headers, pause = self.server.pages.get(self.path, (b"Not here.", 404, {}, 0))
        with suppress(OSError):  # the reader has gone
            self.send_response_only(status)
            for name, value in {"Content-Length": str(len(body)), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [bytes([byte]) for byte in body] if pause else [body]:
                self.wfile.write(piece)
                time.sleep(pause)


class Site(ThreadingTCPServer):
    "A running server on 127.0.0.1. `requests` has the path and headers of each request so far."

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_address[1]}"
        self.pages: dict[str, tuple[bytes, int, Mapping[str, str], float]] = {}
        self.requests: list[tuple[str, dict[str, str]]] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def add(
        self, path: str, body: str | bytes = "", *, status: int = 200, pause: float = 0, **more: str
    ) -> str:
        "Publish a page and return its URL. Other keywords are headers, such as `content_type`."
        headers = {"content_type": "text/html"} | more
        named = {name.replace("_", "-").title(): value for name, value in headers.items() if value}
        self.pages[path] = body.encode() if isinstance(body, str) else body, status, named, pause
        return f"http://{self.host}{path}"

    def close(self) -> None:
        self.shutdown()
        self.server_close()
