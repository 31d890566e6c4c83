"""The checks of the drill `stream-assembly`.

`_events` takes finished blocks apart at seeded places, and the answer must be those blocks again.
"""

import json
from collections.abc import Iterator
from typing import Any

from agentscratch.grader import Trial


def _text(t: Trial) -> dict[str, Any]:
    return {"type": "text", "text": " ".join(t.words(2))}


def _use(t: Trial, **given: Any) -> dict[str, Any]:
    return {"type": "tool_use", "id": t.word(), "name": t.word(), "input": given}


def _parts(t: Trial, index: int, block: dict[str, Any]) -> list[dict[str, Any]]:
    texts: dict[str, str] = {
        key: block[key] for key in ("text", "thinking", "signature") if key in block
    }
    start: dict[str, Any] = (
        block | dict.fromkeys(texts, "") | ({"input": {}} if "input" in block else {})
    )
    if block.get("input"):
        texts["partial_json"] = json.dumps(block["input"])
    events = [{"type": "content_block_start", "index": index, "content_block": start}]
    for key, text in texts.items():
        cut = t.rng.randrange(1, len(text))
        kind = "input_json_delta" if key == "partial_json" else f"{key}_delta"
        for piece in (text[:cut], text[cut:]):
            delta = {"type": kind, key: piece}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
    return [*events, {"type": "content_block_stop", "index": index}]


def _events(t: Trial, content: list[Any], stop: str = "end_turn") -> list[Any]:
    usage = {"input_tokens": 25, "output_tokens": 1}
    start: dict[str, Any] = {
        "role": "assistant",
        "content": [],
        "stop_reason": None,
        "usage": usage,
    }
    return [
        {"type": "message_start", "message": start},
        *(event for index, block in enumerate(content) for event in _parts(t, index, block)),
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 40}},
        {"type": "message_stop"},
    ]


def _arguments(t: Trial, events: list[Any]) -> tuple[Any, ...]:
    heard: list[str] = []
    t.forget()
    for event in events:
        t.note(" ".join(map(str, event.values())))

    def stream() -> Iterator[Any]:
        due, rule = "", "Pass each piece of text, and nothing else, to on_text as it arrives."
        for event in events:
            due += event.get("delta", {}).get("text", "")
            yield event
            t.equal("".join(heard), due, rule)

    return t.code.assemble, t.alias(stream(), "events"), t.alias(heard.append, "on_text")


def _gives(t: Trial, events: list[Any], content: list[Any]) -> Any:
    message = t.call(*_arguments(t, events))
    whole = isinstance(message, dict) and {"content", "usage"} <= message.keys()
    t.require(
        whole, "Return the message.", expected="a dict with content and usage", actual=message
    )
    t.equal(message["content"], content)
    return message


def case_text(t: Trial) -> None:
    "Join each block's text, and fill in the message from message_start."
    content = [_text(t), _text(t)]
    message = _gives(t, _events(t, content), content)
    t.equal((message.get("role"), message.get("stop_reason")), ("assistant", "end_turn"))


def case_usage(t: Trial) -> None:
    "Counts in message_delta are totals: they replace earlier ones, and the others stay."
    events, total = _events(t, []), t.rng.randint(50, 900)
    events.insert(-1, events[-2] | {"usage": {"output_tokens": total}})
    t.equal(_gives(t, events, [])["usage"], {"input_tokens": 25, "output_tokens": total})
    events, usage = _events(t, []), {"input_tokens": total, "output_tokens": 40}
    events[-2]["usage"] = dict(usage)
    rule = "A message_delta may update any count, not only output_tokens."
    t.equal(_gives(t, events, [])["usage"], usage, rule)


def case_tool_calls(t: Trial) -> None:
    "A call's input is its joined JSON, or {} if the pieces are empty or absent."
    content = [_use(t, path=t.word(), lines=[1, None]), _use(t), _use(t)]
    events, empty = (
        _events(t, content, "tool_use"),
        {"type": "input_json_delta", "partial_json": ""},
    )
    events.insert(-3, {"type": "content_block_delta", "index": 2, "delta": empty})
    _gives(t, events, content)


def case_thinking(t: Trial) -> None:
    "Keep thinking and its signature."
    content = [{"type": "thinking", "thinking": t.word(), "signature": t.word()}, _text(t)]
    _gives(t, _events(t, content), content)


def case_interleaved(t: Trial) -> None:
    "A delta belongs to the block at its index."
    content = [_text(t), _use(t, key=t.word()), _use(t, key=t.word())]
    parts = [_parts(t, index, block) for index, block in enumerate(content)]
    events = _events(t, [], "tool_use")
    events[1:1] = [event for group in zip(*parts, strict=True) for event in group]
    _gives(t, events, content)


def case_unknown_events(t: Trial) -> None:
    "Ignore events and deltas of other types."
    events = _events(t, content := [_text(t)])
    odd = {"type": "content_block_delta", "index": 0, "delta": {"type": t.word()}}
    events[3:3] = [{"type": "ping"}, {"type": t.word()}, odd]
    _gives(t, [{"type": "ping"}, *events], content)


def case_cut_off(t: Trial) -> None:
    "After max_tokens, leave out a last block that is a call, and nothing else."
    whole, text = _use(t, key=t.word()), _text(t)
    events = _events(t, [whole, _use(t, key=t.word())], "max_tokens")
    del events[-4]  # the end of the second call's JSON
    _gives(t, events, [whole])
    _gives(t, _events(t, [_use(t)], "max_tokens"), [])
    _gives(t, _events(t, [text], "max_tokens"), [text])


def case_error_event(t: Trial) -> None:
    "For an error event, raise RuntimeError with its message."
    failure = {"type": "error", "error": {"message": (why := t.word())}}
    error = t.raises(RuntimeError, *_arguments(t, [*_events(t, [_text(t)])[:3], failure]))
    t.require(why in str(error), expected=f"a message with {why!r}", actual=str(error))


def case_ends_early(t: Trial) -> None:
    "Raise RuntimeError if the events end before message_stop."
    for count in (0, 3, -1):
        t.raises(RuntimeError, *_arguments(t, _events(t, [_use(t, key=t.word())])[:count]))
