"""Clear old tool output, which is most of a history and the easiest part to spare.

The newest output is what the model is working from, so it is protected. A change to the past ends
the cache from that point on, so nothing is cleared until there is enough to be worth a cache miss.
"""

from agentscratch._wire.blocks import blocks_of
from agentscratch._wire.tokens import estimate_tokens
from agentscratch.client import Message
from agentscratch.coder.context.turns import is_summary

CLEARED = "[This old output was cleared to save room. The call did run.]"


def cleared(message: Message) -> Message:
    "A message of results, with the marker in place of each long one."
    results = [
        block | {"content": CLEARED} if estimate_tokens(block["content"]) > 50 else block
        for block in message["content"]
    ]
    return message | {"content": results}


def pruned(history: list[Message], window: int) -> list[Message] | None:
    "`history` with its old tool output cleared, or `None` if that would free too little."
    protect, worth = window * 40 / 256, window * 20 / 256
    newer, freed, backwards = 0, 0, []
    for message in reversed(history):
        if blocks_of(message, "tool_result") and not is_summary(message):
            size = estimate_tokens(message)
            if newer >= protect:
                message = cleared(message)
                freed += size - estimate_tokens(message)
            newer += size
        backwards.append(message)
    return backwards[::-1] if freed >= worth else None
