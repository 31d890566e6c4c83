"""Wait for a program without trusting it to finish, to be brief, or to clean up.

`subprocess.run` keeps all of the output, kills only the first process, and waits for any
background job that holds a pipe open.
"""

import atexit
import glob
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agentscratch._runtime.processes import kill_group
from agentscratch.agent import current_run
from agentscratch.coder.shell._output import LIMIT, Live, Output

Sink = Callable[[bytes], None]

# Each program leads a session of its own, and we signal all that is in it. `SIGTERM` comes first,
# so that a program such as git can remove its lock files. A call on a daemon thread gets no chance
# to clean up when Python exits, so the programs that are still running then are stopped too.
_RUNNING: set["subprocess.Popen[bytes]"] = set()


def _kill_session(leader: int, number: int) -> bool:
    "`timeout` starts a group of its own, which only `/proc` shows. Was anything there to signal?"
    groups = {leader}
    for pid in map(int, filter(str.isdigit, glob.glob("*", root_dir="/proc"))):
        with suppress(OSError):
            if os.getsid(pid) == leader:
                groups.add(os.getpgid(pid))
    return sum(kill_group(group, number) for group in groups) > 0


def stop_group(process: "subprocess.Popen[bytes]") -> None:
    "End `process` and everything that is left in its session."
    try:
        if _kill_session(process.pid, signal.SIGTERM):
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
    finally:  # even after a second Ctrl-C
        _kill_session(process.pid, signal.SIGKILL)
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

    def __init__(
        self, process: "subprocess.Popen[bytes]", stdin: bytes, output: Sink, errors: Sink | None
    ) -> None:
        self.selector, self.unsent = selectors.DefaultSelector(), memoryview(stdin)
        self.process = process
        for pipe, sink in ((process.stdout, output), (process.stderr, errors)):
            if pipe:
                self.selector.register(pipe, selectors.EVENT_READ, sink)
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
                key.data(data)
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

    # The work is over when the program itself exits, not when its pipes close: something that it
    # left in the background may hold them open for hours.
    def serve(self, give_up: Callable[[], bool]) -> bool:
        "Serve the pipes until the process exits, or `give_up` says so. Did it exit by itself?"
        while (running := self.process.poll() is None) and not give_up():
            if self.selector.get_map():
                self.move(0.02)
            else:
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(0.02)
        stop_group(self.process)
        for _ in range(32):  # what is left in the pipes, and no more if one is still being fed
            self.move(0)
        return not running

    @property
    def exit_code(self) -> int:
        return -signal.SIGKILL if self.process.returncode is None else self.process.returncode


@dataclass(frozen=True)
class Finished:
    "How a process ended, and what it wrote."

    exit_code: int  # negative if a signal ended it
    output: str
    stderr: str = ""  # empty, unless it was kept apart
    timed_out: bool = False
    cancelled: bool = False
    cut: int = 0  # bytes left out of `output`


# A new session gives the program its own group, and also takes away its terminal, so a password
# prompt fails at once.
@contextmanager
def started(
    argv: Sequence[str],
    cwd: str | Path,
    env: Mapping[str, str],
    output: Sink,
    errors: Sink | None = None,
    stdin: bytes = b"",
    pass_fds: Sequence[int] = (),
) -> Iterator[Pipes]:
    "A running program, which is stopped at the end of the `with` block."
    process = subprocess.Popen(
        argv,
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if errors else subprocess.STDOUT,
        start_new_session=True,
        pass_fds=pass_fds,
    )
    _RUNNING.add(process)
    try:
        pipes = Pipes(process, stdin, output, errors)
        with pipes.selector:
            yield pipes
    finally:
        if process in _RUNNING:
            stop_group(process)
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            pipe.close()


def run_process(
    argv: Sequence[str],
    *,
    cwd: str | Path,
    env: Mapping[str, str],
    timeout: float,
    stdin: bytes = b"",
    limit: int = LIMIT,
    split_stderr: bool = False,
    on_output: Callable[[str], object] | None = None,
    report: Callable[[str, str], object] | None = None,
    pass_fds: Sequence[int] = (),
) -> Finished:
    """Run a program, keeping `limit` bytes of each stream. Raises `OSError` if it cannot start.

    `on_output` is given the output as it comes, in bounded pieces, on the caller's thread. So is
    `report`, which also gets what has been kept so far.
    """
    run, deadline = current_run(), time.monotonic() + timeout
    output, errors = Output(limit), Output(limit)

    def send(text: str) -> None:
        if on_output:
            on_output(text)
        if report:
            report(text, output.so_far().text())

    live = Live(send)

    def add(data: bytes) -> None:
        output.add(data)
        live.add(data)

    def give_up() -> bool:
        live.flush()
        return time.monotonic() >= deadline or bool(run and run.cancelled)

    apart = errors.add if split_stderr else None
    with started(argv, cwd, env, add, apart, stdin, pass_fds) as pipes:
        exited = pipes.serve(give_up)
    cancelled = not exited and bool(run and run.cancelled)
    live.flush(last=True)
    kept, timed_out = output.so_far(), not exited and not cancelled
    stderr = errors.so_far().text()
    return Finished(pipes.exit_code, kept.text(), stderr, timed_out, cancelled, kept.cut)
