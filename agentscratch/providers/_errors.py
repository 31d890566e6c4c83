"""Read each server's way of saying no, and reword a request when that is all it takes.

An error may be an object, a string or a list, and may come under HTTP 200 with its real status
inside. Overflow is the one that an agent must recognise, and no two servers word it alike.
"""

import math
import re
from collections.abc import Callable
from typing import Any

from agentscratch._runtime.failures import log
from agentscratch._wire.errors import ContextFull, ProviderError

_Json = dict[str, Any]


_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (context|prompt) length"
    r"|(prompt|input) is too long|exceeds?\b.{0,30}context (limit|size|window|length)"
    r"|context size has been exceeded|input token count.{0,30}exceeds",
    re.I,
)


def chat_failure(body: Any, status: int | None = None, wait: float | None = None) -> ProviderError:
    "The exception for an error body. With no `status`, the body's own code is used."
    body = body[0] if isinstance(body, list) and body else body
    error = body.get("error", body) if isinstance(body, dict) else body
    fields = error if isinstance(error, dict) else {}
    message = str(fields.get("message") or error or "The server gave no reason.")
    if isinstance(fields.get("metadata"), dict) and fields["metadata"].get("raw"):
        message += f": {fields['metadata']['raw']}"  # a router's note of what its provider said
    labels = f"{fields.get('type')} {fields.get('code')}"
    if status is None:
        code = re.search(r"\b[45]\d\d$", labels)
        status = int(code[0]) if code else 400 if "invalid_request" in labels else 500
    if status == 413 or (status != 429 and _OVERFLOW.search(f"{labels} {message}")):
        return ContextFull(message[:2000], status=413 if status == 413 else 400)
    wait = math.inf if "insufficient_quota" in labels else wait
    return ProviderError(message[:2000], status=status, retry_after=wait)


# A few complaints can be met without asking anybody. In particular, a conversation that began
# elsewhere may have pictures that this model cannot see, or calls with no reasoning beside them. It
# must not be stuck for that.
def newer_limit(body: _Json) -> _Json:
    "`body` with `max_tokens` under the name that OpenAI's own reasoning models insist on."
    return {"max_completion_tokens" if k == "max_tokens" else k: v for k, v in body.items()}


def _no_stream_options(body: _Json) -> _Json:
    return {name: value for name, value in body.items() if name != "stream_options"}


def _some_reasoning(body: _Json) -> _Json:
    blank = {"reasoning_content": " "}
    messages = [blank | m if m["role"] == "assistant" else m for m in body["messages"]]
    return body | {"messages": messages}


def no_attachments(body: _Json) -> _Json:
    "`body` with a note in place of each image and file."
    note, messages = "[An attachment was left out: this model cannot read it.]", []
    for message in body["messages"]:
        if isinstance(message["content"], list):
            log.warning("%s cannot read attachments, so they were left out.", body["model"])
            text = "\n\n".join(part.get("text", note) for part in message["content"])
            message = message | {"content": text}
        messages.append(message)
    return body | {"messages": messages}


Remedy = Callable[[_Json], _Json]
_MEDIA = r"\b(image|vision|multimodal|file)"
_REMEDIES: dict[str, Remedy] = {
    r"max_tokens.*max_completion_tokens": newer_limit,
    r"stream_options": _no_stream_options,
    r"reasoning_content.*(missing|passed back)|missing.*reasoning_content": _some_reasoning,
    rf"{_MEDIA}.{{0,30}}(not|only) supported": no_attachments,
    rf"(support|not a|variant)\b.{{0,20}}{_MEDIA}": no_attachments,
}


def remedy_for(error: ProviderError) -> Remedy | None:
    "A change to the request that may answer `error`."
    if error.status not in (400, 404, 422, 500) or isinstance(error, ContextFull):
        return None
    found = (fix for words, fix in _REMEDIES.items() if re.search(words, error.message, re.I))
    return next(found, None)
