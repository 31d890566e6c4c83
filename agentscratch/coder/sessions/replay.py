"""Rebuild a conversation from its records, and say what could not be read.

First, what a reader gets. Times are seconds since 1970.
"""

import json
import os
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from agentscratch._runtime.records import check_record
from agentscratch._wire.blocks import blocks_of, tidy_messages
from agentscratch.client import Message, Reply, Usage
from agentscratch.coder.sessions.logfile import SessionError, explained
from agentscratch.loop import NOT_RUN, UNKNOWN, repair, without_thinking
from agentscratch.tools import ToolCall, ToolResult, calls_in

Record = dict[str, Any]


@dataclass(frozen=True)
class LoggedCall:
    "`started` is `None` if the call never reached its tool, and `finished` if it had no result."

    call: ToolCall
    result: ToolResult = NOT_RUN
    started: float | None = None
    finished: float | None = None


@dataclass(frozen=True)
class LoggedStep:
    "One reply. It followed `position` messages, of which `prompts` were new since the last step."

    reply: Reply
    calls: tuple[LoggedCall, ...]
    prompts: tuple[Message, ...]
    position: int
    model: str | None
    cost: float | None
    time: float


@dataclass(frozen=True)
class LoggedRewrite:
    "The history was replaced, after this many `steps`."

    steps: int
    before: list[Message]
    after: list[Message]
    time: float


@dataclass(frozen=True)
class Log:
    "All that a session's log holds."

    id: str
    name: str | None
    workspace: Path
    history: list[Message]
    usage: Usage
    cost: float | None
    state: dict[str, Any]
    steps: tuple[LoggedStep, ...]
    rewrites: tuple[LoggedRewrite, ...]
    problems: tuple[str, ...]


# Each record is checked before it changes anything, so that a damaged one is skipped whole. Fields
# that we do not know are ignored.
_FIELDS: dict[str, dict[str, Any]] = {
    "session": {"workspace": str},
    "message": {"at": int, "message": dict},
    "reply": {"at": int, "content": list, "stop_reason": str, "usage": dict[str, int]},
    "started": {"id": str},
    "result": {"id": str, "content": str | list, "is_error": bool},
    "end": {},
    "rewrite": {"at": int, "parts": list},
    "spent": {"usage": dict[str, int], "cost": float | None},
    "state": {"key": str, "value": Any},
    "name": {"name": str},
    "checkpoint": {"id": int, "label": str, "messages": int},
    "before": {"path": str, "file": dict | None, "folders": int},
    "after": {"path": str, "file": dict | None},
}


def parse(line: bytes) -> Record:
    "The record in `line`, or a ValueError."
    try:
        record: Record = json.loads(line)
        datetime.fromtimestamp(record["time"])
        check_record(record, _FIELDS[record["type"]])
        _check_content(record)
    except (
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        OSError,
        RecursionError,
    ) as error:
        raise ValueError(f"This is not a session record: {error}") from None
    return record


def _check_content(record: Record) -> None:
    messages = []
    if record["type"] == "message":
        messages = [record["message"]]
    elif record["type"] == "reply":
        messages = [{"role": "assistant", "content": record["content"]}]
        calls_in(record["content"])
    elif record["type"] == "result":
        ToolResult(record["content"])
    elif record["type"] == "rewrite":
        messages = [part for part in record["parts"] if not isinstance(part, list)]
        patched([], record["parts"])
    elif (file := record.get("file")) is not None:
        is_link, has_mode = isinstance(file.get("link"), str), isinstance(file.get("mode"), int)
        if not (is_link or has_mode):
            raise TypeError("a file has neither a link nor a mode")
    without_thinking(messages)
    tidy_messages(messages)


def patched(old: list[Message], parts: list[Any]) -> list[Message]:
    "Each part is a new message, or the `[start, stop]` of a stretch of `old`."
    pieces = (old[part[0] : part[1]] if isinstance(part, list) else [part] for part in parts)
    return [message for piece in pieces for message in piece]


# The writer applies each record as it writes it, so it always knows what a reader would get. The
# history here has no thinking, which a resumed conversation could not use.
#
# A rewrite refers to messages by position, and a lost line would shift them. So records carry `at`,
# the length of the history when they were written. If ours is shorter, we fill the gap with a
# marker. If it is longer, a rewrite was lost, and we keep the long history and skip what we cannot
# place.
LOST = "[A message is missing here: the saved log was damaged.]"


class Replay:
    "What the records so far add up to."

    def __init__(self) -> None:
        self.history: list[Message] = []
        self.steps: list[LoggedStep] = []
        self.open: dict[str, LoggedCall] | None = None  # the calls of an unfinished step
        self.rewrites: list[LoggedRewrite] = []
        self.state: dict[str, Any] = {}
        self.marks: list[Record] = []  # checkpoints and file changes, each with its line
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
            case "state":
                self.state[record["key"]] = record["value"]
            case "name":
                self.name = record["name"]
            case _:
                self.marks.append(record | {"line": self.lines})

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
        return Log(id, *said, tuple(self.steps), tuple(self.rewrites), tuple(problems))


def _unfinished(logged: LoggedCall) -> str:
    if logged.result == UNKNOWN:
        return f"A call to {logged.call.name} never finished, and its outcome is unknown."
    return f"A call to {logged.call.name} was never started."


def header_of(line: bytes, path: Path) -> Record:
    try:
        header = json.loads(line)
        if header["type"] == "session" and header["version"] > 1:
            version = header["version"]
            raise SessionError(f"{path} is a version {version} log: it needs a newer agentscratch.")
        if header["type"] == "session" and header["version"] == 1:
            return parse(line)
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise SessionError(f"{path} is not a session log, or its first line is damaged.")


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
