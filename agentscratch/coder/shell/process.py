"""Wait for a program without trusting it to finish, to be brief, or to clean up.

`subprocess.run` keeps all of the output, kills only the first process, and waits for any
background job that holds a pipe open.
"""

import atexit
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agentscratch._runtime.processes import kill_group
from agentscratch.agent import current_run


class HeadAndTail:
    """The first and last bytes of a stream, `limit` in all.

    A command says what it is doing at the start and how it went at the end, so those are the parts
    to keep. The middle is counted and thrown away as it arrives.
    """

    def __init__(self, limit: int) -> None:
        self.half, self.total = max(limit // 2, 1), 0
        self.head = self.tail = b""

    def add(self, data: bytes) -> None:
        self.total += len(data)
        room = self.half - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:])[-self.half :]

    @property
    def cut(self) -> int:
        return self.total - len(self.head) - len(self.tail)

    def text(self) -> str:
        gap = f"\n[{self.cut:,} bytes cut]\n".encode() if self.cut else b""
        return (self.head + gap + self.tail).decode("utf-8", "replace")


# Each program leads a process group of its own, and we signal the whole group. `SIGTERM` comes
# first, so that a program such as git can remove its lock files. A call on a daemon thread gets no
# chance to clean up when Python exits, so the groups that are still running then are stopped too.
_RUNNING: set["subprocess.Popen[bytes]"] = set()


def stop_group(process: "subprocess.Popen[bytes]") -> None:
    "End `process` and everything that is left in its group."
    try:
        if kill_group(process.pid, signal.SIGTERM):
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
    finally:  # even after a second Ctrl-C
        kill_group(process.pid, signal.SIGKILL)
        _RUNNING.discard(process)
    with suppress(subprocess.TimeoutExpired):
        process.wait(1)


@atexit.register
def _stop_all() -> None:
    for process in list(_RUNNING):
        stop_group(process)


# A pipe holds little. If we wrote all the input before reading any output, we and the program could
# each wait for the other for ever. A selector says which pipes are ready, so we never block on one.
class Pipes:
    "Moves bytes to and from a process, without blocking."

    def __init__(self, process: "subprocess.Popen[bytes]", stdin: bytes, limit: int) -> None:
        self.selector, self.unsent = selectors.DefaultSelector(), memoryview(stdin)
        self.process, self.output, self.errors = process, HeadAndTail(limit), HeadAndTail(limit)
        for pipe, kept in ((process.stdout, self.output), (process.stderr, self.errors)):
            if pipe:
                self.selector.register(pipe, selectors.EVENT_READ, kept)
        if process.stdin:
            os.set_blocking(process.stdin.fileno(), False)
            self.selector.register(process.stdin, selectors.EVENT_WRITE)

    def move(self, seconds: float) -> bool:
        "Serve the pipes that are ready within `seconds`. False if none was."
        ready = self.selector.select(seconds)
        for key, _ in ready:
            if key.data is None:
                self.send(key.fd)
            elif data := os.read(key.fd, 1 << 16):
                key.data.add(data)
            else:
                self.selector.unregister(key.fd)
        return bool(ready)

    def send(self, descriptor: int) -> None:
        try:
            self.unsent = self.unsent[os.write(descriptor, self.unsent[: 1 << 16]) :]
        except BrokenPipeError:  # it does not want the rest
            self.unsent = self.unsent[:0]
        if not self.unsent and self.process.stdin:
            self.selector.unregister(descriptor)
            self.process.stdin.close()


@dataclass(frozen=True)
class Finished:
    "How a process ended, and what it wrote."

    exit_code: int  # negative if a signal ended it
    output: str
    stderr: str = ""  # empty, unless it was kept apart
    timed_out: bool = False
    cancelled: bool = False
    cut: int = 0  # bytes left out of `output`


# The call is over when the program itself exits, not when its pipes close: something that it left
# in the background may hold them open for hours.
def _watch(pipes: Pipes, timeout: float) -> tuple[bool, bool]:
    "Serve the pipes until the process exits. Did we time out first, or were we cancelled?"
    run, deadline = current_run(), time.monotonic() + timeout
    while pipes.process.poll() is None:
        late, cancelled = time.monotonic() >= deadline, bool(run and run.cancelled)
        if late or cancelled:
            return late, cancelled
        if pipes.selector.get_map():
            pipes.move(0.02)
        else:
            with suppress(subprocess.TimeoutExpired):
                pipes.process.wait(0.02)
    return False, False


# A new session gives the program its own group, and also takes away its terminal, so a password
# prompt fails at once.
def run_process(
    argv: Sequence[str],
    *,
    cwd: str | Path,
    env: Mapping[str, str],
    timeout: float,
    stdin: bytes = b"",
    limit: int = 30_000,
    split_stderr: bool = False,
) -> Finished:
    "Run a program, keeping `limit` bytes of each stream. Raises `OSError` if it cannot start."
    process = subprocess.Popen(
        argv,
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if split_stderr else subprocess.STDOUT,
        start_new_session=True,
    )
    _RUNNING.add(process)
    try:
        pipes = Pipes(process, stdin, limit)
        with pipes.selector:
            timed_out, cancelled = _watch(pipes, timeout)
            stop_group(process)
            for _ in range(32):  # what is left in the pipes, and no more if one is still being fed
                pipes.move(0)
    finally:
        if process in _RUNNING:
            stop_group(process)
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            pipe.close()
    code = -signal.SIGKILL if process.returncode is None else process.returncode
    output, errors = pipes.output, pipes.errors
    return Finished(code, output.text(), errors.text(), timed_out, cancelled, output.cut)
