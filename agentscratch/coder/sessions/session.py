"""Save every step as it happens, and carry on after a crash without doing anything twice.

The log is written ahead: a call's `started` record is on the disk before its tool runs. So a call
with no result is known either to have been cut off, or never to have begun.
"""

import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

from agentscratch import events
from agentscratch.agent import Agent, Plugin, Run
from agentscratch.client import Usage
from agentscratch.coder.sessions._journal import Journal
from agentscratch.coder.sessions._writing import log_end, log_history, log_reply, log_result
from agentscratch.coder.sessions.catalog import (
    Place,
    find_session,
    free_name,
    latest_session,
    sessions_folder,
)
from agentscratch.coder.sessions.errors import SessionError
from agentscratch.coder.sessions.log import Log
from agentscratch.coder.sessions.state import Saved, load_state, log_state
from agentscratch.stops import Result
from agentscratch.tools import ToolCall, ToolResult

Spent = tuple[Usage, float | None]


def plus(spent: Spent, usage: Usage, cost: float | None) -> Spent:
    "Add to a total of tokens and dollars. One unknown price makes the total unknown."
    if usage == Usage() and not cost:
        return spent
    return spent[0] + usage, None if spent[1] is None or cost is None else spent[1] + cost


class Session(Plugin):
    """Keeps `agent`'s conversation in a log, from now until `close`.

    It adds itself as the last plugin, the one nearest to the tools, so that a call which is still
    waiting for approval has not `started`. Sub-agents share the plugins: their spending is logged,
    and their messages are not.
    """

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
        self.journal = Journal(self.folder, self.workspace)
        self.lock = threading.RLock()  # for the journal: calls may run side by side
        self._earlier: Spent = Usage(), 0.0  # all but the run in progress
        self._run: Run | None = None
        self._steps_before = 0  # in the log, when the run began
        self._results: Mapping[str, ToolResult] | None = None  # of the last step logged
        agent.plugins = (*agent.plugins, self)

    @property
    def id(self) -> str:
        return self.journal.path.stem

    @property
    def path(self) -> Path:
        return self.journal.path

    @property
    def attached(self) -> bool:
        "False once it has been closed, or taken from its agent's plugins."
        return self in self.agent.plugins

    # What it has cost

    @property
    def usage(self) -> Usage:
        return self._spent()[0]

    @property
    def cost(self) -> float | None:
        return self._spent()[1]

    def charge(self, usage: Usage, cost: float | None) -> None:
        "Count a model call that was made outside any run."
        with self.lock:
            self._earlier = plus(self._earlier, usage, cost)
            self.catch_up()

    def _spent(self) -> Spent:
        run = self._run
        return plus(self._earlier, run.usage, run.cost) if run else self._earlier

    # Saving and leaving

    def save(self, name: str | None = None) -> str:
        "Make sure that everything is on the disk, perhaps under a name. Returns the id."
        with self.lock:
            if name is not None:
                self.journal.write("name", name=free_name(name, self.folder, owner=self.id))
            self.catch_up()
            if not self.journal.begun:
                raise SessionError("There is nothing to save yet.")
            self.journal.flush()
            return self.id

    def resume(self, reference: str | None = None) -> Log:
        """Leave this conversation for a saved one: by default, the latest in this workspace.

        The log holds no tools, limits or permissions, so it cannot bring back one that has since
        been taken away.
        """
        if reference is None:
            found = latest_session(self.workspace, self.folder, besides=self.id)
        else:
            found = find_session(reference, folder=self.folder)
        if found.id == self.id:
            raise SessionError(f"Session {self.id} is the one that you are in.")
        log = self._switch(found.path)
        for problem in log.problems:
            self.agent.notify(problem)
        if log.workspace != self.workspace:
            self.agent.notify(f"This session began in another folder: {log.workspace}")
        return log

    def clear(self) -> None:
        "Leave this conversation, which stays saved, for an empty one."
        self._switch(None)

    def close(self) -> None:
        "Stop recording, and let another agent resume this session."
        try:
            if self.attached:
                self.catch_up()
                self.journal.flush()
        finally:
            self.agent.plugins = tuple(p for p in self.agent.plugins if p is not self)
            self.journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def settle(self, *, leaving: bool = False) -> None:
        "Bring the log up to date, before a change that cannot be made during a run."
        if not self.attached:
            raise SessionError("This session is closed, or is no longer among its agent's plugins.")
        if self.agent.active:
            raise SessionError("A run is in progress. Let it finish, or close its stream.")
        try:
            self.catch_up()
        except SessionError as error:
            if not leaving:  # a log that cannot be written must not trap the user in it
                raise
            self.agent.notify(f"The conversation that you are leaving is not all saved. {error}")

    def _switch(self, path: Path | None) -> Log:
        "The other log is locked and loaded before this one is let go, so a failure loses nothing."
        self.settle(leaving=True)
        journal = Journal(self.folder, self.workspace)
        try:
            if path:
                journal.reopen(path)
            was_open, log = journal.known.open is not None, journal.known.log(journal.path.stem)
            load_state(self.state, log.state)
        except BaseException:
            journal.close()
            raise
        left, self.journal = self.journal, journal
        self._earlier = log.usage, log.cost
        left.close()
        self.agent.rewrite(log.history)
        if was_open:  # it died in the middle of a step
            journal.write("end")
        return log

    # Following a run

    def before_run(self, run: Run) -> None:
        if run.agent is self.agent:
            self._run, self._steps_before = run, len(self.journal.known.steps)
            self.catch_up()

    def before_model(self, run: Run) -> None:
        if run.agent is self.agent:
            self.catch_up()

    def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], ToolResult]
    ) -> ToolResult:
        if run.agent is self.agent:
            with self.lock:
                self.journal.write("started", id=call.id)
                self.journal.flush()  # if either line raises, the tool does not run
        return proceed(call)

    def on_event(self, run: Run | None, event: events.Event) -> None:
        with self.lock:
            ours = run is self.agent.active  # between runs, both are None
            if ours and event.kind == "model_replied":
                self._results = self.agent.open_results
                log_reply(self.journal, self.agent, event.reply)
            elif ours and event.kind == "tool_finished":
                log_state(self.journal, self.state)
                log_result(self.journal, event.call.id, event.result)
            elif ours and event.kind == "rewritten":
                # A message that is added in mid-run, as in steering, is logged like a prompt.
                self.catch_up(rewritten=run is None)
            if event.kind in ("model_replied", "run_finished"):
                self.log_spending()

    def after_run(self, run: Run, result: Result) -> None:
        if run.agent is self.agent:
            with self.lock:
                self._run = None
                self.charge(run.usage, run.cost)
                if result.stop != "done" and self.journal.begun:
                    # In a `spent` record, because an older reader takes a new type for damage.
                    self.journal.write(
                        "spent",
                        usage=vars(self.usage),
                        cost=self.cost,
                        stop=result.stop,
                        detail=result.detail,
                        replied=len(self.journal.known.steps) > self._steps_before,
                    )
                self.journal.flush()

    def catch_up(self, *, rewritten: bool = False) -> None:
        "Write whatever the log does not know yet."
        with self.lock:
            if self.journal.known.open is not None and self.agent.open_results is not self._results:
                log_end(self.journal, self._results)
            log_history(self.journal, self.agent.history, rewritten)
            if self.journal.begun:  # an unused session leaves no file
                log_state(self.journal, self.state)
            self.log_spending()

    def log_spending(self) -> None:
        if (spent := self._spent()) != self.journal.known.spent:
            self.journal.write("spent", usage=vars(spent[0]), cost=spent[1])
