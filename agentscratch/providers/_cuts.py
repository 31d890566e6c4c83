"""Notice when Ollama has read only part of a prompt.

Given too much for its window, Ollama drops the oldest messages, or the start of the last one, and
answers what is left under status 200. The only sign is that it counts too few prompt tokens.

We do not have its tokenizer, so we go by a floor that the true count cannot be under. No other
server is judged: some leave cached tokens out of their count, or make it up.
"""

import re
from typing import Any

from agentscratch._wire.errors import ContextFull
from agentscratch.providers._parts import text_in

_Json = dict[str, Any]
# A token does not span two words, nor a word and the stop after it. Chinese has no spaces, so four
# signs count as a word. Kana do not count, since a whole phrase of them can be one token. `\w`
# would split Hindi and Thai words at their vowels.
_HAN, _KANA = r"\u3000-\u303f\u3100-\u9fff\uff00-\uffef", r"\u3040-\u30ff"
_SIGNS = r"!-&(-/:-@\[-`{-~"  # in ASCII, but for the apostrophe
_WORD = re.compile(rf"[{_HAN}]{{1,4}}|[^\s{_SIGNS}{_HAN}{_KANA}]+|[.,;:!?](?=\s)")


def _floor(messages: list[_Json]) -> int:
    "Tools and the model's own turns are not counted, since a template may leave them out."
    contents = (m["content"] for m in messages if m["role"] != "assistant")
    texts = (c if isinstance(c, str) else text_in([p for p in c if "text" in p]) for c in contents)
    return int(0.9 * sum(len(_WORD.findall(text)) for text in texts))


class CutDetector:
    "Watches the usage that one server reports."

    def __init__(self) -> None:
        self._last: tuple[_Json, int] = {"messages": []}, 0

    def check(self, body: _Json, chunk: _Json) -> None:
        "Raise `ContextFull` if this chunk of the reply to `body` shows that the prompt was cut."
        read = (chunk.get("usage") or {}).get("prompt_tokens")
        if not read or chunk.get("system_fingerprint") != "fp_ollama":
            return
        if read < (least := max(_floor(body["messages"]), self._grown(body))):
            raise ContextFull(
                f"Ollama read only {read} tokens of a prompt that has at least {least}, and "
                "dropped the rest. Start it with a larger OLLAMA_CONTEXT_LENGTH, and give the "
                "client that number as its window",
                status=400,
            )
        self._last = body, read

    # The last count is a far closer floor for a request that only adds to the last one. But a
    # template may list the tools only if the user spoke last, and drop reasoning at a new prompt.
    def _grown(self, body: _Json) -> int:
        last, count = self._last
        old, new = last["messages"], body["messages"][len(last["messages"]) :]
        extends = new and body | {"messages": body["messages"][: len(old)]} == last
        if not extends or new[-1]["role"] != old[-1]["role"]:
            return 0
        replies = [m for m in old if m["role"] == "assistant"]
        thought = any("reasoning" in m or "</think>" in m["content"] for m in replies)
        return 0 if thought and any(m["role"] == "user" for m in new) else count + _floor(new)
