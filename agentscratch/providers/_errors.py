"""Read each server's way of saying no.

An error may be an object, a string or a list, and may come under HTTP 200 with its real status
inside. Two kinds are not failures of the request at all, but replies that went wrong.
"""

import json
import math
import re
from contextlib import suppress
from typing import Any

from agentscratch._wire.errors import ContextFull, ProviderError
from agentscratch._wire.overflow import is_overflow

_Json = dict[str, Any]

# One request is over a whole minute's allowance, so no wait would help. Groq calls it a 413, and
# OpenAI a 429.
OVER_A_MINUTE = r"too large .{0,200}tokens per min.{0,20}Limit (\d{1,12}), Requested (\d{1,12})"


def _error_in(body: Any) -> tuple[Any, _Json]:
    body = body[0] if isinstance(body, list) and body else body
    error = (body.get("error") or body) if isinstance(body, dict) else body
    return error, error if isinstance(error, dict) else {}


def chat_failure(body: Any, status: int | None = None, wait: float | None = None) -> ProviderError:
    "The exception for an error body. With no `status`, the body's own code is used."
    error, fields = _error_in(body)
    message = str(fields.get("message") or error or "The server gave no reason.")
    if isinstance(fields.get("metadata"), dict) and fields["metadata"].get("raw"):
        message += f": {fields['metadata']['raw']}"  # a router's note of what its provider said
    message = message[:2000]
    if delay := re.search(r"retryDelay\W+([\d.]+s)", str(fields.get("details"))):
        message += f" (Retry in {delay[1]}.)"  # Google's. The client reads a wait from the words.
    labels = f"{fields.get('type')} {fields.get('code')}"
    if status is None:
        code = re.search(r"\b[45]\d\d$", labels)
        named = 429 if "rate_limit" in labels else 400 if "invalid_" in labels else 500
        status = int(code[0]) if code else named
    if status == 413 or re.search(OVER_A_MINUTE, message):
        return ContextFull(message, status=413)
    if status != 429 and is_overflow(f"{labels} {message}"):
        return ContextFull(message, status=400)
    wait = math.inf if "insufficient_quota" in labels else wait
    return ProviderError(message, status=status, retry_after=wait)


# Groq checks a call against its tool's schema, and answers a bad one with an error. We hand the
# call on, so that the agent's own checks tell the model what was wrong and it can try again.
# OpenRouter can end a stream that reached `max_tokens` with an error beside its usage.
def reply_in(body: Any) -> _Json | None:
    "The last chunk of a reply, if that is what this error body amounts to."
    _, fields = _error_in(body)
    if fields.get("message") == "Token limit reached" and "usage" in body:
        return {"choices": [{"finish_reason": "length"}], "usage": body["usage"]}
    if fields.get("code") != "tool_use_failed":
        return None
    written = str(fields.get("failed_generation") or "")
    function = {"name": "", "arguments": f"Rejected ({fields.get('message')}): {written}"}
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        call = json.loads(written)
        function = {"name": str(call["name"]), "arguments": call["arguments"]}
    delta = {"tool_calls": [{"index": "failed", "function": function}]}
    return {"choices": [{"delta": delta, "finish_reason": "tool_calls"}]}
