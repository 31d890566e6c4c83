"""The anthropic SDK's tool runner, on a message thread, which keeps the history between prompts."""

from collections.abc import Iterator

import anthropic

from . import FEW_STEPS, KEY, MAX_TOKENS, Json, Loop, Setup, text_of


class Contestant(Loop):
    PACKAGE = "anthropic"
    FEATURES = ("schemas", "stream")
    SETTINGS = {"cache": "cache_control=...", "few_steps": "max_iterations=20"}

    def __init__(self, setup: Setup) -> None:
        cache: Json = {"cache_control": {"type": "ephemeral"}} if "cache" in setup.settings else {}
        self.options: Json = {"max_iterations": FEW_STEPS} if "few_steps" in setup.settings else {}
        self.thread = anthropic.Anthropic(base_url=setup.url, api_key=KEY).beta.messages.thread(
            model=setup.model,
            max_tokens=MAX_TOKENS,
            tools=[anthropic.beta_tool(each) for each in setup.tools],
            unsupported_request_behavior="continue_unthreaded",  # as messages.tool_runner does
            **cache,
        )

    def ask(self, prompt: str) -> str:
        self.thread.append({"role": "user", "content": prompt})
        return text_of(self.thread.tool_runner(**self.options).until_done())

    def stream(self, prompt: str) -> Iterator[str]:
        self.thread.append({"role": "user", "content": prompt})
        runner = self.thread.tool_runner(stream=True, **self.options)
        try:
            for stream in runner:
                yield from stream.text_stream
                reply = stream.get_final_message()
        finally:
            runner.close()
        yield text_of(reply)
