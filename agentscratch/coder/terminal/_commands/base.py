"""What a slash command has to work with."""

from collections.abc import Callable
from dataclasses import dataclass

from agentscratch.coder.agent import CodingAgent
from agentscratch.coder.terminal._screen import Screen


@dataclass
class Commands:
    agent: CodingAgent
    screen: Screen
    confirm: Callable[[str], bool]
    after_plan: str = "on-request"  # the mode to go back to when a plan is approved
