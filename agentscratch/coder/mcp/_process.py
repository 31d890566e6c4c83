"""Start a program that lives as long as we do, and no longer.

A server is seldom one process: `npx` starts a shell, which starts `node`. They share a *process
group*, which one signal reaches. A descendant may start a group of its own, as browsers do, and on
Linux we find those by following the parents listed in `/proc`.

A polite program leaves when its input closes. One that does not is stopped.
"""

import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from agentscratch._runtime.processes import kill_group


def groups_below(pid: int) -> set[int]:
    "The process group that `pid` leads, and those of its living descendants."
    children: dict[int, list[tuple[int, int]]] = {}
    for stat in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):  # it has just exited
            _, parent, group = (stat / "stat").read_bytes().rpartition(b")")[2].split()[:3]
            children.setdefault(int(parent), []).append((int(stat.name), int(group)))
    family = [(pid, pid)]
    for member, _ in family:
        family += children.pop(member, [])
    return {group for _, group in family}


def signal_groups(groups: set[int], number: int) -> set[int]:
    "Send a signal to each group, and return those that still exist."
    return {group for group in groups if kill_group(group, number)}


# The server gets a session of its own, so a Ctrl-C at the terminal does not reach it. Nor, then,
# does the hang-up when the terminal closes, and if we are killed no Python code runs at all. So
# each server has a *guard*: a shell that waits on a pipe from us. However we end, the system closes
# the pipe, and the guard stops the server's group.
#
# One thread reads the server's log, which would otherwise fill its pipe and block it. Another waits
# for the server to exit and clears up after it.
_GUARD = 'read _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"'


class Child:
    "A running program, with pipes to it. Raises `OSError` if it cannot start."

    def __init__(self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str]) -> None:
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        self.process = subprocess.Popen(
            argv, 0, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        self.log, self.groups = b"", {self.process.pid}
        watch = ["/bin/sh", "-c", _GUARD, "guard", str(self.process.pid)]
        try:
            self._guard = subprocess.Popen(
                watch, stdin=pipe, stdout=nowhere, stderr=nowhere, start_new_session=True
            )
        except OSError:
            with self.process:
                signal_groups(self.groups, signal.SIGKILL)
            raise
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reaper = threading.Thread(target=self._reap, daemon=True)
        self._reader.start()
        self._reaper.start()

    def _read_log(self) -> None:
        assert self.process.stderr
        with self.process.stderr as pipe:
            while data := pipe.read(1 << 16):
                self.log = (self.log + data)[-1000:]

    def _reap(self) -> None:
        self.process.wait()
        left, deadline = signal_groups(self.groups, signal.SIGTERM), time.monotonic() + 0.5
        while (left := signal_groups(left, 0)) and time.monotonic() < deadline:
            time.sleep(0.02)
        signal_groups(left, signal.SIGKILL)
        with self._guard:
            self._guard.kill()

    def note_family(self) -> None:
        "Call this before the server is told to go. Afterwards, its descendants have no parent."
        if self.process.returncode is None:
            self.groups = groups_below(self.process.pid)

    def stop(self, patience: float) -> int | None:
        "End it and its descendants. Returns its exit code, if it left within `patience` seconds."
        for pipe in filter(None, (self.process.stdin, self.process.stdout)):
            pipe.close()
        self._reaper.join(patience)
        code = self.process.returncode
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self._reaper.is_alive():
                signal_groups(self.groups, number)
                self._reaper.join(1)
        self._reader.join(0.2)
        return code
