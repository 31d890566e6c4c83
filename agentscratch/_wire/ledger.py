"""Remember what a history looked like, and how large the API last said it was.

A history is a plain list, so anyone can edit it in place, and comparing it with itself would show
nothing. The ledger keeps a fingerprint of each message from the moment it went in.

If an interrupt leaves the ledger and the history out of step, the next run takes that for an edit
and drops some thinking. That is always safe.
"""

import json
from typing import Any

from agentscratch._wire.tokens import estimate_tokens

_History = list[dict[str, Any]]


def _fingerprints(messages: _History) -> list[int]:
    return [hash(json.dumps(message, sort_keys=True)) for message in messages]


class Ledger:
    "Kept in step with one agent's history, which it changes in place."

    def __init__(self, history: _History) -> None:
        self.changed = False  # has anything earlier changed since the last request was sent?
        self._prints = _fingerprints(history)
        self._measured: tuple[int, int, int] | None = None

    def add(self, history: _History, messages: _History) -> None:
        "Extend `history`, unless an interrupted attempt has done so already."
        if messages and history[-len(messages) :][:1] != messages[:1]:
            history.extend(messages)
            self._prints += _fingerprints(messages)

    def replace(self, history: _History, messages: _History, same: int = 0) -> None:
        "The reported size still holds if all that it covers is among the first `same` messages."
        if self._measured and same <= self._measured[0]:
            self._measured = None
        self.changed, self._prints = True, _fingerprints(messages)
        history[:] = messages

    def unchanged(self, messages: _History) -> int:
        "How many of `messages`, from the start, are as they were."
        pairs = zip(self._prints, _fingerprints(messages), strict=False)
        first = next((index for index, (old, new) in enumerate(pairs) if old != new), None)
        return min(len(self._prints), len(messages)) if first is None else first

    def matches(self, messages: _History) -> bool:
        return self._prints == _fingerprints(messages)

    def measure(self, history: _History, sent: int, received: int) -> None:
        "Note the tokens that the API reported for `history` and for its reply."
        if sent and not self.changed:
            self._measured = len(history), sent, received

    def tokens(self, history: _History, *fixed: object) -> int:
        "The size of the next request: reported as far as possible, and estimated beyond that."
        if not self._measured:
            return estimate_tokens([*fixed, history])
        count, sent, received = self._measured
        new = history[count:]
        if new and new[0]["role"] == "assistant":  # its thinking may be hidden, but was counted
            return sent + received + 10 + estimate_tokens(new[1:])
        return sent + estimate_tokens(new)
