"""Count tokens, by a rule that is simple enough to check by hand.

The real tokenizer is not public. What an agent's tests need is a count that grows with the content
and is the same every time: one token for every four bytes of UTF-8, and three more for each block
of input. Pictures and PDF files get a flat figure, since their cost has little to do with the
length of their base64.
"""

import json

from agentscratch.sim.turns import Json, blocks_of, in_reading_order, setting

BYTES_PER_TOKEN = 4
BLOCK_OVERHEAD = 3
MEDIA_TOKENS = 1600

to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def text_tokens(text: str) -> int:
    "The tokens in `text`, rounded up."
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


def content_tokens(block: Json) -> int:
    "The tokens in a block or a tool definition, without the overhead."
    kind = block.get("type")
    if kind in ("text", "thinking"):
        return text_tokens(str(block.get(kind)))
    if kind == "tool_use":
        return text_tokens(f"{block.get('name')}{to_json(block.get('input'))}")
    if kind == "tool_result":
        return sum(map(content_tokens, blocks_of(block.get("content"))))
    if kind == "image" or (
        kind == "document" and setting(block, "source") not in ("text", "content")
    ):
        return MEDIA_TOKENS
    fields = {key: value for key, value in block.items() if value and key != "cache_control"}
    return text_tokens(to_json(fields))


def input_tokens(request: Json) -> int:
    "The size of a request's tools, system prompt and messages."
    return sum(content_tokens(block) + BLOCK_OVERHEAD for _, block in in_reading_order(request))
