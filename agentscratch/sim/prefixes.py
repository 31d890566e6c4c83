"""Hash each prefix of a request, for the cache and for signatures.

The prompt cache and thinking signatures ask the same question: is everything up to here as it was
before? So the request is hashed block by block, in the order in which it is read.

Differences that the model would never see must not count: cache marks, the order of keys, null
fields, and a string in place of one text block. A `null` inside a call's input or a schema is data,
and it stays.
"""

import json
from hashlib import sha256
from typing import NamedTuple

from agentscratch.sim.tokens import BLOCK_OVERHEAD, content_tokens
from agentscratch.sim.turns import Json, blocks_of, in_reading_order, marks_on

THINKING = ("thinking", "redacted_thinking")
_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def canonical(block: Json) -> Json:
    "A block or tool without the details that make no difference."
    plain = {key: value for key, value in block.items() if value is not None}
    plain.pop("cache_control", None)
    if plain.get("type") == "tool_result":
        plain["content"] = [canonical(inner) for inner in blocks_of(plain.get("content"))]
        plain.setdefault("is_error", False)
    return plain


class Position(NamedTuple):
    "The request up to and including one block."

    block: Json
    digest: bytes
    tokens: int
    marks: list[Json]


class Prefix:
    """The positions of a valid request. `bindings` has what each thinking block came after.

    There are two hashes. The cache's covers every block. The one that thinking is bound to skips
    other thinking blocks, since a client is allowed to drop those.
    """

    def __init__(self, request: Json) -> None:
        self.positions: list[Position] = []
        self.bindings: list[str] = []
        self.tokens = 0
        self._everything = sha256(request["model"].encode())
        self._visible = self._everything.copy()
        for role, block in in_reading_order(request):
            self.add(role, block)

    @property
    def binding(self) -> str:
        "What a thinking block would be bound to if it came next."
        return self._visible.hexdigest()[:12]

    def add(self, role: object, block: Json) -> None:
        "Read one more block."
        data = f"{role}{_sorted_json(canonical(block))}".encode()
        self._everything.update(data)
        if block.get("type") in THINKING:
            self.bindings.append(self.binding)
        elif block.get("text") != "":  # a client has to drop empty text from a reply
            self._visible.update(data)
        self.tokens += content_tokens(block) + BLOCK_OVERHEAD
        digest = self._everything.digest()
        self.positions.append(Position(block, digest, self.tokens, marks_on(block)))
