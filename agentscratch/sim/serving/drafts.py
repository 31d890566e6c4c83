"""Give a reply its ids and thinking, and cut it short where the request or a fault says."""

import re
from dataclasses import dataclass

from agentscratch.sim.replies.script import Say, blocks_in
from agentscratch.sim.tokens import BYTES_PER_TOKEN, content_tokens, to_json
from agentscratch.sim.turns import Json, is_paused, objects

THOUGHT = "The simulator does not think. This block tests that you send it back unchanged."


@dataclass
class Draft:
    "A reply on its way out. `partial_json` is what was written of a last call that was cut."

    blocks: list[Json]
    stop_reason: str
    stop_sequence: str | None = None
    partial_json: str | None = None

    @property
    def tokens(self) -> int:
        "The size of the reply."
        return sum(map(content_tokens, self.blocks))


def _last_id(messages: list[Json]) -> int:
    "The highest id so far. New ones go on from it, so a replayed conversation gets the same ids."
    ids = " ".join(str(b.get("id")) for m in messages for b in objects(m.get("content")))
    return max(map(int, re.findall(r"toolu_(\d{1,18})\b", ids)), default=0)


def draft_of(said: Say, messages: list[Json], thinking: bool) -> Draft:
    "The whole reply, as it would follow `messages`."
    blocks = blocks_in(said)
    # The API pauses a turn, and takes one back as the last message, only amid a tool of its own.
    if said.stop_reason == "pause_turn" and not is_paused(blocks):
        blocks.append({"type": "server_tool_use", "name": "web_search", "input": {"query": "more"}})
    number = _last_id([*messages, {"content": blocks}])
    for index, block in enumerate(blocks):
        if block["type"] in ("tool_use", "server_tool_use") and "id" not in block:
            number += 1
            stem = "toolu" if block["type"] == "tool_use" else "srvtoolu"
            blocks[index] = {"type": block["type"], "id": f"{stem}_{number:02}", **block}
    if thinking and blocks and not any(block["type"] == "thinking" for block in blocks):
        blocks.insert(0, {"type": "thinking", "thinking": THOUGHT})
    asks = any(block["type"] == "tool_use" for block in blocks)
    return Draft(blocks, said.stop_reason or ("tool_use" if asks else "end_turn"))


def _head(text: str, size: int) -> str:
    "The first `size` bytes of `text`, in whole characters."
    return text.encode(errors="replace")[: max(0, size)].decode(errors="ignore")


def _finished(arguments: Json, partial_json: str) -> Json:
    kept: Json = {}
    for key, value in arguments.items():
        if len(to_json({**kept, key: value})) > len(partial_json):
            break
        kept[key] = value
    return kept


def cut(draft: Draft, tokens: int, reason: str = "max_tokens") -> Draft:
    """The first `tokens` of a reply, or the reply itself if it fits.

    A call that is cut is the dangerous case. Its input is still a valid object, with the keys that
    were finished and without the rest.
    """
    for index, block in enumerate(draft.blocks):
        if (size := content_tokens(block)) <= tokens:
            tokens -= size
            continue
        kind, room, kept = block["type"], tokens * BYTES_PER_TOKEN, draft.blocks[:index]
        if kind in ("text", "thinking") and (text := _head(block[kind], room)).strip():
            return Draft([*kept, {**block, kind: text}], reason)
        if kind == "tool_use" and room:
            written = _head(to_json(block["input"]), room - len(block["name"]))
            unfinished = {**block, "input": _finished(block["input"], written)}
            return Draft([*kept, unfinished], reason, partial_json=written)
        return Draft(kept, reason)
    return draft


def stop_at(draft: Draft, sequences: list[str]) -> Draft:
    "The reply up to the first stop sequence in its text."
    for index, block in enumerate(draft.blocks):
        text = block["text"] if block["type"] == "text" else ""
        if found := [sequence for sequence in sequences if sequence and sequence in text]:
            first = min(found, key=lambda sequence: text.index(sequence) + len(sequence))
            head = text[: text.index(first)]
            kept = draft.blocks[:index] + ([{**block, "text": head}] if head else [])
            return Draft(kept, "stop_sequence", stop_sequence=first)
    return draft


def _cut_last(draft: Draft) -> Draft:
    "The reply with its last block cut: text in the middle, a call as its last argument begins."
    last = draft.blocks[-1]
    if last["type"] != "tool_use":
        return cut(draft, draft.tokens - max(1, content_tokens(last) // 2))
    kept = dict(list(last["input"].items())[:-1])
    written = to_json(last["input"])[: len(to_json(kept)) + 2].removesuffix("}")
    return Draft([*draft.blocks[:-1], {**last, "input": kept}], "max_tokens", partial_json=written)


def spoil(draft: Draft, fault: str | None) -> Draft:
    "The reply as a fault leaves it."
    if fault in ("empty", "refusal"):
        return Draft([], "refusal" if fault == "refusal" else "end_turn")
    if fault == "max_tokens":
        return _cut_last(draft) if draft.tokens else Draft([], "max_tokens")
    # A stream that is going to break needs some text to break in.
    silent = not any(block.get("text") for block in draft.blocks)
    if fault == "empty_text" or (silent and fault in ("cut_stream", "stream_error")):
        after_thinking = int(bool(draft.blocks) and draft.blocks[0]["type"] == "thinking")
        text = {"type": "text", "text": "" if fault == "empty_text" else "One moment."}
        blocks = [*draft.blocks[:after_thinking], text, *draft.blocks[after_thinking:]]
        return Draft(blocks, draft.stop_reason, draft.stop_sequence)
    return draft
