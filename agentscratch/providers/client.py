"""Run the same agent on any OpenAI-compatible server.

The history stays in the Messages format. Each request is translated on its way out, and each reply
into the events that the Messages API would have sent, which `Client` can already read.
"""

import json
import math
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

from agentscratch._runtime.checks import check_limits, check_numbers
from agentscratch._wire.blocks import blocks_of, fresh_id
from agentscratch._wire.errors import ProviderError
from agentscratch._wire.text import plain
from agentscratch.client import Block, Client, Message, Prices, Schema
from agentscratch.providers._events import EventWriter
from agentscratch.providers._parts import (
    Reasoning,
    attachments_in,
    parts_of,
    simplified,
    text_in,
    with_reasoning,
)
from agentscratch.providers.connection import LIMIT, ChatServer

Json = dict[str, Any]


def chat_tool(schema: Schema) -> Json:
    function = {"name": schema["name"], "description": schema.get("description", "")}
    return {"type": "function", "function": function | {"parameters": schema["input_schema"]}}


def from_assistant(message: Message) -> Json:
    "With no text, the content is empty and not null, which some versions of Ollama reject."
    chat: Json = {"role": "assistant", "content": text_in(message["content"])}
    for block in blocks_of(message, "tool_use"):
        function = {
            "name": block["name"],
            "arguments": json.dumps(block["input"], ensure_ascii=False),
        }
        entry = {"id": block["id"], "type": "function", "function": function}
        chat.setdefault("tool_calls", []).append(entry)
    return with_reasoning(chat, message["content"])


def from_user(message: Message) -> Iterator[Json]:
    "A `tool` message for each result, then the rest. Those hold only text, so pictures move last."
    rest = []
    for result in blocks_of(message, "tool_result"):
        text = ("Error: " if result.get("is_error") else "") + text_in(result.get("content"))
        yield {"role": "tool", "tool_call_id": result["tool_use_id"], "content": text}
        rest += attachments_in(result.get("content"))
    if rest := rest + parts_of(message["content"]):
        yield {"role": message["role"], "content": rest}


def parse(arguments: str) -> Json | None:
    "The object that `arguments` spell, or `None` if they do not."
    try:
        value = json.loads(arguments.strip() or "{}", parse_constant=int)  # int refuses NaN
    except (ValueError, RecursionError):
        return None
    if value is None:  # "null" also means no arguments
        return {}
    return value if isinstance(value, dict) else None


def begins_another(call: Json, call_id: str, name: str, more: str) -> bool:
    """Whether a fragment with this id, name and text is a new call, though it has `call`'s index.

    Some servers give every call index 0, and some repeat the name in every fragment. So a name is
    not enough: it takes another name, another id, or a fresh `{` after whole arguments.
    """
    if not (name and call["name"]):
        return False
    if name != call["name"] or (call_id and call["id"] and call_id != call["id"]):
        return True
    return more.startswith("{") and call["arguments"] != "" and parse(call["arguments"]) is not None


def add_fragment(calls: list[Json], fragment: Json) -> None:
    "Extend the call that `fragment` belongs to, or begin a new one."
    index, call_id = fragment.get("index"), fragment.get("id") or ""
    function = fragment.get("function") or {}
    name, more = function.get("name") or "", function.get("arguments") or ""
    more = more if isinstance(more, str) else json.dumps(more)  # some servers send an object
    call = next((c for c in reversed(calls) if c["index"] == index), None)
    if call is None or begins_another(call, call_id, name, more):
        call = {"index": index, "id": "", "name": "", "arguments": ""}
        calls.append(call)
    call["id"], call["name"] = call["id"] or call_id, call["name"] or name
    call["arguments"] += more
    if "extra_content" in fragment:  # a signature, which Gemini wants back
        call["extra_content"] = fragment["extra_content"]


# Broken arguments are never guessed at. They stay in the call under this key, for the model to see.
BROKEN = "ERROR_these_arguments_were_not_a_valid_JSON_object"


def tool_use(call: Json, used_ids: set[str]) -> Block:
    arguments = parse(call["arguments"])
    return {
        "type": "tool_use",
        "id": fresh_id(str(call["id"]), used_ids),
        "name": call["name"] or "unnamed",
        "input": {BROKEN: call["arguments"]} if arguments is None else arguments,
    }


def stop_reason(finish_reason: str | None, blocks: list[Block]) -> str:
    """The order matters: a reply that was cut off is so however whole its calls look.

    Some servers say `stop` although there are calls. Broken arguments give the reason for which
    the agent runs none of a reply's calls and lets the model try again.
    """
    if not finish_reason:
        raise ProviderError("The stream ended before the reply was complete.")
    if finish_reason not in ("stop", "tool_calls", "function_call", "eos", "end_turn"):
        return {"length": "max_tokens", "content_filter": "refusal"}.get(
            finish_reason, finish_reason
        )
    if any(BROKEN in block["input"] for block in blocks):
        return "schema_enforcement_failed"
    return "tool_use" if blocks else "end_turn"


def refusal_details(choice: Json, said: str) -> Json:
    "Why a model declined, in its own words, or what the host's filter says that it found."
    results = choice.get("content_filter_results") or {}  # Azure's
    found = [name for name, result in results.items() if result and result.get("filtered")]
    filtered = choice.get("finish_reason") == "content_filter" and "content_filter"
    category = ", ".join(found) or (filtered and (choice.get("native_finish_reason") or filtered))
    return {"type": "refusal", "category": category or None, "explanation": said or None}


def read_cost(usage: Json) -> Json:
    "The dollars that a gateway reports. With the user's own key, its `cost` is only its fee."
    costs: list[Any] = [usage.get("cost")]
    if usage.get("is_byok"):
        costs.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    valid = [cost for cost in costs if type(cost) in (int, float) and 0 <= cost < math.inf]
    return {"cost": sum(valid)} if valid == costs else {}


def read_usage(usage: Json) -> dict[str, int]:
    "Usage under the Messages API's names. `prompt_tokens` alone includes the cached ones."
    prompt, details = int(usage["prompt_tokens"]), usage.get("prompt_tokens_details") or {}
    read = min(prompt, details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0)
    written = min(prompt - read, details.get("cache_write_tokens") or 0)
    beyond = (usage.get("total_tokens") or 0) - prompt  # some count reasoning only in the total
    return {
        "input_tokens": prompt - read - written,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": max(usage.get("completion_tokens") or 0, beyond),
    }


def to_chat(request: Json) -> Json:
    "A Messages request as a request for a streamed chat completion."
    system = text_in(request.get("system"))
    messages = [{"role": "system", "content": system}] if system else []
    for message in request["messages"]:
        is_reply = message["role"] == "assistant"
        messages += [from_assistant(message)] if is_reply else from_user(message)
    chat: Json = {
        name: request[name] for name in ("model", "max_tokens", "temperature") if name in request
    }
    if request.get("tools"):
        chat["tools"] = [chat_tool(schema) for schema in request["tools"]]
    config = request.get("output_config") or {}
    if config.get("effort"):
        chat["reasoning_effort"] = config["effort"]
    if isinstance(config.get("format"), dict):
        schema = {"name": "answer", "schema": config["format"].get("schema"), "strict": True}
        chat["response_format"] = {"type": "json_schema", "json_schema": schema}
    streamed = {"stream": True, "stream_options": {"include_usage": True}}  # or none is sent
    return chat | {"messages": simplified(messages)} | streamed


def with_options(chat: Json, options: Json) -> Json:
    "`chat` with `options` in it. Tools are appended, and `None` takes a field out."
    tools = [*chat.get("tools", ()), *(options.get("tools") or ())]
    unused = dict.fromkeys(("tools", "tool_choice", "parallel_tool_calls"))  # or they are refused
    merged = chat | options | ({"tools": tools} if tools else unused)
    return {name: value for name, value in merged.items() if value is not None}


def from_chat(chunks: Iterable[Json], request: Json) -> Iterator[Json]:
    "The chunks of a reply to `request`, as the events of a Messages stream."
    writer, reasoning = EventWriter(request), Reasoning()
    calls: list[Json] = []
    last: Json = {}  # the choice that has the finish reason
    facts: Json = {}
    usage, refusal, limit = None, "", request["max_tokens"]
    for chunk in chunks:
        limit = chunk.get(LIMIT, limit)
        if chunk.get("id") != "" or chunk.get("choices"):  # Azure opens with a blank chunk
            yield from writer.start(chunk.get("id"), chunk.get("model"))
        if (chunk.get("usage") or {}).get("prompt_tokens"):
            usage = read_usage(chunk["usage"])
        facts |= read_cost(chunk.get("usage") or {})
        for choice in chunk.get("choices") or []:
            delta, last = choice.get("delta") or {}, choice if choice.get("finish_reason") else last
            refusal += delta.get("refusal") or ""
            if thinking := reasoning.add(delta):
                yield from writer.thinking(thinking)
            if text := text_in(delta.get("content") or delta.get("refusal")):
                yield from writer.blocks(reasoning.take())
                yield from writer.text(text)
            for fragment in delta.get("tool_calls") or []:
                add_fragment(calls, fragment)
    used = {block["id"] for old in request["messages"] for block in blocks_of(old, "tool_use")}
    blocks = [tool_use(call, used) for call in calls]
    reason = stop_reason(last.get("finish_reason"), blocks)
    if reason == "max_tokens" and usage and usage["output_tokens"] < limit / 2:
        reason = "model_context_window_exceeded"  # `length` means this too
    yield from writer.blocks(reasoning.take(calls) + blocks)
    if refusal or reason == "refusal":
        reason, facts["details"] = "refusal", refusal_details(last, refusal)
    yield from writer.finish(reason, usage, **facts)


class ChatConnection:
    "Takes Messages requests and gives Messages events, but talks to an OpenAI-compatible server."

    def __init__(self, server: ChatServer, /, **options: Any) -> None:
        self.server, self.options = server, options
        self.url = server.url
        self.price_url: str | None = server.url

    def events(self, request: Json) -> Generator[Json, None, None]:
        request = plain(request)
        with closing(self.server.chunks(with_options(to_chat(request), self.options))) as chunks:
            try:
                yield from from_chat(chunks, request)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                raise ProviderError(f"The server sent a malformed chunk: {error!r}") from error

    def close(self) -> None:
        self.server.close()


def _checked_options(options: Mapping[str, Any]) -> Json:
    "A copy of `options`, with the faults that only this format can have refused."
    for name in ("max_completion_tokens", "max_output_tokens"):
        if name in options:
            raise ValueError(f"options cannot set {name!r}: give max_tokens to the client itself.")
    if "input" in options:
        raise ValueError("options cannot set 'input': the messages come with each call.")
    for name, kind in dict(reasoning=dict, text=dict, response_format=dict, include=list).items():
        if not isinstance(value := options.get(name), kind | None):
            raise TypeError(f"options[{name!r}] must be a {kind.__name__}, not {value!r:.80}.")
    try:
        return dict(json.loads(json.dumps(dict(options), allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise TypeError(f"options must hold only JSON: {error}.") from None


class OpenAIClient(Client):
    "Calls one model at an OpenAI-compatible endpoint."

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        temperature: float | None = None,
        max_tokens: int = 8_000,
        max_retries: int = 4,
        prices: Prices | None = None,
        window: int | None = None,
        timeout: float = 600,
        effort: str | None = None,
        options: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        check_limits(temperature=temperature, zero=True)
        check_numbers(max_tokens=max_tokens, whole=True)
        self._temperature = temperature
        super().__init__(
            model,
            base_url=base_url,
            api_key=api_key,
            cache=False,  # most of these servers cache unasked, and the rest are a quirk
            max_tokens=max_tokens,
            max_retries=max_retries,
            prices=prices,
            window=window,
            timeout=timeout,
            effort=effort,
            options=options,
            headers=headers,
        )
        del self._settings["thinking"]  # no such setting here, and evals compare saved settings

    def _connect(self, base_url: str | None, api_key: str | None, timeout: float) -> ChatConnection:
        "The options move to the connection, since they are merged in after translation."
        options = {"temperature": self._temperature} | _checked_options(self._options)
        self._options = {}
        return ChatConnection(ChatServer(base_url, api_key, timeout, self._headers), **options)
