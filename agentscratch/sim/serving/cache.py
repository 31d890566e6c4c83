"""The prompt cache: which input tokens are read, written, or paid in full.

An entry is written at each cache mark, if the prefix up to there is long enough. A later request
finds it from one of its own marks, looking back over at most 20 blocks. Nothing is stored but a
hash and the time at which it lapses.

A mark at the top level of the request stands for a mark on the last block that can carry one.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable

from agentscratch.sim.prefixes import THINKING, Position, Prefix
from agentscratch.sim.rules.models import profile_of
from agentscratch.sim.turns import Json

LOOKBACK = 20
MAX_ENTRIES = 100_000
_MINUTES, _HOUR = 300, 3600


def _lifetimes(request: Json, positions: list[Position]) -> dict[int, int]:
    "The index of each marked position that is long enough to cache, and the seconds it lasts."
    marked = {index: at.marks[-1] for index, at in enumerate(positions) if at.marks}
    if request.get("cache_control"):
        for index in reversed(range(len(positions))):
            if positions[index].block.get("type") not in THINKING:
                marked.setdefault(index, request["cache_control"])
                break
    minimum = profile_of(request["model"]).cache_minimum
    return {
        index: _HOUR if isinstance(mark, dict) and mark.get("ttl") == "1h" else _MINUTES
        for index, mark in marked.items()
        if positions[index].tokens >= minimum
    }


class Cache:
    "The prefixes that one server has seen marked."

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._entries: OrderedDict[bytes, tuple[float, int]] = OrderedDict()

    def _keep(self, digest: bytes, lifetime: int) -> None:
        self._entries[digest] = (self._clock() + lifetime, lifetime)
        self._entries.move_to_end(digest)
        if len(self._entries) > MAX_ENTRIES:
            self._entries.popitem(last=False)

    def _read(self, positions: list[Position], mark: int) -> int:
        "The tokens in the longest live entry within reach of `mark`. Reading renews it."
        for at in reversed(positions[max(0, mark + 1 - LOOKBACK) : mark + 1]):
            entry = self._entries.get(at.digest)
            if entry and entry[0] > self._clock():
                self._keep(at.digest, entry[1])
                return at.tokens
        return 0

    def account(self, request: Json, prefix: Prefix) -> Json:
        "Read and write the cache for a request, and give the input half of its `usage`."
        lifetimes = _lifetimes(request, prefix.positions)
        written = {_MINUTES: 0, _HOUR: 0}
        with self._lock:
            covered = read = max((self._read(prefix.positions, i) for i in lifetimes), default=0)
            for index, lifetime in sorted(lifetimes.items()):
                at = prefix.positions[index]
                self._keep(at.digest, lifetime)
                written[lifetime] += max(0, at.tokens - covered)
                covered = max(covered, at.tokens)
        return {
            "input_tokens": prefix.tokens - covered,
            "cache_creation_input_tokens": covered - read,
            "cache_read_input_tokens": read,
            "cache_creation": {
                "ephemeral_5m_input_tokens": written[_MINUTES],
                "ephemeral_1h_input_tokens": written[_HOUR],
            },
        }
