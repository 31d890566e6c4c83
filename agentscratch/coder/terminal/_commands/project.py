"""The commands about the project: its changes, its guide, its notes and what is running in it."""

from agentscratch.coder import repository
from agentscratch.coder.terminal._commands.base import Commands
from agentscratch.coder.terminal._panels import columns
from agentscratch.coder.terminal._rendering import coloured_diff

INIT = """\
Write AGENTS.md at the top of this project: the guide that a coding agent reads before each \
conversation. Look around first. Give the commands that build, test and lint, how to run one test, \
the layout, and any convention that a newcomer would miss. State only what you have seen in the \
project, in under 60 lines. If there is an AGENTS.md or a CLAUDE.md already, improve that file \
instead, and keep what it says unless it is wrong."""


def diff(at: Commands) -> None:
    "Show the uncommitted changes, new files included."
    text = repository.diff(at.agent.workspace, room=500_000) or "There are no uncommitted changes."
    at.screen.show_short(lambda shorten: coloured_diff(shorten(text, 400)))


def init(at: Commands) -> str:
    "Have the model write this project's AGENTS.md."
    return INIT


def memory(at: Commands, words: str = "") -> None:
    "List the model's notes on this project, or delete one."
    action, _, key = words.partition(" ")
    if action == "delete" and key.strip():
        at.agent.memory.delete(key.strip())
        at.screen.say("Deleted. The model has it until this conversation ends.")
    elif words:
        raise ValueError("Use /memory to list the notes, or /memory delete KEY.")
    else:
        at.screen.show(columns(at.agent.memory.notes().items() or [("There are no notes.",)]))


def jobs(at: Commands, words: str = "") -> None:
    "List the commands that are running in the background, or stop one."
    running = {f"stop {job.id}": job for job in at.agent.jobs.running()}
    if job := running.get(" ".join(words.split())):
        at.agent.jobs.tool(job.id, stop=True)
        at.screen.say(f"Stopped job {job.id}.")
    elif words:
        raise ValueError("Use /jobs to list the running jobs, or /jobs stop ID with one of them.")
    else:
        rows = [
            (job.id, f"{job.seconds:.0f} s{', sandboxed' * job.sandboxed}", job.command)
            for job in running.values()
        ]
        at.screen.show(columns(rows or [("Nothing is running.",)]))
