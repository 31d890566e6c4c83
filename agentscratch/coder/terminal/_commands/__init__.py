"""What a line that starts with a slash does.

A command is a function, and its docstring is its line in `/help`. What it returns, if anything, is
a prompt for the model. To add one, write it and put it in `COMMANDS`.
"""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches

from agentscratch.coder.sessions import SessionError
from agentscratch.coder.skills import Skill
from agentscratch.coder.terminal._commands import conversation, project, settings
from agentscratch.coder.terminal._commands.base import Commands
from agentscratch.coder.terminal._panels import columns

__all__ = ["ARGUMENTS", "COMMANDS", "NAMES", "Commands", "about", "command_in", "obey", "offered"]

KEYS = {
    "@path": "Attach a file or an image.",
    "!command": "Run it yourself. The model sees it with your next prompt, but not after !!.",
    "Enter": "Send. During a turn, the model gets it at its next step.",
    "Alt-Enter": "Start a new line. So does \\ then Enter.",
    "Esc, Ctrl-C": "Stop the turn.",
    "Ctrl-O": "Show all of the last output that was shortened, and then the one before.",
    "Tab, Up, Ctrl-R": "Complete a name, or find an earlier prompt.",
}


def help(at: Commands) -> None:
    "Show this list."
    rows = [(f"/{name} {ARGUMENTS.get(name, '')}", about(name)) for name in NAMES]
    at.screen.show(columns([*rows, ("", ""), *KEYS.items()]))


def skills(at: Commands) -> None:
    "List the skills. /NAME uses one."
    rows = [
        (each.name, f"(/{each.name} is built in.) {each.description}")
        if each.name in COMMANDS
        else (f"/{each.name}", each.description)
        for each in at.agent.skills
    ]
    advice = "There are no skills. Each is a folder with a SKILL.md, in .agents/skills."
    at.screen.show(columns(rows or [(advice,)]))


def leave(at: Commands) -> None:
    "Leave. So does Ctrl-D."
    raise EOFError


_ALL: list[Callable[..., str | None]] = [
    *(help, settings.model, settings.approval, settings.plan, settings.rules, settings.config),
    *(settings.tools, settings.mcp, skills),
    *(project.diff, project.init, project.memory, project.jobs),
    *(conversation.stats, conversation.clear, conversation.compact, conversation.save),
    *(conversation.sessions, conversation.resume, conversation.undo, conversation.checkpoint),
    *(conversation.checkpoints, conversation.restore),
]
COMMANDS = {each.__name__: each for each in _ALL} | {"exit": leave, "quit": leave}
NAMES = tuple(COMMANDS)
ARGUMENTS = {"model": "[NAME]", "approval": "[MODE]", "save": "[NAME]", "resume": "[ID]"}
ARGUMENTS |= {"checkpoint": "[LABEL]", "restore": "ID", "plan": "[TASK]"}
ARGUMENTS |= {"memory": "[delete KEY]", "rules": "[remove RULE]", "jobs": "[stop ID]"}


def about(name: str) -> str:
    return COMMANDS[name].__doc__ or ""


def offered(skills: Iterable[Skill] = ()) -> dict[str, str]:
    "Every name that may follow a slash, and what it does. A skill cannot take a command's."
    built_in = {name: about(name) for name in NAMES}
    return built_in | {s.name: s.description for s in skills if s.name not in built_in}


# A prompt can start with a path, so only a slash and one plain word is a command. A bare `exit` is
# one too, since nobody wants to pay a model to read it. Names that other agents use lead to ours.
ELSEWHERE = {"cost": "stats", "usage": "stats", "context": "stats", "status": "stats", "?": "help"}
ELSEWHERE |= {"rewind": "restore", "permissions": "approval", "new": "clear"}
ELSEWHERE |= {"rename": "save", "hooks": "config", "agents": "tools", "tasks": "jobs"}


def command_in(line: str) -> tuple[str, str] | None:
    if line.rstrip() in ("exit", "quit"):
        return "exit", ""
    match = re.fullmatch(r"/([\w?-]*)(?:\s+(.*))?", line.rstrip(), re.DOTALL)
    return (match[1].lower(), match[2] or "") if match else None


def suggestion(name: str, names: list[str]) -> str:
    if name in ELSEWHERE:
        return f"Did you mean /{ELSEWHERE[name]}?"
    near = [n for n in names if name and n.startswith(name)] or get_close_matches(name, names, 1)
    if near:
        return f"Did you mean {' or '.join(f'/{n}' for n in near)}?"
    return "/help lists them. To send this to the model, put a space before it."


def obey(at: Commands, name: str, argument: str) -> str | None:
    "Carry out one command, and return the prompt that it makes. A mistake gets a sentence."
    try:
        if name not in (names := list(offered(at.agent.skills))):
            raise ValueError(f"There is no command /{name}. {suggestion(name, names)}")
        if name not in COMMANDS:
            return at.agent.skills.prompt(name, argument)
        if argument and name not in ARGUMENTS:
            raise ValueError(f"/{name} takes nothing after it.")
        return COMMANDS[name](at, *filter(None, [argument]))
    except (ValueError, SessionError, OSError) as error:
        at.screen.say(error, "red")
        return None
