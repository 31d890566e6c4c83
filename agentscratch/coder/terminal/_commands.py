"""What a line that starts with a slash does.

A command is a method, and its docstring is its line in `/help`.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from urllib.parse import urlsplit

from agentscratch._wire.blocks import blocks_of
from agentscratch._wire.models import describe_model
from agentscratch.coder.agent import CodingAgent
from agentscratch.coder.approvals.plugin import MODES
from agentscratch.coder.approvals.risks import visible
from agentscratch.coder.context.turns import is_prompt
from agentscratch.coder.sessions import SessionError, list_sessions
from agentscratch.coder.sessions.catalog import title_of
from agentscratch.coder.shell.sandbox import why_no_sandbox
from agentscratch.coder.terminal._panels import columns, context_used, dollars, shortened
from agentscratch.coder.terminal._screen import Screen

MEANINGS = {
    "on-request": "Ask before edits and commands.",
    "auto-edit": "Edit freely. Ask before commands.",
    "auto": "Edit freely. Run commands in a sandbox.",
    "on-failure": "As auto, and ask to retry a failed command outside it.",
    "never": "Only read. Refuse everything else.",
    "yolo": "Run everything, with no questions and no sandbox.",
}


def sandbox_warning(agent: CodingAgent) -> str | None:
    if agent.approvals.mode in ("auto", "on-failure") and (why := why_no_sandbox(agent.workspace)):
        return f"! Commands will ask first: there is no sandbox, because {why}."
    return None


def server_of(agent: CodingAgent) -> tuple[str, str] | None:
    "The host that gets the requests and what chose it, unless it is the provider's own."
    variable = f"{agent.config.provider.upper()}_BASE_URL"
    if not (url := agent.config.base_url or os.environ.get(variable)):
        return None
    host = urlsplit(url).netloc.rpartition("@")[2]  # the rest of an address can hold a secret
    return host, "base_url" if agent.config.base_url else variable


# After a resume, the screen does not show what the model remembers, so we recall where things
# stood.
def recap(agent: CodingAgent, screen: Screen) -> None:
    history = agent.history
    screen.say(f"Resumed {agent.session.id}: {len(history)} messages, {context_used(agent)}.")
    if prompts := list(filter(is_prompt, history)):
        screen.say(f"> {title_of(prompts[-1])}", "dim")
    if history and history[-1]["role"] == "assistant":
        text = "".join(block["text"] for block in blocks_of(history[-1], "text"))
        screen.say(shortened(text, 0, 8), "dim")
    if plan := agent.plan.text():
        screen.say(plan)


@dataclass
class Commands:
    "The slash commands. To add one, write its method and put it in `NAMES`."

    agent: CodingAgent
    screen: Screen
    confirm: Callable[[str], bool]

    def model(self, name: str = "") -> None:
        "Show or change the model."
        if name:
            self.agent.set_model(name)
        self.screen.say(f"The model is {describe_model(self.agent.client).name or 'unnamed'}.")

    def approval(self, mode: str = "") -> None:
        "Show or change what may run without asking."
        if mode:
            self.agent.approvals.mode = mode
            self.agent.approvals.forget()  # an "always" was given under the old rules
            self.screen.say(f"The approval mode is {mode}. {MEANINGS[mode]}")
        else:
            now = self.agent.approvals.mode
            self.screen.show(
                columns((f"{'*' if m == now else ' '} {m}", MEANINGS[m]) for m in MODES)
            )
        if warning := sandbox_warning(self.agent):
            self.screen.say(warning, "yellow")

    def config(self) -> None:
        "Show the settings, and where each came from."
        for key, value, source in self.agent.config.rows():
            if key == "base_url" and source == "default" and (server := server_of(self.agent)):
                self.screen.say(f"{key} = {value}, so requests go to {server[0]}  ({server[1]})")
            elif source == "default":
                self.screen.say(f"{key} = {value}", "dim")
            else:
                self.screen.say(f"{key} = {value}  ({source})")

    def stats(self) -> None:
        "Show this conversation's tokens, cost and context."
        session, usage = self.agent.session, self.agent.session.usage
        cached = f"{usage.cache_read_input_tokens:,} read from the cache"
        window = describe_model(self.agent.client).window
        rows = {
            "session": session.id,
            "messages": len(self.agent.history),
            "tokens in": f"{usage.total_input_tokens:,} ({cached})",
            "tokens out": f"{usage.output_tokens:,}",
            "cost": dollars(session.cost).removeprefix("cost "),
            "context": context_used(self.agent).removeprefix("context "),
            "window": f"{window:,}" if window else "unknown",
        }
        self.screen.show(columns(rows.items()))

    def tools(self) -> None:
        "List the tools that the model has."
        about = {
            s["name"]: " ".join(s.get("description", "").split()) for s in self.agent.tools.schemas
        }
        rows = [[name, text.split(". ")[0][:200].rstrip(".")] for name, text in about.items()]
        self.screen.show(columns(rows or [["There are no tools."]]))

    def mcp(self) -> None:
        "Show the MCP servers and their tools."
        if not (servers := self.agent.mcp.status()):
            self.screen.say(
                "There are no MCP servers. Add one under [mcp_servers.NAME] in the config."
            )
        for server in servers:
            self.screen.say(f"{server.name}: {server.state}", "bold")
            for name in server.tools:
                self.screen.say(f"  {name}{'' if self.agent.tools.get(name) else ' (not in use)'}")
            for warning in server.warnings:
                self.screen.say(f"  ! {warning}", "yellow")

    def clear(self) -> None:
        "Start a new conversation. This one stays saved."
        left = self.agent.session.id if self.agent.history else None
        self.agent.clear()
        self.screen.say(
            "This is a new conversation." + (f" To go back: /resume {left}" if left else "")
        )

    def compact(self) -> None:
        "Summarise the older part of the conversation now."
        with self.screen.working("Compacting"):
            self.agent.compact()  # its notices say how that went

    def save(self, name: str = "") -> None:
        "Give this conversation a name. It is saved as it goes."
        id = self.agent.session.save(name or None)
        self.screen.say(f"Saved. To come back to it: /resume {name or id}")

    def sessions(self) -> None:
        "List this folder's saved conversations."
        found = list_sessions(workspace=self.agent.workspace.root, folder=self.agent.session.folder)
        for info in reversed(found):  # the latest is nearest to the prompt
            notes = [info.name, "(this one)" if info.id == self.agent.session.id else None]
            heading = [info.id, f"{info.updated:%d %b %H:%M}", *filter(None, notes)]
            self.screen.say("  ".join(heading), "cyan")
            self.screen.say(f"  {info.problem or info.title}", "yellow" if info.problem else "")
        if not found:
            self.screen.say("There are no saved conversations for this folder.")

    def resume(self, id: str = "") -> None:
        "Go on with a saved conversation: by id, by name, or the latest."
        self.agent.resume(id or None)
        recap(self.agent, self.screen)

    def checkpoint(self, label: str = "") -> None:
        "Mark this point. One is also made before each prompt."
        id = self.agent.checkpoints.create(label).id
        self.screen.say(f"This is checkpoint {id}. To come back to it: /restore {id}")

    def checkpoints(self) -> None:
        "List this conversation's checkpoints."
        rows = [(c.id, f"{c.time:%d %b %H:%M}", c.label) for c in self.agent.checkpoints.all()]
        self.screen.show(columns(rows or [("There are no checkpoints yet.",)]))

    def restore(self, id: str = "") -> None:
        "Take the conversation and the agent's edits back to a checkpoint."

        def may_overwrite(names: list[str]) -> bool:
            self.screen.say(
                "These files have changes that the agent's file tools did not make:", "yellow"
            )
            self.screen.say("\n".join(f"  {visible(name)}" for name in names))
            return self.confirm("Overwrite them?")

        if not id:
            self.checkpoints()
            if marks := self.agent.checkpoints.all():
                self.screen.say(f"Say which one, as in /restore {marks[-1].id}.")
            return
        restored = self.agent.checkpoints.restore(id, confirm=may_overwrite)
        self.screen.say(restored or "Nothing was changed.")

    def help(self) -> None:
        "Show this list."
        self.screen.show(columns((f"/{n} {ARGUMENTS.get(n, '')}", about(n)) for n in NAMES))
        self.screen.say(KEYS, "dim")

    def exit(self) -> None:
        "Leave. So does Ctrl-D."
        raise EOFError

    quit = exit


NAMES = (
    *("help", "model", "approval", "config", "stats", "tools", "mcp", "clear", "compact", "save"),
    *("sessions", "resume", "checkpoint", "checkpoints", "restore", "exit", "quit"),
)
ARGUMENTS = {"model": "[NAME]", "approval": "[MODE]", "save": "[NAME]", "resume": "[ID]"}
ARGUMENTS |= {"checkpoint": "[LABEL]", "restore": "ID"}
KEYS = """
Enter sends. Alt-Enter, or \\ then Enter, starts a new line. Tab completes.
Up and Ctrl-R find earlier prompts. Ctrl-C stops a turn."""


def about(name: str) -> str:
    return getattr(Commands, name).__doc__ or ""


# A prompt can start with a path, so only a slash and one plain word is a command. A bare `exit` is
# one too, since nobody wants to pay a model to read it. Names that other agents use lead to ours.
ELSEWHERE = {"cost": "stats", "usage": "stats", "context": "stats", "status": "stats", "?": "help"}
ELSEWHERE |= {"rewind": "restore", "undo": "restore", "permissions": "approval", "new": "clear"}
ELSEWHERE |= {"rename": "save", "hooks": "config", "agents": "tools"}


def command_in(line: str) -> tuple[str, str] | None:
    if line.rstrip() in ("exit", "quit"):
        return "exit", ""
    match = re.fullmatch(r"/([\w?-]*)(?:\s+(.*))?", line.rstrip(), re.DOTALL)
    return (match[1].lower(), match[2] or "") if match else None


def suggestion(name: str) -> str:
    if name in ELSEWHERE:
        return f"Did you mean /{ELSEWHERE[name]}?"
    near = [n for n in NAMES if name and n.startswith(name)] or get_close_matches(name, NAMES, 1)
    if near:
        return f"Did you mean {' or '.join(f'/{n}' for n in near)}?"
    return "/help lists them. To send this to the model, put a space before it."


def obey(commands: Commands, name: str, argument: str) -> None:
    "Carry out one command. A mistake gets a sentence."
    try:
        if name not in NAMES:
            raise ValueError(f"There is no command /{name}. {suggestion(name)}")
        if argument and name not in ARGUMENTS:
            raise ValueError(f"/{name} takes nothing after it.")
        getattr(commands, name)(*filter(None, [argument]))
    except (ValueError, SessionError, OSError) as error:
        commands.screen.say(error, "red")
