"""A server for timing, which checks nothing and so costs little however long the history is.

The base URL is the script: `/30/8/nap` asks for eight calls of `nap` in each of 30 replies. The
place in it is read from the last call id in the request, so a client that uses the API's
server-held threads and sends only its new messages is served too.
"""

import re

from agentscratch.sim.serving.endpoint import deliver
from agentscratch.sim.serving.faults import Fault
from agentscratch.sim.serving.transport import HOST, Request, Response, Server

ANSWER = "That was the last step, and all the work is done."
PARAMETERS = {"read": "page", "nap": "number"}


def respond(request: Request) -> Response:
    _, steps, calls, tool, *_ = request.path.split("/")
    body = request.body or b""
    last = re.compile(rb"toolu_(\d+)").match(body, max(0, body.rfind(b"toolu_")))
    step = int(last[1]) + 1 if last else 1
    uses = [
        {
            "type": "tool_use",
            "id": f"toolu_{step}_{index}",
            "name": tool,
            "input": {PARAMETERS[tool]: step + index},
        }
        for index in range(int(calls) if step <= int(steps) else 0)
    ]
    message = {
        "id": f"msg_{step}",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-5-5",
        "content": [{"type": "text", "text": "I will look at that." if uses else ANSWER}, *uses],
        "stop_reason": "tool_use" if uses else "end_turn",
        "stop_sequence": None,
        "stop_details": None,
        "usage": {"input_tokens": len(body) // 4, "output_tokens": 20},
    }
    streamed = b'"stream":true' in body or b'"stream": true' in body
    return deliver(message, None, {"stream": streamed}, Fault())


class Lean(Server):
    def __init__(self) -> None:
        super().__init__(0, respond)

    def url(self, steps: int, calls: int = 1, tool: str = "read") -> str:
        return f"http://{HOST}:{self.port}/{steps}/{calls}/{tool}"
