"""Say what the simulator should answer, in a line or two.

A *policy* is a function from a view of the request to a reply, or to `None` if it has nothing to
say. A *script* is the simplest policy: a list of replies for one prompt.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from agentscratch.sim.replies.view import View
from agentscratch.sim.turns import Json


@dataclass(frozen=True)
class Say:
    "One reply: text and blocks, and a stop reason if the usual one will not do."

    parts: tuple[str | Json, ...]
    stop_reason: str | None = None


class RanOut(str):
    "What a script says once it has no replies left."


Reply: TypeAlias = "str | Json | Sequence[str | Json] | Say | Callable[[View], Reply]"
Policy: TypeAlias = "Callable[[View], Reply | None]"


def call(name: str, /, **arguments: Any) -> Json:
    "A call of the tool `name`. The simulator gives it an id when it is sent."
    return {"type": "tool_use", "name": name, "input": arguments}


def say(*parts: str | Json, stop_reason: str | None = None) -> Say:
    "One reply made of text, calls and raw blocks."
    for part in parts:
        if not (isinstance(part, str) or (isinstance(part, dict) and "type" in part)):
            raise TypeError(f"A reply is made of text, call(...) and block dicts, not {part!r}.")
    return Say(parts, stop_reason)


def _as_say(reply: Any) -> Say:
    "Any of the shorter ways to write a reply, as a `Say`."
    if isinstance(reply, list | tuple):
        return say(*reply)
    if hasattr(reply, "parts") and hasattr(reply, "stop_reason"):
        return say(*reply.parts, stop_reason=reply.stop_reason)
    return say(reply)


def resolve(reply: Reply, view: View) -> Say:
    "Call a reply that is a function, and put the latest results in place of `{result}`."
    while callable(reply):
        reply = reply(view)
    said = _as_say(reply)
    results = "\n".join(result.text for result in view.results)
    parts = (p.replace("{result}", results) if isinstance(p, str) else p for p in said.parts)
    return Say(tuple(parts), said.stop_reason)


# A raw block may be as odd as a test likes, if it has the fields that streaming and cutting need.
_NEEDED: dict[str, dict[str, type]] = {
    "text": {"text": str},
    "thinking": {"thinking": str},
    "tool_use": {"name": str, "input": dict},
    "server_tool_use": {"name": str, "input": dict},
}


def blocks_in(said: Say) -> list[Json]:
    "A reply's blocks, as fresh copies. Raises if they could not be sent."
    blocks = [{"type": "text", "text": p} if isinstance(p, str) else p for p in said.parts]
    copies: list[Json] = json.loads(json.dumps(blocks, allow_nan=False))
    for block in copies:
        for name, kind in _NEEDED.get(block["type"], {}).items():
            if not isinstance(block.get(name), kind):
                raise TypeError(f"A {block['type']} block needs a {kind.__name__} as its {name!r}.")
    return copies


def plain(prompt: str) -> str:
    "A prompt without what makes no difference to it: case, spacing and its closing punctuation."
    return " ".join(prompt.casefold().split()).rstrip(".?! ")


def scripted(prompt: str, replies: Sequence[Reply], *, whole: bool = False) -> Policy:
    """A policy that gives `replies` in turn to a prompt that contains `prompt`.

    With `whole`, the prompt must be that and no more, and the script passes if the request offers
    tools but none of those that it calls.

    A script finds its place by counting the replies in the history, so it is never used up. A
    mistake in it is raised here, where it was written, and not later inside the server.
    """
    if not isinstance(prompt, str):
        raise TypeError("A script starts with the text of the prompt that it answers.")
    blocks = [b for reply in replies if not callable(reply) for b in blocks_in(_as_say(reply))]
    called = {block["name"] for block in blocks if block["type"] == "tool_use"}

    def applies(view: View) -> bool:
        if not whole:
            return prompt.casefold() in view.prompt.casefold()
        other_tools = called and view.tools and called.isdisjoint(view.tools)
        return plain(prompt) == plain(view.prompt) and not other_tools

    def follow(view: View) -> "Reply | None":
        if not applies(view):
            return None
        if view.step < len(replies):
            return replies[view.step]
        return RanOut(
            f"The simulator's script for {prompt!r} has run out: "
            f"this is reply {view.step + 1}, and it holds {len(replies)}."
        )

    return follow
