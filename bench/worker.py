"""Runs one loop's side of each measure: `worker.py MODULE` reads jobs as JSON lines."""

import asyncio
import gc
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.metadata import version
from typing import Any

import toolset
from loops import Json, Loop, Setup


def describe(kind: type[Loop]) -> Json:
    package = kind.PACKAGE and f"{kind.PACKAGE} {version(kind.PACKAGE)}"
    return {"package": package, "features": kind.FEATURES, "settings": kind.SETTINGS}


def take_turn(loop: Loop, how: str, prompt: str) -> str:
    if how == "in_event_loop":
        return asyncio.run(loop.ask_in_event_loop(prompt))
    if how == "stream":
        return list(loop.stream(prompt))[-1]
    if how == "abandon":
        return next(loop.stream(prompt))  # nothing else holds the generator, so it is closed
    return loop.ask(prompt)


def converse(kind: type[Loop], tools: list[str], turns: list[list[str]], **setup: Any) -> Json:
    "Take `turns` in a new conversation. Building the loop is left out of the times."
    toolset.CALLS.clear()
    answers: list[str | None] = []
    errors: list[str | None] = []
    loop = kind(Setup(tools=[getattr(toolset, name) for name in tools], **setup))
    gc.collect()
    cpu, wall = time.process_time(), time.perf_counter()
    for how, prompt in turns:
        answer = raised = None
        try:
            answer = take_turn(loop, how, prompt)
        except BaseException as error:
            raised = f"{type(error).__name__}: {error}"[:300]
        answers.append(answer)
        errors.append(raised)
    times = {"cpu": time.process_time() - cpu, "seconds": time.perf_counter() - wall}
    return {"answers": answers, "errors": errors, "calls": toolset.CALLS, **times}


def main() -> None:
    kind = import_module(f"loops.{sys.argv[1]}").Contestant
    reports, sys.stdout = sys.stdout, sys.stderr
    print(json.dumps(describe(kind)), file=reports, flush=True)
    for line in sys.stdin:
        job = json.loads(line)
        name = job.pop("job")
        work: Callable[..., Json] = (
            converse if name == "converse" else getattr(import_module("strain"), name)
        )
        # A thread for each job, so that none inherits an event loop that an earlier one broke.
        with ThreadPoolExecutor(1) as thread:
            report = thread.submit(work, kind, **job).result()
        print(json.dumps(report), file=reports, flush=True)


if __name__ == "__main__":
    main()
