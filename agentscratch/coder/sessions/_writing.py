"""Turn a history, and the parts of a step, into records.

A history can change in many ways: a prompt, a rewrite, a failed prompt taken back, an edit by hand.
None is caught as such. The history is compared with what the log knows, and whatever differs is
written, which also heals the log after a write that failed. A step cannot wait for that, since it
enters the history only when it is over, so its reply and results are written as they come.
"""

from collections.abc import Mapping

from agentscratch._wire.models import describe_model
from agentscratch.agent import Agent
from agentscratch.client import Message, Reply
from agentscratch.coder.sessions._journal import Journal
from agentscratch.coder.sessions.records import difference
from agentscratch.loop import NOT_RUN, without_thinking
from agentscratch.tools import ToolResult


def log_history(journal: Journal, history: list[Message], rewritten: bool) -> None:
    "Thinking is left out: a rewrite drops it from later messages, which would all look new."
    old, new = journal.known.history, without_thinking(history)
    if new == old:
        return
    if rewritten or journal.known.open is not None or new[: len(old)] != old:
        journal.write("rewrite", at=len(old), parts=difference(old, new))
    else:
        for at in range(len(old), len(new)):
            journal.write("message", at=at, message=new[at])


def log_reply(journal: Journal, agent: Agent, reply: Reply) -> None:
    "The thinking, usage and price are not for resuming, but for whoever looks into the run."
    model = describe_model(agent.client)
    journal.write(
        "reply",
        at=len(journal.known.history),
        content=reply.content,
        stop_reason=reply.stop_reason,
        usage=vars(reply.usage),
        cost=model.cost(reply.usage) if reply.cost is None else reply.cost,
        model=model.name,
    )


def log_result(journal: Journal, id: str, result: ToolResult) -> None:
    journal.write("result", id=id, content=result.content, is_error=result.is_error)


def log_end(journal: Journal, results: Mapping[str, ToolResult] | None) -> None:
    "End the open step, after any of its `results` that no event announced, as after Ctrl-C."
    for id, logged in list((journal.known.open or {}).items()):
        if results is not None and (result := results.get(id, NOT_RUN)) != logged.result:
            log_result(journal, id, result)
    journal.write("end")
