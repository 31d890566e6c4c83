"""The commands that measure, save, leave and take back the conversation."""

from functools import partial

from agentscratch._wire.blocks import blocks_of
from agentscratch._wire.models import describe_model
from agentscratch.client import Message
from agentscratch.coder.agent import CodingAgent
from agentscratch.coder.approvals.risks import visible
from agentscratch.coder.context.turns import is_prompt
from agentscratch.coder.sessions import list_sessions
from agentscratch.coder.sessions.catalog import title_of
from agentscratch.coder.situation import is_note
from agentscratch.coder.terminal._commands.base import Commands
from agentscratch.coder.terminal._panels import columns, context_used, dollars
from agentscratch.coder.terminal._rendering import shortened
from agentscratch.coder.terminal._screen import Screen


def prompts_in(history: list[Message]) -> list[Message]:
    return [message for message in history if is_prompt(message) and not is_note(message)]


# After a resume, the screen does not show what the model remembers, so we recall where things
# stood.
def recap(agent: CodingAgent, screen: Screen) -> None:
    history = agent.history
    screen.say(f"Resumed {agent.session.id}: {len(history)} messages, {context_used(agent)}.")
    if prompts := prompts_in(history):
        screen.say(f"> {title_of(prompts[-1])}", "dim")
    last = next((message for message in reversed(history) if not is_note(message)), None)
    if last and last["role"] == "assistant":
        text = "".join(block["text"] for block in blocks_of(last, "text"))
        screen.say(shortened(text, 0, 8), "dim")
    if plan := agent.plan.text():
        screen.say(plan)


def stats(at: Commands) -> None:
    "Show this conversation's turns, tokens, cost and context."
    session, usage = at.agent.session, at.agent.session.usage
    cached = f"{usage.cache_read_input_tokens:,} read from the cache"
    window = describe_model(at.agent.client).window
    servers = [f"{each.name} ({each.state})" for each in at.agent.mcp.status()]
    rows = {
        "session": session.id,
        "turns": len(prompts_in(at.agent.history)),
        "messages": len(at.agent.history),
        "tokens in": f"{usage.total_input_tokens:,} ({cached})",
        "tokens out": f"{usage.output_tokens:,}",
        "cost": dollars(session.cost).removeprefix("cost "),
        "context": context_used(at.agent).removeprefix("context "),
        "window": f"{window:,}" if window else "unknown",
        "tools": len(at.agent.tools.schemas),
        "servers": ", ".join(servers) or "none",
    }
    at.screen.show(columns(rows.items()))


def clear(at: Commands) -> None:
    "Start a new conversation. This one stays saved."
    left = at.agent.session.id if at.agent.history else None
    at.agent.clear()
    at.screen.say("This is a new conversation." + (f" To go back: /resume {left}" if left else ""))


def compact(at: Commands) -> None:
    "Summarise the older part of the conversation now."
    with at.screen.working("Compacting"):
        at.agent.compact()  # its notices say how that went


def save(at: Commands, name: str = "") -> None:
    "Give this conversation a name. It is saved as it goes."
    id = at.agent.session.save(name or None)
    at.screen.say(f"Saved. To come back to it: /resume {name or id}")


def sessions(at: Commands) -> None:
    "List this folder's saved conversations."
    found = list_sessions(workspace=at.agent.workspace.root, folder=at.agent.session.folder)
    for info in reversed(found):  # the latest is nearest to the prompt
        notes = [info.name, "(this one)" if info.id == at.agent.session.id else None]
        heading = [info.id, f"{info.updated:%d %b %H:%M}", *filter(None, notes)]
        at.screen.say("  ".join(heading), "cyan")
        at.screen.say(f"  {info.problem or info.title}", "yellow" if info.problem else "")
    if not found:
        at.screen.say("There are no saved conversations for this folder.")


def resume(at: Commands, id: str = "") -> None:
    "Go on with a saved conversation: by id, by name, or the latest."
    at.agent.resume(id or None)
    recap(at.agent, at.screen)


def checkpoint(at: Commands, label: str = "") -> None:
    "Mark this point. One is also made before each prompt."
    id = at.agent.checkpoints.create(label).id
    at.screen.say(f"This is checkpoint {id}. To come back to it: /restore {id}")


def checkpoints(at: Commands) -> None:
    "List this conversation's checkpoints."
    rows = [(c.id, f"{c.time:%d %b %H:%M}", c.label) for c in at.agent.checkpoints.all()]
    at.screen.show(columns(rows or [("There are no checkpoints yet.",)]))


def restore(at: Commands, id: str = "") -> None:
    "Take the conversation and the agent's edits back to a checkpoint."
    if not id:
        checkpoints(at)
        if marks := at.agent.checkpoints.all():
            at.screen.say(f"Say which one, as in /restore {marks[-1].id}.")
        return
    restored = at.agent.checkpoints.restore(id, confirm=partial(_may_overwrite, at))
    at.screen.say(restored or "Nothing was changed.")


def undo(at: Commands) -> None:
    "Take back the last turn, and the edits that the agent made in it."
    restored = at.agent.checkpoints.undo(confirm=partial(_may_overwrite, at))
    at.screen.say(restored or "Nothing was changed.")


def _may_overwrite(at: Commands, names: list[str]) -> bool:
    at.screen.say("These files have changes that the agent's file tools did not make:", "yellow")
    at.screen.say("\n".join(f"  {visible(name)}" for name in names))
    return at.confirm("Overwrite them?")
