"""Sign thinking blocks, and catch one that was edited or has lost its conversation.

The API signs each thinking block and checks it when it comes back. On recent models the signature
also covers the model, the tools, the system prompt and every earlier message, so an agent that
rewrites its history must drop the thinking that follows the change.

Our signatures carry all that is needed to check them. The server remembers nothing, and a saved
conversation can be resumed against another simulator. They catch mistakes and keep no secret.

A signature reads `sim.1.2.BINDING.SEAL`: the first of two thinking blocks in its reply, a hash of
what came before it, and a hash of those facts together with the block's text.
"""

import re
from collections.abc import Iterator
from hashlib import sha256

from agentscratch.sim.prefixes import THINKING, Prefix
from agentscratch.sim.rules.models import profile_of
from agentscratch.sim.rules.problems import Problem, error
from agentscratch.sim.turns import Json, setting, turns_of

_OURS = re.compile(r"sim\.(\d{1,6})\.(\d{1,6})\.(\w+)\.\w+")
# A signature from the real API is a long run of base64. It cannot be checked, so it passes.
_REAL = re.compile(r"[A-Za-z0-9+/]{100,}={0,2}")


def _field(block: Json) -> str:
    return "signature" if block["type"] == "thinking" else "data"


def _signature(block: Json, place: int, total: int, binding: str) -> str:
    facts = f"sim.{place}.{total}.{binding}"
    seal = sha256(f"{facts}{block.get('thinking')}".encode()).hexdigest()[:8]
    return f"{facts}.{seal}"


def sign(blocks: list[Json], prefix: Prefix) -> None:
    "Sign the thinking in a reply, in place. The reply's blocks are added to `prefix`."
    total, place = sum(block["type"] in THINKING for block in blocks), 0
    for block in blocks:
        if block["type"] in THINKING:
            place += 1
            block[_field(block)] = _signature(block, place, total, prefix.binding)
        prefix.add("assistant", block)


_INVALID = "Invalid `signature` in `thinking` block"
_MODIFIED = (
    "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified. "
    "These blocks must remain as they were in the original response."
)


def _is_whole(places: list[tuple[int, int]]) -> bool:
    "Whether the thinking of each reply in a turn is all there, and in order."
    expected = 1
    for place, total in places:
        if place != expected:
            return False
        expected = place + 1 if place < total else 1
    return expected == 1


def check_signatures(request: Json, prefix: Prefix) -> Iterator[Problem]:
    "Thinking blocks of a valid request that are damaged or out of place."
    if not prefix.bindings:
        return
    on_mismatch = (setting(request, "thinking", "block_binding") or {}).get(
        "prefix_mismatch_behavior"
    )
    bound = profile_of(request["model"]).binds_thinking and on_mismatch != "drop_block"
    turns, bindings = turns_of(request["messages"]), iter(prefix.bindings)
    latest = next((turn for turn in reversed(turns) if turn.role == "assistant"), None)
    for number, turn in enumerate(turns):
        places, moved = [], []
        for position, block in enumerate(turn.blocks):
            if block["type"] not in THINKING:
                continue
            signature, binding = block[_field(block)], next(bindings)
            path = f"messages.{number}.content.{position}"
            if found := _OURS.fullmatch(signature):
                places.append((int(found[1]), int(found[2])))
                if signature != _signature(block, *places[-1], found[3]):
                    yield error("thinking-changed", path, _MODIFIED if turn is latest else _INVALID)
                elif bound and found[3] != binding:
                    moved.append(path)
            elif not _REAL.fullmatch(signature):
                yield error("thinking-changed", path, _INVALID)
        if turn is latest and not _is_whole(places):
            yield error("thinking-changed", f"messages.{number}", _MODIFIED)
        for path in moved:
            text = f"{_INVALID}. The block is bound to a different conversation."
            yield error("thinking-moved", path, text)
