"""Mark a moment in a session's log, and go back to it.

A checkpoint holds no copy of the conversation: replaying the log as far as its line gives that.
Files are copied as the tools change them, and git is not used. The project may not be a repository,
and the index, the stash and the branches are the user's.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from agentscratch import events
from agentscratch.agent import Plugin, Run
from agentscratch.coder.checkpoints._changes import changed_files, log_after, log_before, revert_all
from agentscratch.coder.checkpoints._trails import trails_after
from agentscratch.coder.sessions import Session, SessionError
from agentscratch.coder.sessions.catalog import title_of
from agentscratch.coder.sessions.records import Record
from agentscratch.coder.sessions.replay import Replay, replay
from agentscratch.coder.sessions.state import load_state, log_state
from agentscratch.coder.workspace import Workspace
from agentscratch.service import undecided

COVERED = {"write_file", "edit", "apply_patch", "todos"}  # the tools whose work a restore undoes


@dataclass(frozen=True)
class Checkpoint:
    id: int
    label: str
    time: datetime


@dataclass(frozen=True)
class Restored:
    "What a restore did, and what it could not do."

    undo: Checkpoint  # restore this to take the restore back
    files: tuple[str, ...]
    failed: dict[str, str]  # a file's name, and why it was left alone
    uncovered: dict[str, int]  # a tool's name, and how often it ran

    def __str__(self) -> str:
        lines = [f"Restored the conversation and {', '.join(self.files) or 'no files'}."]
        lines += [f"Could not restore {name}: {why}." for name, why in self.failed.items()]
        if calls := ", ".join(f"{name} ({count})" for name, count in self.uncovered.items()):
            lines.append(f"Only the file tools' changes are covered. Not undone: {calls}.")
        return "\n".join([*lines, f"To take this back, restore checkpoint {self.undo.id}."])


def uncovered_calls(session: Session, line: int) -> dict[str, int]:
    "How often each tool has run, since `line`, that may have done what no restore can undo."
    harmless = COVERED | {tool.name for tool in session.agent.tools if tool.read_only}
    ran = [name for at, name in session.journal.known.starts if at > line]
    return dict(Counter(name for name in ran if name not in harmless))


def standing_turns(marks: list[Record], steps: int, messages: int) -> list[int]:
    """The checkpoints before the turns that led to the present, which has these two counts.

    A turn that a restore took back is not among them, nor is a prompt that failed and left nothing.
    """
    turns: list[int] = []
    turns_at: dict[int, list[int]] = {}
    sizes = [(mark["steps"], mark["messages"]) for mark in marks] + [(steps, messages)]
    for mark, size, following in zip(marks, sizes, sizes[1:], strict=False):
        turns_at[mark["id"]], label = turns, "" if mark.get("manual") else mark["label"]
        if restored := re.fullmatch(r"Before restoring (\d+)", label):
            turns = turns_at.get(int(restored[1]), [])
        elif label.startswith("Before: ") and size != following:
            turns = [*turns, mark["id"]]
    return turns


class Checkpoints(Plugin):
    """Lets `session` go back, together with the files that the file tools change in `workspace`.

    Nobody thinks of making a checkpoint until it is too late, so one is made for each prompt.
    """

    def __init__(self, session: Session, workspace: Workspace) -> None:
        self.session, self.workspace = session, workspace
        workspace.before_change.append(partial(self._record, log_before))
        workspace.after_change.append(partial(self._record, log_after))
        session.agent.plugins = (*session.agent.plugins, self)

    def create(self, label: str = "") -> Checkpoint:
        "Make a checkpoint now. This cannot be done during a run."
        self.session.settle()
        return self._mark(
            title_of({"content": label}), len(self.session.agent.history), manual=True
        )

    def all(self) -> list[Checkpoint]:
        "This session's checkpoints, oldest first."
        return [
            Checkpoint(mark["id"], mark["label"], datetime.fromtimestamp(mark["time"]).astimezone())
            for mark in self._marks()
        ]

    def restore(self, id: int | str, *, confirm: Callable[[list[str]], bool]) -> Restored | None:
        "Returns `None`, having changed nothing, if `confirm` protects someone else's changes."
        session, name, root = self.session, self.workspace.name, self.workspace.root
        session.settle()
        if not root.is_dir():
            raise SessionError(f"{root} is gone. If it was renamed, resume this session there.")
        mark, then = self._find(id), Replay()
        failed: dict[Path, str] = {}
        replay(session.path, then, lines=mark["line"])
        trails = trails_after(session.journal.known, mark["line"], root)
        changed = changed_files(trails, failed)
        theirs = [name(path) for path, now in changed.items() if not trails[path].is_ours(now)]
        if theirs and not confirm(theirs):
            return None

        undo = self._mark(f"Before restoring {mark['id']}", len(session.agent.history))
        load_state(session.state, then.state)
        try:
            self.workspace.forget()  # what the model read may no longer be in the conversation
            revert_all(session, root, trails, list(changed), failed)
            # A paused call that had been approved must wait again, or one yes would run it twice.
            session.agent.rewrite(undecided(then.history[: mark["messages"]]))
            session.journal.flush()
        except BaseException as error:
            advice = f"Restore checkpoint {mark['id']} to finish it, or {undo.id} to take it back."
            error.add_note(text := f"The restore stopped half-way. {advice}")
            session.agent.notify(text)
            raise

        files = tuple(name(path) for path in changed if path not in failed)
        reasons = {name(path): why for path, why in failed.items()}
        return Restored(undo, files, reasons, uncovered_calls(session, mark["line"]))

    def undo(self, *, confirm: Callable[[list[str]], bool]) -> Restored | None:
        "Restore the checkpoint before the last turn. Another call takes back the turn before that."
        self.session.settle()
        steps, messages = len(self.session.journal.known.steps), len(self.session.agent.history)
        if not (turns := standing_turns(self._marks(), steps, messages)):
            raise SessionError("There is no turn to take back.")
        return self.restore(turns[-1], confirm=confirm)

    def on_event(self, run: Run | None, event: events.Event) -> None:
        agent = self.session.agent
        ours = run and run.agent is agent and self.session.attached
        if ours and event.kind == "run_started" and event.prompt:
            title = title_of({"content": event.prompt})
            self._mark(f"Before: {title}", len(agent.history) - 1)  # the prompt is already in it

    def _record(self, log: Callable[[Session, Path, Path], None], path: Path) -> None:
        if self.session.attached:
            log(self.session, self.workspace.root, path)

    def _mark(self, label: str, messages: int, **more: bool) -> Checkpoint:
        with self.session.lock:
            journal = self.session.journal
            id = max((mark["id"] for mark in self._marks()), default=0) + 1
            log_state(journal, self.session.state)
            journal.write("checkpoint", id=id, label=label, messages=messages, **more)
            return self.all()[-1]

    def _marks(self) -> list[Record]:
        return [mark for mark in self.session.journal.known.marks if mark["type"] == "checkpoint"]

    def _find(self, id: int | str) -> Record:
        marks = self._marks()
        for mark in marks:
            if str(mark["id"]) == str(id).strip():
                return mark
        known = f"The latest is {marks[-1]['id']}." if marks else "There are none yet."
        raise SessionError(f"There is no checkpoint {id!r}. {known}")
