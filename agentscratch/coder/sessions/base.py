"""Attach a journal to an agent, keep its totals, and let go of it again.

If one part of the state cannot be loaded, the others are put back as they were.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, Self

from agentscratch.agent import Agent, Plugin, Run
from agentscratch.client import Usage
from agentscratch.coder.sessions._journal import Journal
from agentscratch.coder.sessions.catalog import Place, sessions_folder
from agentscratch.coder.sessions.logfile import SessionError
from agentscratch.tools import ToolResult


class Saved(Protocol):
    def dump(self) -> Any: ...  # to JSON data
    def load(self, saved: Any, /) -> None: ...  # from that data, or afresh from None


def load_state(state: Mapping[str, Saved], values: Mapping[str, Any]) -> None:
    before = {key: thing.dump() for key, thing in state.items()}
    try:
        for key, thing in state.items():
            thing.load(values.get(key))
    except (ValueError, TypeError, LookupError) as error:
        for name, thing in state.items():
            thing.load(before[name])
        raise SessionError(f"Cannot load the saved {key}: {error}") from error


Spent = tuple[Usage, float | None]


def plus(spent: Spent, usage: Usage, cost: float | None) -> Spent:
    "Add to a total of tokens and dollars. One unknown price makes the total unknown."
    if usage == Usage() and not cost:
        return spent
    return spent[0] + usage, None if spent[1] is None or cost is None else spent[1] + cost


# The totals are those of the finished runs plus the one in progress. Lesson 17 supplies `catch_up`,
# which writes whatever the log does not know yet.
class SessionBase(Plugin, ABC):
    def __init__(
        self,
        agent: Agent,
        *,
        workspace: Place = ".",
        folder: Place | None = None,
        state: Mapping[str, Saved] | None = None,
    ) -> None:
        self.agent, self.state = agent, dict(state or {})
        for key, thing in self.state.items():
            if not (isinstance(key, str) and hasattr(thing, "dump") and hasattr(thing, "load")):
                raise TypeError(f"state[{key!r}] needs a string as its key, and dump() and load().")
        self.workspace = Path(workspace).expanduser().resolve()
        self.folder = sessions_folder(folder)
        self.journal, self.lock = Journal(self.folder, self.workspace), threading.RLock()
        self._earlier: Spent = Usage(), 0.0
        self._run: Run | None = None
        self._results: Mapping[str, ToolResult] | None = None  # of the last step logged
        agent.plugins = (*agent.plugins, self)

    @abstractmethod
    def catch_up(self) -> None: ...

    @property
    def id(self) -> str:
        return self.journal.path.stem

    @property
    def path(self) -> Path:
        return self.journal.path

    @property
    def usage(self) -> Usage:
        return self._spent()[0]

    @property
    def cost(self) -> float | None:
        return self._spent()[1]

    def _spent(self) -> Spent:
        run = self._run
        return plus(self._earlier, run.usage, run.cost) if run else self._earlier

    def log_spending(self) -> None:
        if (spent := self._spent()) != self.journal.known.spent:
            self.journal.write("spent", usage=vars(spent[0]), cost=spent[1])

    def charge(self, usage: Usage, cost: float | None) -> None:
        "Count a model call that was made outside any run."
        with self.lock:
            self._earlier = plus(self._earlier, usage, cost)
            self.catch_up()

    def settle(self, *, leaving: bool = False) -> None:
        "Catch up, before a change that cannot be made during a run."
        if self not in self.agent.plugins:
            raise SessionError("This session is closed, or is no longer among its agent's plugins.")
        if self.agent.active:
            raise SessionError("A run is in progress. Let it finish, or close its stream.")
        try:
            self.catch_up()
        except SessionError as error:
            if not leaving:  # a log that cannot be written must not trap the user in it
                raise
            self.agent.notify(f"The conversation that you are leaving is not all saved. {error}")

    def close(self) -> None:
        "Stop recording, and let another agent resume this session."
        try:
            if self in self.agent.plugins:
                self.catch_up()
                self.journal.flush()
        finally:
            self.agent.plugins = tuple(p for p in self.agent.plugins if p is not self)
            self.journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
