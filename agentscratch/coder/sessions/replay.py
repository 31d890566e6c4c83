"""Rebuild a conversation from its records, and say what could not be read.

A rewrite refers to messages by position, and a lost line would shift them. So records carry `at`,
the length of the history when they were written. If the rebuilt history is shorter, a marker fills
the gap. If it is longer, a rewrite was lost: it stays, and what cannot be placed is skipped.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from agentscratch._wire.blocks import blocks_of
from agentscratch.client import Message, Reply, Usage
from agentscratch.coder.sessions.errors import explained
from agentscratch.coder.sessions.log import Log, LoggedCall, LoggedRewrite, LoggedStep, LoggedStop
from agentscratch.coder.sessions.records import Record, header_of, parse, patched
from agentscratch.loop import UNKNOWN, repair, without_thinking
from agentscratch.tools import ToolResult, calls_in

LOST = "[A message is missing here: the saved log was damaged.]"


class Replay:
    """What the records so far add up to.

    The history has no thinking, which a resumed conversation could not use: it was signed together
    with another day's system prompt.
    """

    def __init__(self) -> None:
        self.history: list[Message] = []
        self.steps: list[LoggedStep] = []
        self.open: dict[str, LoggedCall] | None = None  # the calls of an unfinished step
        self.rewrites: list[LoggedRewrite] = []
        self.stops: list[LoggedStop] = []
        self.state: dict[str, Any] = {}
        self.marks: list[Record] = []  # checkpoints and file changes, and how far in each is
        self.starts: list[tuple[int, str]] = []  # the line and tool of each call that began
        self.spent: tuple[Usage, float | None] = Usage(), 0.0
        self.name: str | None = None
        self.problems: list[str] = []
        self.workspace, self.lines = "", 0
        self._prompts: list[Message] = []

    def apply(self, record: Record) -> None:
        self.lines += 1
        match record["type"]:
            case "session":
                self.workspace = record["workspace"]
            case "message":
                self.end_step()
                self._reach(record["at"])
                self.history += without_thinking([record["message"]])
                self._prompts.append(record["message"])
            case "reply":
                self._begin_step(record)
            case "started" | "result":
                self._note_call(record)
            case "end":
                self.end_step()
            case "rewrite":
                self._rewrite(record)
            case "spent":
                self.spent = Usage.from_dict(record["usage"]), record["cost"]
                if "stop" in record:
                    ending = record["replied"], record["stop"], record["detail"]
                    self.stops.append(LoggedStop(len(self.steps), *ending))
            case "state":
                self.state[record["key"]] = record["value"]
            case "name":
                self.name = record["name"]
            case _:
                self.marks.append(record | {"line": self.lines, "steps": len(self.steps)})

    def skip(self) -> None:
        "Pass a damaged line. It may have said that a call had started."
        self.lines += 1
        self.problems.append(f"Line {self.lines} of the log is damaged, and was left out.")
        for id, logged in (self.open or {}).items():
            if logged.finished is None and self.open:
                self.open[id] = replace(logged, result=UNKNOWN)

    def end_step(self) -> None:
        if self.open is None:
            return
        step = self.steps[-1] = replace(self.steps[-1], calls=tuple(self.open.values()))
        answers = [logged.result.block(logged.call.id) for logged in step.calls]
        both = [step.reply.message, {"role": "user", "content": answers}]
        self.history += without_thinking([message for message in both if message["content"]])
        self.open = None

    def _begin_step(self, record: Record) -> None:
        self.end_step()
        self._reach(record["at"])
        reply = Reply(record["content"], record["stop_reason"], Usage.from_dict(record["usage"]))
        facts = record["at"], record.get("model"), record.get("cost"), record["time"]
        self.steps.append(LoggedStep(reply, (), tuple(self._prompts), *facts))
        self._prompts = []
        if reply.stop_reason != "refusal":  # which never enters a history
            self.open = {call.id: LoggedCall(call) for call in calls_in(reply.content)}

    def _note_call(self, record: Record) -> None:
        id, began = record["id"], record["type"] == "started"
        result = UNKNOWN if began else ToolResult(record["content"], record["is_error"])

        def noted(logged: LoggedCall) -> LoggedCall:
            if not began:
                return replace(logged, result=result, finished=record["time"])
            self.starts.append((self.lines, logged.call.name))
            return replace(logged, result=result, started=record["time"], finished=None)

        if self.open and id in self.open:
            self.open[id] = noted(self.open[id])
        elif (index := self._paused_step(id, result)) is not None:
            calls = (
                noted(each) if each.call.id == id else each for each in self.steps[index].calls
            )
            self.steps[index] = replace(self.steps[index], calls=tuple(calls))
        elif not began:
            self._note_stray(id, result)

    def _paused_step(self, id: str, result: ToolResult) -> int | None:
        "Which step has a call that ran after a pause. The history has its result by now."
        if self.open is not None or len(self.history) < 2:
            return None
        if result.block(id) not in blocks_of(self.history[-1], "tool_result"):
            return None
        asked = [
            call for call in calls_in(blocks_of(self.history[-2], "tool_use")) if call.id == id
        ]
        for index in reversed(range(len(self.steps))):
            if any(logged.call in asked for logged in self.steps[index].calls):
                return index
        return None

    def _note_stray(self, id: str, result: ToolResult) -> None:
        self.end_step()  # Its reply was lost. Results share one message, as they did before.
        last = self.history[-1]["content"] if self.history else None
        if isinstance(last, list) and self.history[-2:-1] == [self._lost_reply()]:
            self.history[-1] = {"role": "user", "content": [*last, result.block(id)]}
        else:
            self.history += [self._lost_reply(), {"role": "user", "content": [result.block(id)]}]

    @staticmethod
    def _lost_reply() -> Message:
        return {"role": "assistant", "content": LOST}

    def _reach(self, at: int) -> None:
        if (missing := at - len(self.history)) > 0:
            self.problems.append(f"Messages are missing before line {self.lines} of the log.")
            self.history += [{"role": "user", "content": LOST} for _ in range(min(missing, 100))]

    def _rewrite(self, record: Record) -> None:
        if record["at"] > len(self.history):
            self.end_step()
            self._reach(record["at"])
        if record["at"] != len(self.history):
            self.problems.append(
                f"The rewrite on line {self.lines} does not fit, and was left out."
            )
            return
        before, self.history = (
            self.history,
            without_thinking(patched(self.history, record["parts"])),
        )
        self._prompts = [prompt for prompt in self._prompts if prompt in self.history]
        after = list(self.history)
        self.rewrites.append(LoggedRewrite(len(self.steps), before, after, record["time"]))

    def log(self, id: str) -> Log:
        "End any unfinished step, and report."
        cut = [logged for logged in (self.open or {}).values() if logged.finished is None]
        problems = [*self.problems, *map(_unfinished, cut)]
        self.end_step()
        said = self.name, Path(self.workspace), repair(self.history), *self.spent, dict(self.state)
        past = tuple(self.steps), tuple(self.rewrites)
        return Log(id, *said, *past, tuple(problems), tuple(self.stops))


def _unfinished(logged: LoggedCall) -> str:
    if logged.result == UNKNOWN:
        return f"A call to {logged.call.name} never finished, and its outcome is unknown."
    return f"A call to {logged.call.name} was never started."


# A last line that has no line break and does not parse is *torn*: its writer died, or is still
# writing. We report how many bytes came before it, so that the next writer can cut it off.
def replay(path: Path, into: Replay, *, lines: int | None = None) -> int:
    "Apply the first `lines` of a log, or all of it. Returns the size of what is worth keeping."
    with explained("read the session log", path), open(path, "rb") as file:
        into.apply(header_of(file.readline(), path))
        size = file.tell()
        while into.lines != lines and (line := file.readline()):
            try:
                if line.strip():
                    into.apply(parse(line))
                else:
                    into.lines += 1
            except ValueError:
                if not line.endswith(b"\n"):
                    into.problems.append("The log ended in half a line, which was dropped.")
                    break
                into.skip()
            size += len(line)
    return size


def read_log(path: str | os.PathLike[str]) -> Log:
    "Read a log without locking or changing it. Its session may be running."
    replayed = Replay()
    replay(Path(path), replayed)
    return replayed.log(Path(path).stem)
