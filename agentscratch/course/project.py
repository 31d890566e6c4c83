"""A scratch copy of the practice repository, and the three ways to play the model in it."""

import atexit
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from agentscratch._runtime.text import printable, printable_prose
from agentscratch.client import Reply, Usage
from agentscratch.course.scripts import play
from agentscratch.course.shop import FILES

if TYPE_CHECKING:
    from agentscratch.course.session import Course

_HOMES = ("MY_AGENT_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
_PERSONAL = "AGENTSCRATCH_CODE_PERSONAL"  # the learner's own skills would change a lesson's results
_CHANGED = (*_HOMES, _PERSONAL)
_came_from: list[tuple[Path, dict[str, str]]] = []  # the folder and homes from before a `Project`


def notebook_folder() -> Path:
    return _came_from[0][0] if _came_from else Path.cwd()


def leave_project() -> None:
    "Go back to the notebook's own folder, if a `Project` has taken us out of it."
    if _came_from:
        folder, homes = _came_from.pop()
        for name in _CHANGED:
            os.environ.pop(name, None)
        os.environ.update(homes)
        os.chdir(folder)


@cache
def _scratch() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="agentscratch-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    atexit.register(leave_project)  # runs first, so that the current folder still exists
    return folder


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
        # Python's cache goes by the second and the size, and would miss a quick one-letter edit.
        os.utime(file, (then := file.stat().st_mtime - 60, then))


@dataclass(frozen=True)
class _Challenge:
    "How a challenge went, in the fields that the widget draws as a run's ending."

    stop: str
    detail: str

    @classmethod
    def judged(cls, goals: dict[str, str | Callable[[], bool]], results: str) -> Self:
        met = {name: goal() if callable(goal) else goal in results for name, goal in goals.items()}
        marks = " ".join(f"{'✓' if done else '✗'} {name}." for name, done in met.items())
        won = all(met.values())
        return cls("done", f"Challenge won! {marks}") if won else cls("not yet", marks)

    def __str__(self) -> str:
        return self.detail


class Project:
    """Makes a temporary copy of the lamp shop the current folder, until the next `start()`.

    The agents' own folders are temporary too, so your real notes and settings are not touched.
    """

    def __init__(self, course: "Course") -> None:
        self._course, self.root, self.files = course, _scratch() / "shop", dict(FILES)
        course.sim.policy(play)
        if not _came_from:
            _came_from.append((Path.cwd(), {n: os.environ[n] for n in _CHANGED if n in os.environ}))
        os.environ.update({name: str(_scratch() / "home" / name.lower()) for name in _HOMES})
        os.environ[_PERSONAL] = "false"
        self.reset()

    def reset(self) -> None:
        "Put back `files`, bugs and all, and remove everything else, the agent's notes included."
        os.chdir(_scratch())
        for folder in _scratch().iterdir():
            shutil.rmtree(folder) if folder.is_dir() else folder.unlink()
        write_files(self.root, self.files)
        os.chdir(self.root)

    def add(self, files: dict[str, str]) -> None:
        "Write more files, by path. They become part of the project, so `reset` keeps them."
        self.files |= files
        write_files(self.root, files)

    def _code(self) -> dict[Path, bytes]:
        return {file: file.read_bytes() for file in self.root.rglob("*.py") if file.is_file()}

    def _tests(self, name: str = "") -> str:
        argv = [sys.executable, "run_tests.py", name]
        done = subprocess.run(argv, cwd=self.root, capture_output=True, text=True, timeout=60)
        return (done.stdout + done.stderr).strip()

    def _tally(self, name: str = "") -> str:
        return self._tests(name).rpartition("\n")[2]

    def test(self, name: str = "") -> None:
        "Run the shop's tests, or those of one module, and print what they say."
        print(self._tests(name))

    def passes(self, name: str = "") -> bool:
        "Whether the shop's tests pass, or those of one module."
        return bool(re.fullmatch(r"0 failed, [1-9]\d* passed", self._tally(name)))

    def script(self, messages: list[Any], **options: Any) -> Reply:
        "A model for either agent: the learner's own `ask`, always pointed at the simulator."
        return _own_ask(messages, **options, base_url=self._course.sim.url)

    def unscripted(
        self,
        attempt: Callable[[Any], object],
        by: str = "me",
        goals: dict[str, str | Callable[[], bool]] | None = None,
    ) -> Any:
        """Call `attempt(model)` on a fresh project, with you as the model or with a real one.

        A real model's calls run only once you have read and allowed them. `goals` sets a
        challenge. Each is named, and is words that a tool's result must hold, or a function that
        is asked at the end.
        """
        from agentscratch.views import YouAreTheModel
        from agentscratch.views.blocks import of_type

        one_at_a_time = threading.Lock()  # after "Start again", the last attempt must unwind first

        def afresh(model: Any) -> object:
            seen: list[str] = []

            def watched(messages: list[Any], **options: Any) -> Any:
                results = (b for m in messages[-1:] for b in of_type(m, "tool_result"))
                seen.extend(str(result.get("content", "")) for result in results)
                return model(messages, **options)

            with one_at_a_time:
                self.reset()
                if goals:
                    attempt(watched)
                    return _Challenge.judged(goals, "\n".join(seen))
                code, before = self._code(), self._tally()
                said = str(attempt(model))
                if self._code() == code:
                    return said
                return f"{said} (The shop's tests before: {before}. Now: {self._tally()}.)"

        if by == "me":
            return YouAreTheModel(afresh)
        if by != "model":
            raise ValueError(f'by must be "me" or "model", not {by!r}.')
        if model := self._real_model():
            try:
                print(printable_prose(str(afresh(_supervised(model)))))
            except _Stopped:
                print("Stopped, before those calls ran.")
        return None

    def _real_model(self) -> Any:
        if self._course.live:
            print("(Asking the live model, under the spending cap in settings.ini.)")
            return _own_ask
        if self._course.has_local_model:
            print("(The local model is too small to find a bug. Expect it to fail.)")
            return self._course.real_client()
        return print(
            "No model is on. Set ANTHROPIC_API_KEY, write `live = true` in settings.ini and rerun "
            "this lesson. Or run course.use_local_model(), to watch a tiny one try."
        )


def _own_ask(messages: list[Any], **options: Any) -> Reply:
    "The learner's `ask`, with a reply that the library's agent can use as well as theirs."
    reply = import_module("my_agent.model").ask(messages, **options)
    return Reply(reply.content, reply.stop_reason, Usage.from_dict(vars(reply.usage)))


class _Stopped(BaseException):
    "Not an Exception, which the agent would hand to the model as a tool's error."


def _supervised(model: Any) -> Any:
    def supervised(messages: list[Any], **options: Any) -> Any:
        reply = model(messages, **options)
        calls = [f"{b['name']}({b['input']})" for b in reply.content if b["type"] == "tool_use"]
        if calls:
            print(*map(printable, calls), sep="\n")
            if input("Run that on your computer? y or n: ").strip().lower() not in ("y", "yes"):
                raise _Stopped
        return reply

    return supervised
