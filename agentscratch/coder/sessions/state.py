"""What a session saves beside the conversation, such as a plan."""

import json
from collections.abc import Mapping
from typing import Any, Protocol

from agentscratch.coder.sessions._journal import Journal
from agentscratch.coder.sessions.errors import SessionError


class Saved(Protocol):
    def dump(self) -> Any: ...  # to JSON data
    def load(self, saved: Any, /) -> None: ...  # from that data, or afresh from None


def log_state(journal: Journal, state: Mapping[str, Saved]) -> None:
    "Write each part of the state that has changed."
    for key, thing in state.items():
        if (value := json.loads(json.dumps(thing.dump()))) != journal.known.state.get(key):
            journal.write("state", key=key, value=value)


def load_state(state: Mapping[str, Saved], values: Mapping[str, Any]) -> None:
    "Load every part of the state or, if one of them fails, none."
    before = {key: thing.dump() for key, thing in state.items()}
    try:
        for key, thing in state.items():
            thing.load(values.get(key))
    except (ValueError, TypeError, LookupError) as error:
        for name, thing in state.items():
            thing.load(before[name])
        raise SessionError(f"Cannot load the saved {key}: {error}") from error
