"""The loops under comparison, one a module, behind one interface.

These run in worker processes, the peers in an environment that has no agentscratch.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

KEY = "simulated"
MAX_TOKENS = 4096
MANY_STEPS, FEW_STEPS = 10_000, 20
TOOL_SECONDS, TOKEN_LIMIT, COST_LIMIT = 0.5, 20_000, 1.0

Json = dict[str, Any]


@dataclass(frozen=True)
class Setup:
    "What a loop is built from. With no `settings`, it keeps all its defaults."

    url: str
    tools: Sequence[Callable[..., Any]]
    settings: Sequence[str] = ()
    model: str = "claude-sonnet-5-5"


class Loop:
    "One conversation. It is kept between prompts, also after one that raised."

    PACKAGE: ClassVar[str | None] = None
    FEATURES: ClassVar[tuple[str, ...]] = ()  # what it has, of "schemas" and "stream"
    SETTINGS: ClassVar[dict[str, str]] = {}  # what it can be told to do, and in which words

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def ask(self, prompt: str) -> str:
        "Run tools until the model stops, and return its last text."
        raise NotImplementedError

    def stream(self, prompt: str) -> Iterator[str]:
        "Like `ask`, but yield the text as it arrives, and last the whole of the final reply."
        raise NotImplementedError

    async def ask_in_event_loop(self, prompt: str) -> str:
        return self.ask(prompt)


def text_of(message: Any) -> str:
    "The text of one of the SDK's messages."
    return "".join(block.text for block in message.content if block.type == "text")
