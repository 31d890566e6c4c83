"""The same plain loop, on the anthropic SDK."""

from collections.abc import Iterator
from typing import Any

import anthropic

from . import KEY, Setup, stdlib, text_of


class Contestant(stdlib.Contestant):
    PACKAGE = "anthropic"
    FEATURES = ("stream",)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.client = anthropic.Anthropic(base_url=setup.url, api_key=KEY)

    def goes_on(self, reply: Any) -> bool:
        self.messages.append({"role": "assistant", "content": reply.content})
        if reply.stop_reason != "tool_use":
            return False
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [self.result(call.id, call.name, call.input) for call in calls]
        self.messages.append({"role": "user", "content": results})
        return True

    def ask(self, prompt: str) -> str:
        self.messages.append({"role": "user", "content": prompt})
        for _ in self.steps:
            if not self.goes_on(reply := self.client.messages.create(**self.request)):
                break
        return text_of(reply)

    def stream(self, prompt: str) -> Iterator[str]:
        self.messages.append({"role": "user", "content": prompt})
        for _ in self.steps:
            with self.client.messages.stream(**self.request) as stream:
                yield from stream.text_stream
                if not self.goes_on(reply := stream.get_final_message()):
                    break
        yield text_of(reply)
