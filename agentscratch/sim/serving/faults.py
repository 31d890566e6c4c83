"""A queue of things to go wrong.

A real service fails when it likes, which is seldom during a test. Here failures are ordered in
advance. Only a valid request takes one from the queue, so a rejected request cannot upset the plan.
"""

import math
import threading
from collections import deque
from dataclasses import dataclass

KINDS = (
    *("rate_limit", "spend_cap", "overloaded", "server_error", "reset", "delay"),
    *("stall", "cut_stream", "stream_error"),
    *("max_tokens", "refusal", "empty", "empty_text", "broken_arguments"),
)


@dataclass(frozen=True)
class Fault:
    "What goes wrong with one request. With no `kind`, nothing does."

    kind: str | None = None
    seconds: float | None = None

    def pause(self, kind: str) -> float:
        "The seconds to wait if this is a fault of that `kind`, and otherwise none."
        if self.kind != kind:
            return 0
        return 1 if self.seconds is None else self.seconds


class Faults:
    "Faults waiting for requests, each with the number of requests that it will take."

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queue: deque[tuple[Fault, int]] = deque()

    def add(self, kind: str, times: int, after: int, seconds: float | None) -> None:
        "Let `after` requests through, and then spoil `times` of them."
        if kind not in KINDS:
            raise ValueError(f"There is no fault called {kind!r}. Choose from: {', '.join(KINDS)}.")
        if not all(isinstance(count, int) and count >= 0 for count in (times, after)):
            raise ValueError("`times` and `after` must be whole numbers, 0 or more.")
        if seconds is not None and not 0 <= seconds < math.inf:
            raise ValueError("`seconds` must be a finite number, 0 or more.")
        entries = [(Fault(), after), (Fault(kind, seconds), times)]
        with self._lock:
            self._queue.extend(entry for entry in entries if entry[1])

    def take(self) -> Fault:
        "The fault for the next request."
        with self._lock:
            if not self._queue:
                return Fault()
            fault, left = self._queue.popleft()
            if left > 1:
                self._queue.appendleft((fault, left - 1))
            return fault

    def clear(self) -> None:
        "Forget the faults that have not happened yet."
        with self._lock:
            self._queue.clear()
