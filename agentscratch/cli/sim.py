"""Serve the simulator until Ctrl-C.

This is for clients outside Python, or in another process. Nobody can read its log from there, so it
keeps none, and it can run for days.
"""

import errno
import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

_BANNER = """\
Messages API simulator at {url}
It is not a language model. Use that address as the base URL (ANTHROPIC_BASE_URL), with any key.
Ctrl-C stops it."""


def serve(port: int) -> int:
    "Run the simulator on `port`, or on a free one if that is 0. Returns the exit code."
    from agentscratch.sim.simulator import Simulator

    try:
        simulator = Simulator(port=port, record=False).start()
    except (OSError, OverflowError) as fault:
        busy = isinstance(fault, OSError) and fault.errno == errno.EADDRINUSE
        trouble = "is already in use" if busy else f"cannot be used: {fault}"
        print(f"Port {port} {trouble}. Choose another, or --port 0 for any.", file=sys.stderr)
        return 2
    with simulator, suppress(KeyboardInterrupt):
        print(_BANNER.format(url=simulator.url), flush=True)
        while True:
            time.sleep(3600)  # unlike a wait on a lock, Ctrl-C can end this on Windows too
    return 0


def _sim(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 0,
) -> None:
    "Serve the Messages API simulator on this computer."
    raise typer.Exit(serve(port))


def register(app: typer.Typer) -> None:
    "Add `sim` to the command line."
    app.command("sim")(_sim)
