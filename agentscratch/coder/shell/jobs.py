"""Commands that run on in the background, and the `job` tool that reads, awaits and stops them.

Each job has a thread of its own, which starts it, drains its output and cleans up after it. It must
be that thread that starts it, since a sandbox dies with the thread that made it.
"""

import re
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from agentscratch import Tool, ToolError, ToolResult, current_run, tool
from agentscratch.coder.shell._output import Live, Output, report
from agentscratch.coder.shell.process import started
from agentscratch.coder.shell.results import Report

MAX_SECONDS = 600  # for one command in the foreground, or one wait
MAX_JOBS = 8  # running at once
_REMEMBERED = 32  # jobs in all, so that some that have ended can still be read
_SETTLE = 1.0  # seconds for a new job to fail, or to print its first lines
_LOCAL = re.compile(r"(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])[:/]\d")
_REFUSED = re.compile(r"connection.refused|ECONNREFUSED|(n't|not|to) connect", re.IGNORECASE)


@contextmanager
def _dying_with_us(leader: int) -> Iterator[None]:
    "If we are killed, and so cannot clean up, a watcher sees its input close and ends the job."
    session = f"-{leader} $(grep -ls ') . [0-9]* [0-9]* {leader} ' /proc/[0-9]*/stat | cut -d/ -f3)"
    script = f"read _; kill -TERM {session}; sleep 1; kill -KILL {session}"
    with subprocess.Popen(
        ["/bin/sh", "-c", script],
        cwd="/",
        env={"PATH": "/bin:/usr/bin"},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()


@dataclass(frozen=True)
class RunningJob:
    id: int
    command: str
    seconds: float  # since it started
    sandboxed: bool


class _Job:
    def __init__(self, id: int, about: Report) -> None:
        self.id, self.about, self.began = id, about, time.monotonic()
        self.stopping, self.over = threading.Event(), threading.Event()
        self._lock, self._unread = threading.Lock(), Output()
        self._watchers: list[Live] = []
        self._ending = "[It could not be run.]", True
        self.first_words = ""  # what its start returned, until the next reading

    def run(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], held: ExitStack) -> None:
        try:
            with held, started(argv, cwd, env, self._add, pass_fds=self.about.script.fds) as pipes:
                with _dying_with_us(pipes.process.pid):
                    exited = pipes.serve(self.stopping.is_set)
                ending = self.about.ending(pipes.exit_code, self._text()) if exited else None
                self._ending = ending or ("[It was stopped.]", False)
        except (OSError, ValueError) as error:
            self._ending = f"[It could not be run: {error}]", True
        finally:
            self.over.set()

    def _add(self, data: bytes) -> None:
        with self._lock:
            self._unread.add(data)
            for watcher in self._watchers:
                watcher.add(data)

    def _text(self) -> str:
        with self._lock:
            return self._unread.so_far().text()

    def wait(self, seconds: float, until: str = "") -> None:
        "Return when it ends, prints `until` or has had `seconds`, or when the call is cancelled."
        run, deadline = current_run(), time.monotonic() + seconds
        live = Live(lambda text: report(text, f"[Job {self.id} was left running.]"))
        with self._lock:
            live.add(self._unread.so_far().text().encode())
            self._watchers.append(live)
        try:
            while time.monotonic() < deadline and not (run and run.cancelled):
                if (until and until in self._text()) or self.over.wait(0.02):
                    break
                live.flush()
        finally:
            with self._lock:
                self._watchers.remove(live)

    def read(self, running: str, *, first: bool = False) -> ToolResult:
        "The output since the last reading, and how things stand."
        over = self.over.is_set()  # first, so that no output can come after "it has ended"
        with self._lock:
            new, self._unread = self._unread.so_far(), Output()
        self.first_words = new.text() if first else ""
        ending, failed = self._ending if over else (running, False)
        return self.about.result(
            new.text(), new.cut, f"[Job {self.id} has ended.]\n" * over + ending, failed
        )


class Jobs:
    "The background jobs of a shell tool. They all end when this is closed, or Python exits."

    def __init__(self) -> None:
        self._jobs: dict[int, _Job] = {}
        self._lock, self._count, self._closed = threading.Lock(), 0, False
        self.tool: Tool[..., Any] = tool(self._job, name="job", repeatable=True)

    def running(self) -> list[RunningJob]:
        now = time.monotonic()
        return [
            RunningJob(job.id, job.about.script.command, now - job.began, bool(job.about.sandboxed))
            for job in list(self._jobs.values())
            if not job.over.is_set()
        ]

    def close(self) -> None:
        with self._lock:
            self._closed, jobs = True, list(self._jobs.values())
        for job in jobs:
            job.stopping.set()
        for job in jobs:
            job.over.wait(5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def start(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], about: Report, held: ExitStack
    ) -> ToolResult:
        "Start a job, which takes over what is `held` and the guards of its sandbox."
        with self._lock:
            if self._closed:
                raise ToolError("Not run: the agent is closing.")
            if len(self.running()) >= MAX_JOBS:
                raise ToolError(f"Not run: the limit is {MAX_JOBS} jobs. Stop one. {self._list()}")
            if len(self._jobs) >= _REMEMBERED:
                del self._jobs[next(id for id, job in self._jobs.items() if job.over.is_set())]
            if about.sandboxed:
                held.push(about.sandboxed.guards.pop_all())
            self._count += 1
            job = _Job(self._count, about)
            arguments = argv, cwd, env, held.pop_all()
            threading.Thread(target=job.run, args=arguments, name="job", daemon=True).start()
            self._jobs[job.id] = job
        job.wait(_SETTLE)
        where = (
            " It is in the sandbox, so only sandboxed commands can reach its ports: the user's "
            "browser and web_fetch cannot. For those, start it with `outside_sandbox`."
        )
        return job.read(f"[Started as job {job.id}.{where if about.sandboxed else ''}]", first=True)

    def across_the_wall(self, sandboxed: bool, command: str, output: str) -> str:
        "For a command that tried to connect: the jobs that it had no way to reach."
        others = [str(job.id) for job in self.running() if job.sandboxed != sandboxed]
        if not others or not (_LOCAL.search(command) or _REFUSED.search(output)):
            return ""
        here, there = ("inside", "outside") if sandboxed else ("outside", "inside")
        return (
            f"[This ran {here} the sandbox, and job {', '.join(others)} runs {there} it. Each side "
            "has its own localhost, so run a server and its client on the same side.]"
        )

    def _list(self) -> str:
        jobs = [f"{job.id} ({job.command[:60]})" for job in self.running()]
        return f"Running: {', '.join(jobs) or 'none'}."

    def _job(self, id: int, wait: float = 0, until: str = "", stop: bool = False) -> ToolResult:
        """Get a background job's new output. First `stop` it, or `wait` up to that many seconds
        for it to end or to print the text `until`."""
        if not (job := self._jobs.get(id)):
            raise ToolError(f"There is no job {id}. Jobs end with the agent. {self._list()}")
        if not wait >= 0:
            raise ToolError("Give a wait of 0 seconds or more.")
        if stop:
            job.stopping.set()
            job.over.wait(5)
        elif until and until in job.first_words:
            return job.read(f"[Job {id} is still running. It printed that as it started.]")
        else:
            job.wait(min(wait or (30 if until else 0), MAX_SECONDS), until)
        return job.read(f"[Job {id} is still running.]")
