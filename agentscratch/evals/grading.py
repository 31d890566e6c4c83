"""Run the model's code in one process, and keep the right answers in another.

Answers are compared by doctest's rules, except that spaces at the end of a line never count.
An exit code plays no part in it.
"""

import doctest
import json
import sys
from pathlib import Path

from agentscratch.coder.shell import clean_env, run_process
from agentscratch.evals.sandbox import launcher_for, missing_sandbox, scratch
from agentscratch.evals.tasks import EvalError, Task, examples_in, write_files

CHECK_SECONDS = 60
# This program is given the checks' Python, without the expected output. It reports what each line
# showed or raised. The trial's folder comes after the standard library on its path, so that a
# `json.py` there is never taken for the real one.
REPORTER = """
import io, json, os, sys

sources, names, report = json.load(sys.stdin), {"__name__": "checks"}, os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
print("ready", file=report, flush=True)
os.chdir(sys.argv[1])
installed = [i for i, path in enumerate(sys.path) if path.endswith("-packages")]
sys.path.insert(min(installed, default=len(sys.path)), sys.argv[1])
for source in sources:
    sys.stdout = shown = io.StringIO()
    raised = ""
    try:
        exec(compile(source, "checks.txt", "single"), names)
    except BaseException as error:
        import traceback
        lines = traceback.format_exception_only(error)
        raised = "".join(line for line in lines if not line.startswith(" "))
    print(json.dumps([shown.getvalue(), raised]), file=report, flush=True)
"""


def tidy(text: str) -> str:
    return "".join(f"{line.rstrip()}\n" for line in text.splitlines())


def kind_of(message: str) -> str:
    return message.partition(":")[0].strip().rpartition(".")[2]


def agrees(example: doctest.Example, shown: str, raised: str) -> bool:
    flags = sum(flag for flag, on in example.options.items() if on)
    same = doctest.OutputChecker().check_output
    if example.exc_msg is None:
        return not raised and same(tidy(example.want), tidy(shown), flags)
    if flags & doctest.IGNORE_EXCEPTION_DETAIL:
        return kind_of(raised) == kind_of(example.exc_msg)
    return bool(raised) and same(tidy(example.exc_msg), tidy(raised), flags)


def objection(example: doctest.Example, line: str) -> str | None:
    try:
        shown, raised = map(str, json.loads(line))
    except (ValueError, TypeError, RecursionError):
        return "did not finish"
    if agrees(example, shown, raised):
        return None
    return f"raised {raised.strip():.200}" if raised else f"gave {shown.strip() or 'nothing':.200}"


# A failure names the line and what it gave, but not what it should have given. It goes into a
# results file, which a later trial might be able to read.
def first_failure(task: Task, folder: Path, launcher: tuple[str, ...]) -> str | None:
    "The first check that the files in `folder` fail, or `None` if they pass them all."
    examples = examples_in(task.checks)
    done = run_process(
        [*launcher, sys.executable, "-I", "-B", "-X", "utf8", "-c", REPORTER, str(folder)],
        cwd="/",
        env=clean_env(),
        timeout=CHECK_SECONDS,
        stdin=json.dumps([example.source for example in examples]).encode(),
        limit=4_000_000,
        split_stderr=True,
    )
    ready, *lines = done.output.split("\n")
    if ready != "ready":
        raise EvalError(f"The checks could not be started: {done.stderr.strip():.300}")
    for example, line in zip(examples, lines + [""] * len(examples), strict=False):
        if problem := objection(example, line):
            late = f" in {CHECK_SECONDS} s" if done.timed_out and not line else ""
            return f"Line {example.lineno + 1} of checks.txt {problem}{late}"
    return None


# A task that passes untouched, or that nothing can pass, measures nothing.
def prove(task: Task) -> str | None:
    "What is wrong with `task`, or `None` if it fails untouched and passes with its solution."
    sandboxed = not missing_sandbox()
    with scratch(task) as folder:
        if not first_failure(task, folder, launcher_for(task, folder, sandboxed)):
            return "It passes untouched."
    if not task.solution and not task.removes:
        return "It has no files in solution/."
    with scratch(task) as folder:
        for name in task.removes:
            (folder / name).unlink(missing_ok=True)
        write_files(task.solution, folder)
        failure = first_failure(task, folder, launcher_for(task, folder, sandboxed))
    return failure and f"Its solution fails. {failure}"
