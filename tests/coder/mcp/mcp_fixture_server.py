"""An MCP server for the tests.

`http PORT_FILE` serves both HTTP transports with the mcp package, and `official` serves stdio with
it. Otherwise it is a hand-written stdio server, which starts at once. Its arguments name its flaws.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

FLAWS = sys.argv[1:]
GIF = "R0lGODlhAQABAAAAACw="


def official():
    import asyncio

    from mcp.server import MCPServer

    server = MCPServer("official", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int) -> int:
        "Add two numbers."
        return a + b

    @server.tool()
    async def nap(seconds: float) -> str:
        await asyncio.sleep(seconds)
        return "awake"

    return server


def serve_http(port_file):
    import socket

    import uvicorn
    from starlette.responses import Response

    modern, legacy = official().streamable_http_app(), official().sse_app()

    seen, forgotten, down = set(), set(), set()

    def forgetful(scope):
        "A test can make it forget its sessions, count them, or be down for a while."
        if scope["path"] == "/forget":
            forgotten.update(seen)
        if scope["path"] == "/toggle":
            down.symmetric_difference_update({True})
        if scope["path"] in ("/forget", "/toggle", "/count"):
            return Response(str(len(seen)))
        if session := dict(scope["headers"]).get(b"mcp-session-id"):
            seen.add(session)
        return Response(status_code=404) if down or session in forgotten else None

    async def app(scope, receive, send):
        if scope["type"] == "http" and (b"authorization", b"Bearer sesame") not in scope["headers"]:
            return await Response(status_code=401)(scope, receive, send)
        if scope["type"] == "http" and (response := forgetful(scope)):
            return await response(scope, receive, send)
        await (modern if scope.get("path", "/mcp") == "/mcp" else legacy)(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    Path(port_file).write_text(f"{listener.getsockname()[1]}\n")
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


def entry(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}} | more


def list_tools(params):
    if "odd" not in FLAWS:
        names = ["reply", "about", "hang", "die", "spawn", "refuse"]
        return {"tools": [*map(entry, names), entry("search", annotations={"readOnlyHint": True})]}
    if params.get("cursor"):
        return {"tools": [entry("a_b"), entry("x" * 100), entry("a.b")], "nextCursor": "more"}
    bad = [
        entry("either", inputSchema={"anyOf": [{"type": "object"}]}),
        entry("mixed", inputSchema={"type": "object", "anyOf": [{"required": ["a"]}]}),
        entry("typo", inputSchema={"type": "object", "properties": {"a": {"type": "text"}}}),
        {"description": "No name."},
        7,
    ]
    return {"tools": [entry("a.b"), *bad, {"name": "bare"}], "nextCursor": "more"}


def call_tool(name, arguments):
    text = name
    if name == "reply":
        return arguments["result"]
    if name == "hang":
        Path("hanging").touch()
        return None
    if name == "die":
        sys.exit("Out of cheese.")
    if name == "about":
        facts = {"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ), "seen": SEEN}
        text = json.dumps(facts)
    if name == "spawn":
        stubborn = ["sh", "-c", "trap '' TERM; exec sleep 60"]
        text = str(subprocess.Popen(stubborn, start_new_session=arguments["detached"]).pid)
    return {"content": [{"type": "text", "text": text}]}


def answer(method, params):
    able = {} if "toolless" in FLAWS else {"tools": {}}
    if method == "initialize" and "modern" not in FLAWS:
        me = {"name": "fixture", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": able, "serverInfo": me}
    if method == "server/discover" and "modern" in FLAWS:
        return {"supportedVersions": ["2026-07-28"], "capabilities": able}
    if method == "tools/list" and able:
        return list_tools(params)
    if method == "tools/call" and params["name"] != "refuse":
        return call_tool(params["name"], params.get("arguments"))
    raise LookupError


SEEN = []


def serve_stdio():
    if "deaf" in FLAWS:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    Path(f"{os.getpid()}.pid").touch()
    while "mute" in FLAWS or ("meet" in FLAWS and len(list(Path().glob("*.pid"))) < 3):
        time.sleep(0.01)
    for line in sys.stdin:
        if "noisy" in FLAWS:
            print("log " * 500_000, file=sys.stderr, flush=True)
            print("Listening!", flush=True)
        message = json.loads(line)
        SEEN.append(message["method"])
        if "id" not in message:
            continue
        try:
            if (result := answer(message["method"], message.get("params") or {})) is None:
                continue
            newer = {"resultType": "complete", "ttlMs": 0, "cacheScope": "public"}
            body = {"result": result | newer if "modern" in FLAWS else result}
        except LookupError:
            body = {"error": {"code": -32601, "message": "Not today."}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | body), flush=True)
    if "deaf" in FLAWS:
        time.sleep(60)


if __name__ == "__main__":
    if FLAWS[:1] == ["http"]:
        serve_http(FLAWS[1])
    elif FLAWS == ["official"]:
        official().run()
    else:
        serve_stdio()
