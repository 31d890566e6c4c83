"""Read a line, take a turn or obey a command, and go round again."""

import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from rich.console import Group
from rich.panel import Panel

from agentscratch import Agent, ProviderError, Result, Stop, __version__
from agentscratch._wire.models import describe_model
from agentscratch.coder.agent import CodingAgent
from agentscratch.coder.approvals.plugin import MODES
from agentscratch.coder.sessions import SessionError, list_sessions
from agentscratch.coder.terminal._commands import MEANINGS, Commands, command_in, obey, server_of
from agentscratch.coder.terminal._keyboard import Keyboard
from agentscratch.coder.terminal._panels import bill, columns, context_used
from agentscratch.coder.terminal._rendering import literal
from agentscratch.coder.terminal._screen import Screen


def welcome(facts: Mapping[str, str], hint: str) -> Panel:
    body = Group(columns(facts.items()), literal(f"\n{hint}", "dim"))
    title = literal(f"agentscratch code {__version__}", "bold")
    return Panel(body, title=title, title_align="left", border_style="cyan")


def welcome_to(agent: CodingAgent) -> Panel:
    root, home, mode = agent.workspace.root, Path.home(), agent.approvals.mode
    folder = "~" / root.relative_to(home) if root.is_relative_to(home) else root
    facts = {"folder": str(folder), "model": describe_model(agent.client).name or "unnamed"}
    if server := server_of(agent):
        facts["server"] = f"{server[0]}, from {server[1]}"
    facts["approval"] = f"{mode}. {MEANINGS[mode]}"
    return welcome(facts, "/help lists the commands. Ctrl-C stops a turn. Ctrl-D leaves.")


# Closing the window, or `kill`, would end Python on the spot, and leave a command running. We treat
# both as Ctrl-C, which every part knows how to clean up after, and note that we must then leave.
@contextmanager
def ending_signals() -> Iterator[list[int]]:
    "A list of the signals received so far."
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a closing window may send two
            raise KeyboardInterrupt

    wanted = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    before = {}
    with suppress(ValueError):  # only the main thread gets signals
        before = {number: signal.signal(number, interrupt) for number in wanted}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def take_turn(
    agent: Agent, prompt: str, screen: Screen, keyboard: Keyboard | None = None
) -> Result:
    "Run `prompt`, and say how it ended. Neither Ctrl-C nor an outage gets past this."
    earlier = agent.last_result
    try:
        with keyboard.muted() if keyboard else nullcontext(), screen.working():
            agent.run(prompt)
    except (KeyboardInterrupt, ProviderError):
        if agent.last_result is earlier:  # the run never began
            raise
    result = agent.last_result
    assert result is not None
    if result.stop == Stop.ERROR:
        screen.say(f"The model call failed. {result.detail.partition(': ')[2]}", "red")
    elif result.stop != Stop.DONE:
        screen.say(f"Stopped. {result.detail}", "yellow")
    screen.say(f"{bill(result.usage, result.cost)} · {context_used(agent)}", "dim")
    return result


# If the model never got a prompt, the agent takes it out of the history again, so we say how to
# resend it. That would not help with a full context, which needs room first.
def respond(line: str, commands: Commands, keyboard: Keyboard) -> None:
    agent, screen = commands.agent, commands.screen
    if command := command_in(line):
        with keyboard.muted():
            return obey(commands, *command)
    screen.say("")
    before = list(agent.history)
    try:
        result = take_turn(agent, line.strip(), screen, keyboard)
    except (SessionError, ValueError, OSError) as error:  # a full disk, say
        return screen.say(error, "red")
    if result.stop == Stop.CONTEXT_FULL:
        screen.say("To make room: /compact, /restore an earlier point, or /clear.", "dim")
    elif agent.history == before:
        screen.say("The conversation is as it was. To send that again, press Up and Enter.", "dim")
    elif result.stop not in (Stop.DONE, Stop.REFUSAL):
        screen.say("The conversation is kept. Say what to do next, or just: go on", "dim")


def choices(agent: CodingAgent, command: str) -> Sequence[str]:
    if command == "resume":
        found = list_sessions(workspace=agent.workspace.root, folder=agent.session.folder)
        return [info.name or info.id for info in found if not info.problem]
    return MODES if command == "approval" else ()


# On an empty line, one Ctrl-C may be a late attempt to stop a turn, so it takes two to leave.
def chat(agent: CodingAgent, screen: Screen, keyboard: Keyboard, signals: list[int]) -> None:
    from agentscratch.coder.terminal._input import prompt_for

    commands, warned = Commands(agent, screen, keyboard.confirm), False
    reader = prompt_for(agent.workspace.root, lambda command: choices(agent, command))
    while not (signals or screen.console.quiet):
        line = ""
        try:
            screen.say("")
            line, warned = reader.prompt(default=keyboard.typed_early()), False
            if line.strip():
                respond(line, commands, keyboard)
        except EOFError:
            return
        except KeyboardInterrupt:
            if warned or signals:
                return
            warned = not line
            screen.say("To leave, press Ctrl-C again, or Ctrl-D." if warned else "Stopped.", "dim")
