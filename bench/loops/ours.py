"""agentscratch."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from agentscratch import Agent, Client, Limits, tool

from . import COST_LIMIT, KEY, MANY_STEPS, TOKEN_LIMIT, TOOL_SECONDS, Loop, Setup

LIMITS: dict[str, tuple[str, Any]] = {
    "many_steps": ("max_steps", MANY_STEPS),
    "time_limit": ("tool_seconds", TOOL_SECONDS),
    "token_limit": ("max_input_tokens", TOKEN_LIMIT),
    "cost_limit": ("max_cost", COST_LIMIT),
}


class Contestant(Loop):
    PACKAGE = "agentscratch"
    FEATURES = ("schemas", "stream")
    SETTINGS = {"cache": "", "read_only": "read_only=True"} | {
        setting: f"Limits({name}=...)" for setting, (name, _) in LIMITS.items()
    }

    def __init__(self, setup: Setup) -> None:
        self.agent = Agent(
            Client(setup.model, base_url=setup.url, api_key=KEY),
            tools=[tool(each, read_only="read_only" in setup.settings) for each in setup.tools],
            limits=Limits(**dict(LIMITS[name] for name in setup.settings if name in LIMITS)),
        )

    def ask(self, prompt: str) -> str:
        return self.agent.run(prompt).text

    def stream(self, prompt: str) -> Iterator[str]:
        with closing(self.agent.stream(prompt)) as events:
            for event in events:
                if event.kind == "text_delta":
                    yield event.text
                elif event.kind == "run_finished":
                    yield event.result.text
