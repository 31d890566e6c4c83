"""What some servers need of a request, as a table.

Each row has a change to the body of a chat request, and says when to make it: from the start, for
a host or model that is known to need it, or in answer to a complaint. Going by the complaint also
covers the gateways and self-hosted copies of a model, whose addresses we cannot know.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any
from urllib.parse import urlsplit

from agentscratch._runtime.failures import log
from agentscratch._wire.errors import ContextFull, ProviderError
from agentscratch.providers._errors import OVER_A_MINUTE

_Json = dict[str, Any]
Remedy = Callable[[_Json], _Json]

RESPONSES = "_responses"  # in a body, this sends it to the Responses API
_SMALLEST_REPLY = 256


def _without(fields: _Json, name: str) -> _Json:
    return {key: value for key, value in fields.items() if key != name}


def newer_limit(body: _Json) -> _Json:
    "`body` with `max_tokens` under the name that OpenAI's own reasoning models insist on."
    return {"max_completion_tokens" if k == "max_tokens" else k: v for k, v in body.items()}


def limit_of(body: _Json) -> int:
    return int(body.get("max_completion_tokens") or body.get("max_tokens") or 0)


def _smaller_limit(body: _Json, allowed: str, requested: str) -> _Json:
    "If no useful reply would fit, it is the prompt that must shrink, and `body` is left alone."
    room = int(0.9 * (limit_of(body) - int(requested) + int(allowed)))
    name = "max_tokens" if "max_tokens" in body else "max_completion_tokens"
    return body | {name: room} if room >= _SMALLEST_REPLY else body


def _by_responses(body: _Json) -> _Json:
    return body | {RESPONSES: True}


def _no_summary(body: _Json) -> _Json:
    return body | {"reasoning": body.get("reasoning", {}) | {"summary": None}}


def _nested_effort(body: _Json) -> _Json:
    if "reasoning_effort" not in body:
        return body
    reasoning = {"effort": body["reasoning_effort"]} | body.get("reasoning", {})
    return _without(body, "reasoning_effort") | {"reasoning": reasoning}


def _no_stream_options(body: _Json) -> _Json:
    return _without(body, "stream_options")


def _loose_schema(body: _Json) -> _Json:
    form = body.get("response_format", {})
    if "json_schema" not in form:
        return body
    loose = form["json_schema"] | {"strict": False}
    return body | {"response_format": form | {"json_schema": loose}}


def _some_reasoning(body: _Json) -> _Json:
    blank = {"reasoning_content": " "}
    messages = [blank | m if m["role"] == "assistant" else m for m in body["messages"]]
    return body | {"messages": messages}


def _some_signature(body: _Json) -> _Json:
    "Gemini signs the first call of a reply. This is Google's stand-in for a lost signature."
    blank = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
    messages = [
        m | {"tool_calls": [blank | calls[0], *calls[1:]]} if (calls := m.get("tool_calls")) else m
        for m in body["messages"]
    ]
    return body | {"messages": messages}


def _reply_after_results(body: _Json) -> _Json:
    messages = body["messages"][:1]
    for before, message in pairwise(body["messages"]):
        if (before["role"], message["role"]) == ("tool", "user"):
            messages.append({"role": "assistant", "content": "OK"})
        messages.append(message)
    return body | {"messages": messages}


def _marked(message: _Json) -> _Json:
    content = message["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
    for index in [index for index, part in enumerate(parts) if part.get("text")][-1:]:
        parts[index] = parts[index] | {"cache_control": {"type": "ephemeral"}}
        return message | {"content": parts}
    return message


def _cache_marks(body: _Json) -> _Json:
    "Marks where `Client` puts them: on the system prompt, and at the end of our last two turns."
    if "cache_control" in body:  # the user has a plan of their own
        return body
    roles = [message["role"] for message in body["messages"]]
    pairs = enumerate(pairwise([*roles, "assistant"]))
    ends = [i for i, (role, after) in pairs if role != "assistant" and after == "assistant"][-2:]
    messages = [
        _marked(message) if index in ends or message["role"] == "system" else message
        for index, message in enumerate(body["messages"])
    ]
    return body | {"messages": messages}


def _no_cache_marks(body: _Json) -> _Json:
    messages = [
        m | {"content": [_without(part, "cache_control") for part in m["content"]]}
        if isinstance(m["content"], list)
        else m
        for m in body["messages"]
    ]
    return body | {"messages": messages}


def no_attachments(body: _Json) -> _Json:
    "`body` with a note in place of each image and file."
    note, messages = "[An attachment was left out: this model cannot read it.]", []
    for message in body["messages"]:
        parts = message["content"]
        if isinstance(parts, list) and any("text" not in part for part in parts):
            log.warning("%s cannot read attachments, so they were left out.", body["model"])
            message = message | {"content": "\n\n".join(part.get("text", note) for part in parts)}
        messages.append(message)
    return body | {"messages": messages}


@dataclass(frozen=True, kw_only=True)
class Quirk:
    "A remedy, and when it is needed. Call it on a body."

    fix: Callable[..., _Json]  # takes the body, and then the complaint's groups
    known: str = ""  # a pattern for "host model", where it is needed from the start
    complaint: str = ""  # a pattern for the error that it answers
    lasting: bool = True  # once asked for, is it for later requests too?
    source: str
    groups: tuple[str, ...] = ()

    def __call__(self, body: _Json) -> _Json:
        return self.fix(body, *self.groups)


# "Recorded" is traffic in the test recordings of pydantic/pydantic-ai. Other names are on GitHub.
_MEDIA = r"\b(?:image|vision|multimodal|file)"
QUIRKS = (
    Quirk(
        fix=_by_responses,
        known=r"^(\w+\.)?api\.openai\.com gpt-(5\.([6-9]|\d\d)|[6-9]|[12]\d)(?!\d)",
        complaint=r"(?:use|only supported in) /?v1/responses",
        source="OpenAI: BerriAI/litellm pull 34569, and pipecat-ai/pipecat issue 4043",
    ),
    Quirk(
        fix=_no_summary,
        complaint=r"verified to generate reasoning summaries",
        source="OpenAI's error for an unverified organisation, as other clients' tests quote it",
    ),
    Quirk(
        fix=newer_limit,
        known=r"^api\.openai\.com ",
        complaint=r"max_tokens.*max_completion_tokens",
        source="OpenAI: recorded",
    ),
    Quirk(
        fix=_loose_schema,
        complaint=r"invalid (?:JSON )?schema for response_format",
        source="OpenAI, whose strict mode takes only part of JSON Schema: recorded without it",
    ),
    Quirk(
        fix=_smaller_limit,
        complaint=OVER_A_MINUTE,
        lasting=False,  # the next prompt has another size
        source="Groq, which counts max_tokens: zeeyado/koassistant.koplugin issue 106",
    ),
    Quirk(fix=_cache_marks, known=r"\banthropic/claude", source="OpenRouter: recorded"),
    Quirk(fix=_nested_effort, known=r"^openrouter\.ai ", source="OpenRouter: recorded"),
    Quirk(
        fix=_no_cache_marks,
        complaint=r"cache_control",
        source="OpenAI's format, which has no such field for a strict gateway to accept",
    ),
    Quirk(
        fix=_no_stream_options,
        complaint=r"stream_options",
        source="servers that are older than that field",
    ),
    Quirk(
        fix=_some_reasoning,
        complaint=r"reasoning_content.*(?:missing|passed back)|missing.*reasoning_content",
        source="DeepSeek's and Kimi's errors",
    ),
    Quirk(
        fix=_some_signature,
        complaint=r"missing a .?thought_signature",
        source="Gemini 3: karthink/gptel issue 1146, and jeremychone/rust-genai pull 115",
    ),
    Quirk(
        fix=_reply_after_results,
        complaint=r"Unexpected role \W*user\W* after role \W*tool",
        source="Mistral: mistralai/mistral-vibe issue 578. The 'OK' is recorded",
    ),
    Quirk(
        fix=no_attachments,
        complaint=rf"{_MEDIA}.{{0,30}}(?:not|only) supported"
        rf"|(?:support|not a|variant)\b.{{0,20}}{_MEDIA}",
        lasting=False,  # the complaint may have been about one file only
        source="llama.cpp's error for a model without sight, and its like",
    ),
)


def known_quirks(url: str, model: str) -> list[Quirk]:
    "What requests for this model at this address need from the start."
    name = f"{urlsplit(url).hostname} {model}"
    return [quirk for quirk in QUIRKS if quirk.known and re.search(quirk.known, name)]


def remedy_for(error: ProviderError) -> Quirk | None:
    "A change to the request that may answer `error`."
    overflow = isinstance(error, ContextFull) and error.status != 413
    if overflow or error.status not in (400, 404, 413, 422, 500):
        return None
    for quirk in QUIRKS:
        if quirk.complaint and (found := re.search(quirk.complaint, error.message, re.I)):
            return replace(quirk, groups=found.groups())
    return None
