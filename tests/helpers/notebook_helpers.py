"""Run cells and notebooks, each time in a new process.

Importing the SDK and IPython takes longer than most lessons, so the processes are forked from one
that has done that already.
"""

import atexit
import json
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

PROCESSES = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
PROCESSES.set_forkserver_preload(["slow_imports"])


def _child(function, arguments, folder, env, log):
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(folder)
    try:
        function(*arguments)
    finally:
        atexit._run_exitfuncs()  # multiprocessing would skip them


def output_of(function, *arguments, folder, **variables):
    """What `function` prints. It must succeed."""
    # The developer's own settings must neither spend money nor change the result.
    ignored = ("AGENTSCRATCH_", "ANTHROPIC_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    with tempfile.TemporaryDirectory() as scratch:
        (log := Path(scratch, "log")).touch()
        job = (function, arguments, folder, env | variables, log)
        (process := PROCESSES.Process(target=_child, args=job)).start()
        process.join()
        output = log.read_text(encoding="utf-8", errors="replace")
    assert process.exitcode == 0, output
    return output


def run_cells(sources, report):
    """Run `sources` in turn in one shell. Write what each one printed to the file `report`."""
    from execnb.shell import CaptureShell

    shell, printed = CaptureShell(), []
    for source in sources:
        outputs = shell.run(source)
        if shell.exc:
            sys.exit(f"{source}\n\n{shell.exc!r}")
        printed.append("".join("".join(output.get("text", "")) for output in outputs))
    report.write_text(json.dumps(printed), encoding="utf-8")


def _nbdev_test(path):
    from nbdev.test import nbdev_test

    nbdev_test.__wrapped__(str(path), n_workers=0, do_print=True, cell_timeout=120)


def batches(names):
    """A lesson gets a process to itself. Any other folder shares one, to save time."""
    found = {}
    for name in sorted(names):
        if not any(part.startswith((".", "_")) for part in name.parts):
            target = name.parent if len(name.parts) > 1 else name
            found.setdefault(target.as_posix(), []).append(name)
    return found


def run_notebooks(folder, target, expected):
    home = dict.fromkeys(("HOME", "XDG_DATA_HOME"), str(folder / ".home"))
    said = output_of(_nbdev_test, folder / target, folder=folder, AGENTSCRATCH_LIVE="false", **home)
    # nbdev also succeeds when it has skipped a notebook, or found none.
    for name in expected:
        assert f"Completed {folder / name}" in said
