"""pydantic-ai's `Agent`."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, NoReturn

from pydantic_ai import Agent, UsageLimits, capture_run_messages
from pydantic_ai.capabilities import Hooks, RetryOnModelErrors
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from . import COST_LIMIT, KEY, MANY_STEPS, TOKEN_LIMIT, TOOL_SECONDS, Json, Loop, Setup

LIMITS: dict[str, tuple[str, Any]] = {
    "many_steps": ("request_limit", MANY_STEPS),
    "token_limit": ("input_tokens_limit", TOKEN_LIMIT),
    "cost_limit": ("cost_limit", Decimal(COST_LIMIT)),
}


def report(context: Any, *, error: Exception, **details: Any) -> NoReturn:
    raise ToolFailed(repr(error))


class Contestant(Loop):
    PACKAGE = "pydantic-ai-slim"
    FEATURES = ("schemas", "stream")
    SETTINGS = {
        "cache": "anthropic_cache=True",
        "time_limit": "tool_timeout=...",
        "report_errors": "Hooks(tool_execute_error=...)",
        "retry": "RetryOnModelErrors()",
        "await": "await agent.run()",
    } | {setting: f"UsageLimits({name}=...)" for setting, (name, _) in LIMITS.items()}

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        options: dict[str, Json] = {
            "cache": {"model_settings": {"anthropic_cache": True}},
            "time_limit": {"tool_timeout": TOOL_SECONDS},
            "report_errors": {"capabilities": [Hooks(tool_execute_error=report)]},
            "retry": {"capabilities": [RetryOnModelErrors()]},
        }
        chosen = {k: v for name in setup.settings for k, v in options.get(name, {}).items()}
        provider = AnthropicProvider(base_url=setup.url, api_key=KEY)
        model = AnthropicModel(setup.model, provider=provider)
        self.agent = Agent(model, tools=list(setup.tools), **chosen)
        self.limits = UsageLimits(**dict(LIMITS[name] for name in setup.settings if name in LIMITS))
        self.history: list[Any] = []

    @contextmanager
    def turn(self) -> Iterator[Json]:
        "The arguments of a run. Its messages become the history, however it ends."
        with capture_run_messages() as messages:
            try:
                yield {"message_history": self.history, "usage_limits": self.limits}
            finally:
                self.history = list(messages)

    def ask(self, prompt: str) -> str:
        with self.turn() as arguments:
            return str(self.agent.run_sync(prompt, **arguments).output)

    def stream(self, prompt: str) -> Iterator[str]:
        with self.turn() as arguments, self.agent.run_stream_sync(prompt, **arguments) as result:
            yield from result.stream_text(delta=True, debounce_by=None)
            yield result.get_output()

    async def ask_in_event_loop(self, prompt: str) -> str:
        if "await" not in self.setup.settings:
            return self.ask(prompt)
        with self.turn() as arguments:
            return str((await self.agent.run(prompt, **arguments)).output)
