"""The panel that a conversation opens with."""

from collections.abc import Mapping
from pathlib import Path

from rich.console import Group
from rich.panel import Panel

from agentscratch import __version__
from agentscratch._wire.models import describe_model
from agentscratch.coder.agent import CodingAgent
from agentscratch.coder.terminal._commands.settings import MEANINGS, server_of
from agentscratch.coder.terminal._panels import columns
from agentscratch.coder.terminal._rendering import literal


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
    return welcome(facts, "/help lists the commands and keys. Esc stops a turn. Ctrl-D leaves.")
