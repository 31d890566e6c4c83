"""Save every step as it happens, and carry on after a crash without doing anything twice."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from agentscratch import events
from agentscratch._wire.models import describe_model
from agentscratch.agent import Agent, Run
from agentscratch.client import Message
from agentscratch.coder.sessions._journal import Journal
from agentscratch.coder.sessions.base import Saved, SessionBase, load_state
from agentscratch.coder.sessions.catalog import find_session, free_name, latest_session
from agentscratch.coder.sessions.logfile import SessionError
from agentscratch.coder.sessions.replay import Log
from agentscratch.loop import NOT_RUN, without_thinking
from agentscratch.stops import Result
from agentscratch.tools import ToolCall, ToolResult


def difference(old: list[Message], new: list[Message]) -> list[Any]:
    "`new`, with each stretch that is also in `old` given as its `[start, stop]` there."
    places = {json.dumps(message): index for index, message in reversed(list(enumerate(old)))}
    parts: list[Any] = []
    for message in new:
        stretch = parts[-1] if parts and isinstance(parts[-1], list) else None
        if stretch and old[stretch[1] : stretch[1] + 1] == [message]:
            stretch[1] += 1
        elif (index := places.get(json.dumps(message))) is not None:
            parts.append([index, index + 1])
        else:
            parts.append(message)
    return parts


_all_ = ["SessionError", "SessionInfo", "Log", "find_session", "list_sessions", "read_log"]


def log_history(journal: Journal, history: list[Message], rewritten: bool) -> None:
    old, new = journal.known.history, without_thinking(history)
    if new == old:
        return
    if rewritten or journal.known.open is not None or new[: len(old)] != old:
        journal.write("rewrite", at=len(old), parts=difference(old, new))
    else:
        for at in range(len(old), len(new)):
            journal.write("message", at=at, message=new[at])


def log_state(journal: Journal, state: Mapping[str, Saved]) -> None:
    for key, thing in state.items():
        if (value := json.loads(json.dumps(thing.dump()))) != journal.known.state.get(key):
            journal.write("state", key=key, value=value)


def log_reply(journal: Journal, agent: Agent, event: events.ModelReplied) -> None:
    reply, model = event.reply, describe_model(agent.client)
    journal.write(
        "reply",
        at=len(journal.known.history),
        content=reply.content,
        stop_reason=reply.stop_reason,
        usage=vars(reply.usage),
        cost=model.cost(reply.usage),
        model=model.name,
    )


def log_result(journal: Journal, id: str, result: ToolResult) -> None:
    journal.write("result", id=id, content=result.content, is_error=result.is_error)


def log_end(journal: Journal, results: Mapping[str, ToolResult] | None) -> None:
    for id, logged in list((journal.known.open or {}).items()):
        if results is not None and (result := results.get(id, NOT_RUN)) != logged.result:
            log_result(journal, id, result)
    journal.write("end")


class Scribe(SessionBase):
    def catch_up(self, *, rewritten: bool = False) -> None:
        with self.lock:
            if self.journal.known.open is not None and self.agent.open_results is not self._results:
                log_end(self.journal, self._results)
            log_history(self.journal, self.agent.history, rewritten)
            if self.journal.begun:  # an unused session leaves no file
                log_state(self.journal, self.state)
            self.log_spending()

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


class Recorder(Scribe):
    def before_run(self, run: Run) -> None:
        if run.agent is self.agent:
            self._run = run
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
                log_reply(self.journal, self.agent, event)
            elif ours and event.kind == "tool_finished":
                log_state(self.journal, self.state)
                log_result(self.journal, event.call.id, event.result)
            elif ours and event.kind == "rewritten":
                self.catch_up(rewritten=True)
            if event.kind in ("model_replied", "run_finished"):
                self.log_spending()

    def after_run(self, run: Run, result: Result) -> None:
        if run.agent is self.agent:
            with self.lock:
                self._run = None
                self.charge(run.usage, run.cost)  # into the total, and catch up
                self.journal.flush()


class Session(Recorder):
    "Keeps `agent`'s conversation in a log, from now until `close`."

    def resume(self, reference: str | None = None) -> Log:
        "Leave this conversation for a saved one: by default, the latest in this workspace."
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

    def _switch(self, path: Path | None) -> Log:
        self.settle(leaving=True)  # refuses during a run, and catches up
        journal = Journal(self.folder, self.workspace)
        try:
            if path:
                journal.reopen(path)  # takes the lock, and cuts off a torn line
            was_open, log = journal.known.open is not None, journal.known.log(journal.path.stem)
            load_state(self.state, log.state)
        except BaseException:
            journal.close()
            raise
        left, self.journal = self.journal, journal
        self._earlier = log.usage, log.cost  # the totals carry on from here
        left.close()
        self.agent.rewrite(log.history)
        if was_open:  # it died in the middle of a step
            journal.write("end")
        return log
