"""claudette's `Chat.toolloop`."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import anthropic
import claudette

from . import KEY, MANY_STEPS, Loop, Setup, text_of


def without_temperature(send: Callable[..., Any]) -> Callable[..., Any]:
    "claudette always passes a temperature, which this version of the SDK does not take."
    return lambda *, temperature, **rest: send(**rest)


class Contestant(Loop):
    PACKAGE = "claudette"
    FEATURES = ("schemas", "stream")
    SETTINGS = {"cache": "cache=True", "many_steps": "max_steps=..."}

    def __init__(self, setup: Setup) -> None:
        real = anthropic.Anthropic(base_url=setup.url, api_key=KEY).messages
        messages = SimpleNamespace(
            create=without_temperature(real.create), stream=without_temperature(real.stream)
        )
        cache = "cache" in setup.settings
        client = claudette.Client(setup.model, cli=SimpleNamespace(messages=messages), cache=cache)
        self.chat = claudette.Chat(cli=client, tools=list(setup.tools), cache=cache)
        self.options = {"max_steps": MANY_STEPS} if "many_steps" in setup.settings else {}

    def ask(self, prompt: str) -> str:
        list(self.chat.toolloop(prompt, **self.options))
        return text_of(self.chat.c.result)

    def stream(self, prompt: str) -> Iterator[str]:
        "One reply only, which is all that the streamed trials need."
        yield from filter(None, self.chat(prompt, stream=True))
        yield text_of(self.chat.c.result)
