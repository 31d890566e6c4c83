"""Starts each loop in a process of its own, and the peers in an environment of their own."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from threading import Timer
from typing import Any, Self

HERE = Path(__file__).resolve().parent
US, BASELINE, RUNNER = "agentscratch", "sdk-loop", "tool-runner"
MODULES = {
    US: "ours",
    "stdlib-loop": "stdlib",
    BASELINE: "sdk",
    RUNNER: "runner",
    "claudette": "chat",
    "pydantic-ai": "pydantic_agent",
}
NEED_NO_PEERS = (US, "stdlib-loop")
PATIENCE = 900  # seconds for one job


class BenchError(Exception):
    "The benchmark could not take a measure, which is not the same as missing a target."


def plain_environment() -> dict[str, str]:
    "Our environment, without what would send a request elsewhere or with a real key."
    return {
        variable: value
        for variable, value in os.environ.items()
        if not (variable.startswith("ANTHROPIC_") or variable.lower().endswith("_proxy"))
    }


def peers_python() -> Path:
    "The peers' interpreter. Its environment is rebuilt when the pins or our Python change."
    home, pins = HERE / ".venv", HERE / "requirements.txt"
    python, stamp = home / ("Scripts" if os.name == "nt" else "bin") / "python", home / "built-from"
    wanted = f"{sys.version}\n{pins.read_text(encoding='utf-8')}"
    if not stamp.exists() or stamp.read_text(encoding="utf-8") != wanted:
        print("Installing the peers into bench/.venv", file=sys.stderr)
        for command in (
            [sys.executable, "-m", "venv", "--clear", str(home)],
            [str(python), "-m", "pip", "install", "--quiet", "--requirement", str(pins)],
        ):
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                raise BenchError(f"The peers could not be installed:\n{done.stderr[-2000:]}")
        stamp.write_text(wanted, encoding="utf-8")
    return python


@dataclass(frozen=True)
class Report:
    "A conversation as its caller saw it. Each prompt has an answer or an error."

    answers: list[str | None]
    errors: list[str | None]
    calls: list[str]
    cpu: float
    seconds: float


class Worker:
    "A process that holds one loop, and does one job at a time."

    def __init__(self, name: str) -> None:
        python = sys.executable if name in NEED_NO_PEERS else peers_python()
        self.name, self._log = name, TemporaryFile()  # noqa: SIM115 (closed with the worker)
        self._process = subprocess.Popen(
            [python, HERE / "worker.py", MODULES[name]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=plain_environment(),
            text=True,
        )
        about = self._receive()
        self.package: str | None = about["package"]
        self.settings: dict[str, str] = about["settings"]
        self.abilities = {*about["features"], *self.settings}

    def _receive(self) -> Any:
        assert self._process.stdout
        watchdog = Timer(PATIENCE, self._process.kill)
        watchdog.daemon = True
        watchdog.start()
        line = self._process.stdout.readline()
        watchdog.cancel()
        if not line:
            self._log.seek(0)
            said = self._log.read().decode(errors="replace")[-2000:]
            raise BenchError(f"The worker for {self.name} died or hung. It last said:\n{said}")
        return json.loads(line)

    def do(self, job: str, **arguments: Any) -> Any:
        assert self._process.stdin
        print(json.dumps({"job": job, **arguments}), file=self._process.stdin, flush=True)
        return self._receive()

    def converse(
        self,
        url: str,
        tools: Sequence[str],
        turns: Sequence[tuple[str, str]] = (("ask", "Go."),),
        **setup: Any,
    ) -> Report:
        return Report(**self.do("converse", url=url, tools=tools, turns=turns, **setup))

    def exits(self, within: float) -> bool:
        "Let the program come to its end, and say whether the process then ends too."
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=within)
        return self._process.returncode is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._log, self._process:
            self._process.kill()
