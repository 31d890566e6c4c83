"""Start a new session when a server over HTTP has forgotten ours, as after a restart.

The specification has a client answer a 404 by initialising again, and the `mcp` package does not.
We do it underneath the package, where calls that are under way on other connections lose nothing.
"""

import asyncio
import json
from collections.abc import Callable
from typing import Any

import httpx2

SESSION = "mcp-session-id"
GREETINGS = ("initialize", "notifications/initialized")


class RenewingClient(httpx2.AsyncClient):
    "Keeps the greeting that it sent, to send again. A request that got the 404 was never run."

    def __init__(self, renewed: Callable[[], None], **options: Any) -> None:
        super().__init__(**options)
        self._renewed, self._renewing = renewed, asyncio.Lock()
        self._greeting: dict[str, httpx2.Request] = {}
        self._session: str | None = None  # in place of the first, which the package goes on sending

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        method = json.loads(await request.aread()).get("method") if request.method == "POST" else ""
        if method in GREETINGS:
            self._greeting[method] = request
        tried = self._session
        response = await self._in_session(tried, request, options)
        if response.status_code == 404 and method == "tools/call" and SESSION in request.headers:
            await response.aread()  # which frees its connection
            async with self._renewing:  # parallel calls share one new session
                if self._session == tried:
                    await self._renew()
            if self._session != tried:
                return await self._in_session(self._session, request, options)
        return response

    async def _in_session(
        self, session: str | None, request: httpx2.Request, options: dict[str, Any]
    ) -> httpx2.Response:
        if session:
            request.headers[SESSION] = session
        elif session is not None:  # the server has come back as one that keeps no sessions
            request.headers.pop(SESSION, None)
        return await super().send(request, **options)

    async def _renew(self) -> None:
        "If the server refuses, the next call tries again."
        session = ""
        for request in self._greeting.values():
            response = await self._in_session(session, request, {})
            if not response.is_success:
                return
            session = response.headers.get(SESSION, session)
        self._session = session
        self._renewed()
