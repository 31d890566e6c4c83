"""What compaction does when one turn, or the user's own messages, are too large to keep.

The results of one turn can outgrow the whole window. We lower a ceiling on their length until the
turn fits, so that a short result beside a long one stays whole. That cannot help when the bulk is
an image, or the model's own words.
"""

from agentscratch._runtime.checks import check_limits
from agentscratch._wire.blocks import blocks_of
from agentscratch._wire.results import text_length
from agentscratch._wire.tokens import estimate_tokens
from agentscratch.client import Block, Message
from agentscratch.tools import ToolResult, clipped


def _clipped(block: Block, chars: int) -> Block:
    if block["type"] != "tool_result":
        return block
    return block | {"content": clipped(ToolResult(block["content"]), chars).content}


def fitted(turn: list[Message], tokens: int) -> list[Message]:
    "`turn`, with its results clipped if it has more than `tokens`. Empty if it cannot fit."
    *reply, last = shorter = turn
    results = blocks_of(last, "tool_result")
    chars = min(3 * tokens, max(map(text_length, results), default=0))
    while estimate_tokens(shorter) > tokens:
        if (chars := chars * 9 // 10) < 100:
            return []
        shorter = [*reply, last | {"content": [_clipped(block, chars) for block in results]}]
    return shorter


# When the user's messages alone fill the window, some must go. The largest go first, since a long
# message is usually something pasted, and a rule such as "never push" is short.
def without_largest(history: list[Message], candidates: list[Message]) -> list[Message]:
    "`history` without the largest of `candidates`, which then take half the room or less."
    excess, gone = estimate_tokens(candidates) / 2, set()
    for message in sorted(candidates, key=estimate_tokens, reverse=True):
        if excess > 0:
            gone.add(id(message))
            excess -= estimate_tokens(message)
    return [message for message in history if id(message) not in gone]


# A bad setting should be refused at once, and not an hour into a run, when it is first needed.
def check_compaction(window: object, notes: object) -> None:
    check_limits(window=window, whole=True)
    if notes is not None and not callable(notes):
        raise TypeError(f"notes must be a function that returns text, not {notes!r:.80}.")
