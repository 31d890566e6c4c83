"""Choose what a compaction keeps. Nothing here changes a history or calls a model.

A summary may drop a constraint, and each summary of a summary is another chance to. So the user's
messages are kept as they are. They, the system prompt and the tools have first claim on the window.
Of the rest, the recent turns get a fifth, the last turn up to a half, and the summary an eighth.
"""

from dataclasses import dataclass

from agentscratch._wire.blocks import blocks_of
from agentscratch._wire.results import text_length
from agentscratch._wire.tokens import estimate_tokens
from agentscratch.agent import Agent
from agentscratch.client import Block, Message
from agentscratch.coder.context.turns import is_prompt, is_summary, turns_of
from agentscratch.loop import repair, without_thinking
from agentscratch.tools import ToolResult, clipped


def _clipped(block: Block, chars: int) -> Block:
    if block["type"] != "tool_result":
        return block
    return block | {"content": clipped(ToolResult(block["content"]), chars).content}


# The results of one turn can outgrow the whole window. We lower a ceiling on their length until the
# turn fits, so that a short result beside a long one stays whole. That cannot help when the bulk is
# an image, or the model's own words.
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


def split(history: list[Message], room: int, last_room: int) -> tuple[list[Message], list[Message]]:
    "The old messages, and the recent ones. The last results, as yet unread, have their own room."
    turns, recent = turns_of(history), list[Message]()
    while turns and is_prompt(turns[-1][0]):  # the user may have spoken after those results
        recent = turns.pop() + recent
    unread = turns and (not recent or turns[-1][-1]["role"] == "user")
    if unread and (last := fitted(turns[-1], last_room)):
        turns, recent = turns[:-1], last + recent
    elif not recent:
        return history, []
    room -= estimate_tokens(recent)
    while turns and (room := room - estimate_tokens(turns[-1])) >= 0:
        recent = turns.pop() + recent
    return [message for turn in turns for message in turn], recent


@dataclass(frozen=True)
class Cut:
    kept: list[Message]  # of the old messages: the prompts, and any earlier summary
    recent: list[Message]
    summary_tokens: int  # zero if nothing was removed, so that no new summary is needed
    prompts_lost: int


def cut_of(agent: Agent, window: int, refusals: int = 0) -> Cut | None:
    """What to keep of the agent's history, or `None` if that is all of it.

    Sizes are estimates, so the provider may still refuse the request. After two `refusals` no turn
    is kept, nor an earlier summary. After three, the longest prompts go too, but never the latest.
    """
    history = whole = without_thinking(repair(agent.history))
    if not history:
        return None
    if refusals >= 3:
        history = without_largest(whole, list(filter(is_prompt, whole))[:-1])
    fixed = estimate_tokens([agent.system, agent.tools.schemas, *filter(is_prompt, history)])
    free = max(window - fixed, window // 10)
    room = min(free, estimate_tokens(history)) // 5
    old, recent = split(history, room, free // 2) if refusals < 2 else split(history, 0, 0)
    kept = [m for m in old if is_prompt(m) or (is_summary(m) and refusals < 2)]
    summary_tokens = max(free // 8, 200) if len(kept + recent) < len(whole) else 0
    cut = Cut(kept, recent, summary_tokens, prompts_lost=len(whole) - len(history))
    return None if kept + recent == whole else cut


def least_tokens(agent: Agent) -> int:
    "The size of what no cut can remove."
    latest = list(filter(is_prompt, agent.history))[-1:]
    return estimate_tokens([agent.system, agent.tools.schemas, latest])


def share_left(agent: Agent, shorter: list[Message]) -> float:
    "One estimate over another: the errors mostly cancel, so it can scale a reported size."
    fixed = estimate_tokens([agent.system, agent.tools.schemas])
    return (fixed + estimate_tokens(shorter)) / (fixed + estimate_tokens(agent.history))
