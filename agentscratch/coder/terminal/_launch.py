"""From a command line to an agent with a screen, and then one turn or many."""

import os
import select
import shlex
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentscratch._runtime.text import decode
from agentscratch.client import Block, Model
from agentscratch.coder.agent import CodingAgent
from agentscratch.coder.approvals.risks import visible
from agentscratch.coder.config import load_config, untrusted
from agentscratch.coder.terminal._asking import Asker
from agentscratch.coder.terminal._chat import Chat, chat, files_from, prompt_from, take_turn
from agentscratch.coder.terminal._commands import COMMANDS, command_in, offered
from agentscratch.coder.terminal._commands.conversation import recap
from agentscratch.coder.terminal._commands.project import INIT
from agentscratch.coder.terminal._commands.settings import sandbox_warning
from agentscratch.coder.terminal._display import Display
from agentscratch.coder.terminal._events import EventLines
from agentscratch.coder.terminal._keyboard import Keyboard
from agentscratch.coder.terminal._outcome import Outcome
from agentscratch.coder.terminal._screen import Screen, console_on
from agentscratch.coder.terminal._welcome import welcome_to
from agentscratch.events import Notice


@dataclass(frozen=True)
class Request:
    "What the command line asks for."

    prompt: str | None = None
    cwd: Path = Path()
    overrides: dict[str, Any] = field(default_factory=dict)
    resume: str | None = None
    latest: bool = False
    trust: bool = False
    # In place of the settings' client. It may download a model, so it is called as late as can be.
    make_client: Callable[[], Model] | None = None
    same_model: tuple[str, ...] = ()  # the options that choose that client again


# Piped input is the prompt, or follows it. We wait for a slow pipe, as in `pytest | agentscratch
# code`, but say so, since some programs start us with an input that they never close.
def piped_input(screen: Screen) -> str | None:
    "`None` if the input is a terminal."
    if sys.stdin is None or sys.stdin.isatty():
        return None if sys.stdin else ""
    with suppress(OSError, ValueError):
        if not select.select([sys.stdin], [], [], 1)[0]:
            screen.say("Waiting for piped input. If there is none, add: < /dev/null", "dim")
    data = sys.stdin.buffer.read()
    text = decode(data, "replace")
    if "\0" in text or b"\0" in data[:2]:  # so early, a NUL would be taken for unmarked UTF-16
        raise ValueError("The piped input is not text.")
    return text


def keyboard_for(screen: Screen) -> Keyboard | None:
    "A keyboard, if someone can both see a question and answer it."
    if not (sys.stdin and sys.stdin.isatty() and screen.console.file.isatty()):
        return None
    with suppress(OSError):
        if os.tcgetpgrp(sys.stdin.fileno()) != os.getpgrp():  # we are a background job
            return None
    return Keyboard(screen, sys.stdin.fileno())


# A project's risky settings are shown in full before anyone agrees to them. With nobody to ask they
# stay off, and the configuration gives a notice about that.
def settle_trust(request: Request, screen: Screen, keyboard: Keyboard | None) -> None:
    if not (request.trust or keyboard):
        return
    if not (pending := untrusted(request.cwd)):
        if request.trust:
            screen.say("This project has nothing new to trust.", "dim")
        return
    screen.say(visible(pending.text), "yellow")
    if request.trust or (keyboard and keyboard.confirm("Trust this project?")):
        pending.accept()
        screen.say("This project is trusted, until those settings change.")


# The asker goes before the approvals. The display goes last, so that an event is in the session's
# log before it is on the screen.
def open_agent(request: Request, display: Display, keyboard: Keyboard | None) -> CodingAgent:
    asker = Asker(display, keyboard) if keyboard else None
    config = load_config(request.cwd, overrides=request.overrides)
    client = request.make_client() if request.make_client else None
    with keyboard.muted() if keyboard else nullcontext(), display.screen.working("Starting"):
        ask = asker.ask if asker else None
        agent = CodingAgent(
            request.cwd, client=client, config=config, ask=ask, ask_destructive=bool(ask)
        )
    agent.plugins = (*filter(None, [asker]), *agent.plugins, display)
    return agent


def introduce(agent: CodingAgent, request: Request, screen: Screen) -> None:
    for notice in agent.notices:
        screen.say(f"! {notice}", "yellow")
    if warning := sandbox_warning(agent):
        screen.say(warning, "yellow")
    if request.resume is not None or request.latest:
        agent.resume(request.resume)
        recap(agent, screen)


def with_piped(prompt: str | list[Block], piped: str | None) -> str | list[Block]:
    "Piped text is not the user's own, so no `@path` in it has been looked for."
    *files, words = [{"text": prompt}] if isinstance(prompt, str) else prompt
    text = "\n\n".join(part for part in (words["text"], piped) if part and part.strip())
    return [*files, {"type": "text", "text": text}] if files else text


def only_prompt(
    line: str, agent: CodingAgent, screen: Screen, keyboard: Keyboard | None
) -> str | list[Block]:
    "Of the slash commands, `/init` and skills make a prompt. The others need a conversation."
    name, argument = command_in(line) or ("", "")
    if (name, argument) == ("init", ""):
        return INIT
    if name in COMMANDS or name not in offered(agent.skills):
        return prompt_from(line, agent, screen, keyboard)
    files = files_from(argument, agent, screen, keyboard)
    return [*files, {"type": "text", "text": agent.skills.prompt(name, argument)}]


# Another program in the same pipeline, such as a pager, may want the keys. So we listen only when
# the answer is coming to the screen.
def run_once(
    agent: CodingAgent, prompt: str | list[Block], screen: Screen, keyboard: Keyboard | None
) -> None:
    if not (keyboard and screen.console.file is sys.stdout):
        take_turn(agent, prompt, screen, keyboard)
        return
    Chat(agent, screen, keyboard).attend_once(prompt)
    if words := keyboard.typed_early():
        screen.say(f"The run was over, so this was not sent: {words}", "yellow")


def sign_off(request: Request, outcome: Outcome, screen: Screen) -> None:
    result = outcome.result
    if result and result.stop == "done":
        return
    if result and result.text and not outcome.on_screen:
        screen.say(f"The model's last words, which are not an answer:\n{result.text}")
    if outcome.session:
        where = [] if request.cwd == Path() else ["--cwd", str(request.cwd)]
        where += request.same_model
        options = shlex.join([*where, "--resume", outcome.session])
        screen.say(f"To go on: agentscratch code {options}", "dim")


# When the answer is going to a file or a program, everything else goes to standard error.
def run(request: Request, outcome: Outcome, signals: list[int]) -> None:
    "Do what was asked, keeping `outcome` up to date."
    screen = Screen(console_on(sys.stdout if outcome.on_screen else sys.stderr))
    if not request.cwd.is_dir():
        raise ValueError(
            f"-c or --cwd must be a folder, and {request.cwd} is not one. To go on with the latest "
            "conversation, use --continue."
        )
    piped, keyboard = piped_input(screen), keyboard_for(screen)
    prompt = with_piped(request.prompt or "", piped)
    talking = request.prompt is None and keyboard is not None and outcome.on_screen
    if not (prompt or talking or request.trust):
        raise ValueError(
            "There is no prompt. Give one as an argument, or pipe one in. A conversation needs a "
            "terminal, with nothing redirected and no --json or --jsonl."
        )
    settle_trust(request, screen, keyboard)
    if not (prompt or talking):
        return outcome.end("done", "The project is trusted.")
    with open_agent(request, Display(screen, prose=outcome.on_screen), keyboard) as agent:
        if talking:
            screen.show(welcome_to(agent))
        if outcome.as_lines:
            agent.plugins = (*agent.plugins, events := EventLines(outcome))
            for notice in agent.notices:
                events.on_event(None, Notice(notice))
        introduce(agent, request, screen)
        try:
            if talking and keyboard:
                chat(agent, screen, keyboard, signals)
                outcome.end("interrupted" if signals else "done", "The conversation is over.")
            else:
                typed = only_prompt(request.prompt or "", agent, screen, keyboard)
                run_once(agent, with_piped(typed, piped), screen, keyboard)
        finally:
            outcome.session = agent.session.id if agent.session.path.exists() else None
            if not talking and agent.last_result:
                outcome.take(agent.last_result)
        sign_off(request, outcome, screen)
