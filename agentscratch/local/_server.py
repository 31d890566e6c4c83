"""One llama-server process, which listens on loopback and ends with the process that started it."""

import errno
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import httpx2

from agentscratch._runtime.processes import kill_group

from ._errors import LocalModelError

HOST = "127.0.0.1"
_PATIENCE = 300  # seconds to load a model: a large one, from a slow disk
_WATCHDOG = Path(__file__).with_name("_watchdog.py")
# Set through the environment, where the user's own value wins and an older server ignores them.
_TUNING = {
    "LLAMA_ARG_CACHE_RAM": "1024",  # MB for other conversations' prefixes, in place of 8 GB
    # Otherwise a thread spins while it waits for another that the system has paused, which makes
    # replies several times slower on a busy computer.
    "OMP_WAIT_POLICY": "passive",
}

# Left alone, the default model sends calls together that depend on each other, and invents the
# arguments that it cannot know yet. A newline follows a call only when another is coming, so
# stopping there allows one call a reply. Stopping at a second "<tool_call>" would also lose a
# first call that follows prose.
_GRANITE_FLAGS = ["--temp", "0", "--reverse-prompt", "</tool_call>\n"]


def model_flags(weights: Path, name: str, window: int, is_granite: bool) -> list[str]:
    flags = ["--model", str(weights), "--alias", name, "--jinja", "--ctx-size", str(window)]
    flags += ["--parallel", "1"]  # requests take turns, so that each has the whole window
    return flags + _GRANITE_FLAGS if is_granite else flags


def free_port(port: int) -> int:
    """`port` if it is free, or any free port for 0."""
    try:
        with socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        cause = "another program has it" if error.errno == errno.EADDRINUSE else error.strerror
        raise LocalModelError(f"Port {port} cannot be used ({cause}): choose another.") from error


class Server:
    def __init__(self, program: Path, flags: Sequence[str], port: int, key: str) -> None:
        self._program, self._port, self._key = program, port, key
        self._stopped = False
        private = ["--host", HOST, "--port", str(port), "--offline", "--no-webui"]
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - closed by stop()
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", _WATCHDOG, str(os.getpid()), program, *flags, *private],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            env=_TUNING | os.environ | {"LLAMA_API_KEY": key},  # others can read a command line
            # Ctrl-C and a kernel's interrupt go to a whole group, and are not meant for the server.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def wait_until_ready(self) -> int:
        """The window that the server has, which is smaller than asked if the model's is."""
        deadline = time.monotonic() + _PATIENCE
        headers = {"Authorization": f"Bearer {self._key}"}
        with httpx2.Client(headers=headers, trust_env=False, timeout=2) as http:
            while not (cause := self.cause_of_death(wait=0.05)):
                with suppress(httpx2.HTTPError, ValueError, LookupError):
                    properties = http.get(f"http://{HOST}:{self._port}/props").json()
                    return int(properties["default_generation_settings"]["n_ctx"])
                if time.monotonic() > deadline:
                    raise LocalModelError(f"{self._program} was not ready after {_PATIENCE} s.")
        raise LocalModelError(f"{self._program} stopped as it started: {cause}.")

    def cause_of_death(self, wait: float = 0) -> str | None:
        """Why the server stopped, or `None` if it still runs after `wait` seconds."""
        if self._stopped:
            return "it was shut down"
        try:
            status = self._watchdog.wait(wait)
        except subprocess.TimeoutExpired:
            return None
        if status in (128 + 9, -9):
            return "it was killed, perhaps for lack of memory"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 4000))
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        # The first complaint is the cause, and those after it are its consequences.
        complaints = [line for line in lines if re.search(r"(?i)error|failed|couldn't", line)]
        said = (complaints or lines[-1:] or [""])[0].strip()
        ending = f"signal {status - 128}" if 128 < status < 192 else f"status {status}"
        return f"it ended with {ending}" + (f" after saying {said[:300]!r}" if said else "")

    def stop(self) -> None:
        if self._stopped:
            return
        self._stopped = True
        if sys.platform != "win32" and self._watchdog.poll() == -signal.SIGKILL:
            kill_group(self._watchdog.pid, signal.SIGKILL)  # the watchdog's death left the server
        self._watchdog.communicate(b"\n")
        self._log.close()
