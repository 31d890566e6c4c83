"""Replace the old turns of a history with a summary, and tell the user what came of it.

The new history is built on the side, and takes the old one's place only when it is whole and known
to be shorter. So an outage, a summary that was cut off or a Ctrl-C changes nothing.
"""

from dataclasses import dataclass

from agentscratch._wire.tokens import estimate_tokens
from agentscratch.agent import Agent
from agentscratch.client import Usage
from agentscratch.coder.context._cuts import Cut
from agentscratch.coder.context._summaries import INSTRUCTIONS, summarise
from agentscratch.coder.context.turns import is_prompt, summary_turn
from agentscratch.loop import repair
from agentscratch.stops import Result, Stop
from agentscratch.tools import clip

FAILED = "The summary failed, so the history is unchanged."
NO_CALL = Result("", Stop.DONE, "", steps=0, usage=Usage(), cost=0.0)
RUN_LIMITS = (Stop.DEADLINE, Stop.CANCELLED, Stop.TOKEN_BUDGET, Stop.COST_BUDGET)


@dataclass(frozen=True)
class Compacted:
    "What came of one try at compaction."

    changed: bool
    detail: str
    before: int  # tokens
    after: int
    usage: Usage
    cost: float | None


def announce(agent: Agent, changed: bool, detail: str, before: int, bill: Result) -> Compacted:
    "`bill` is the result of asking for the summary, or `NO_CALL`."
    agent.notify(detail)
    return Compacted(changed, detail, before, agent.context_tokens(), bill.usage, bill.cost)


def make_cut(agent: Agent, cut: Cut, window: int, notes: str) -> Compacted:
    "Rewrite the history as `cut` says, with a summary of what goes."
    before, head, summary = agent.context_tokens(), cut.kept, NO_CALL
    if cut.summary_tokens:
        agent.notify(f"Summarising the conversation, which holds about {before:,} tokens.")
        instructions = INSTRUCTIONS.format(words=min(cut.summary_tokens // 3, 1500))
        summary = summarise(agent, repair(agent.history), instructions, window * 7 // 10)
        texts = (clip(text, 3 * cut.summary_tokens) for text in (summary.text, notes))
        head = [*filter(is_prompt, cut.kept), *summary_turn(*texts)]
    if summary.stop != Stop.DONE:
        if agent.active and summary.stop in RUN_LIMITS:
            agent.active.end(summary.stop, summary.detail)
        return announce(agent, False, f"{FAILED} {summary.detail}", before, summary)
    if estimate_tokens(head + cut.recent) >= estimate_tokens(agent.history):
        return announce(agent, False, "Not compacted: it would be no shorter.", before, summary)
    agent.rewrite(head + cut.recent)
    detail = f"Compacted the context from about {before:,} to {agent.context_tokens():,} tokens."
    if cut.prompts_lost:
        detail += f" Your own messages no longer fit: the {cut.prompts_lost} longest went into the"
        detail += " summary. Repeat anything in them that must be exact."
    return announce(agent, True, detail, before, summary)
