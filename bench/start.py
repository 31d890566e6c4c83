"""From a cold start to a first answer: the CPU of a whole process, from its start to its exit."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from contestants import BenchError, Worker, plain_environment
from lean import ANSWER, Lean
from tables import Part, Target, table

SDK = """
import anthropic

hello = [{"role": "user", "content": "Go."}]
sdk = anthropic.Anthropic()
reply = sdk.messages.create(model="claude-sonnet-5-5", max_tokens=4096, messages=hello)
print(reply.content[0].text)
"""
LIBRARY = '''
from agentscratch import Agent, Client, tool

@tool
def multiply(a: int, b: int) -> int:
    """Multiply two integers.

    Args:
        a: The first.
        b: The second.
    """
    return a * b

result = Agent(Client(), tools=[multiply]).run("Go.")
print(result.text, result.cost)
'''
CODE = ["-m", "agentscratch", "code", "--json", "Go."]
# A name, the interpreter's arguments, and the target's words and limit.
PROGRAMS = [
    ("One `messages.create` of the SDK", ["-c", SDK], None),
    ("An `Agent` with one tool", ["-c", LIBRARY], ("Cold start to first answer", 0.25)),
    ("`agentscratch code --json`", CODE, ("The same for `agentscratch code --json`", 0.4)),
]


def cpu_seconds(arguments: list[str], url: str, home: Path) -> float:
    "Run Python in an empty project, with none of this user's settings. Its children count too."
    import resource

    variables = {
        name: value
        for name, value in plain_environment().items()
        if not name.startswith(("AGENTSCRATCH_", "XDG_"))
    }
    variables |= {"HOME": str(home), "ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "simulated"}
    (project := home / "project").mkdir(exist_ok=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, *arguments]
    done = subprocess.run(
        command, cwd=project, env=variables, input="", capture_output=True, text=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode or ANSWER not in done.stdout:
        raise BenchError(f"A cold start did not reach its answer:\n{done.stderr[-2000:]}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def start(workers: Sequence[Worker], quick: bool) -> Part:
    if os.name != "posix":
        return Part("Not measured: a child's CPU time is read with `getrusage`.")
    with closing(Lean()) as server, TemporaryDirectory() as home:
        _, *rounds = (  # the first warms the disk's cache and writes the bytecode
            [cpu_seconds(arguments, server.url(0), Path(home)) for _, arguments, _ in PROGRAMS]
            for _ in range(1 + (3 if quick else 11))
        )
    seconds = [median(column) for column in zip(*rounds, strict=True)]
    rows, targets = [], []
    for (name, _, target), each in zip(PROGRAMS, seconds, strict=True):
        rows.append([name, f"{each:.2f}", f"{each / seconds[0]:.2f}"])
        if target:
            measure = f"{target[0]}, over a plain SDK call"
            targets.append(Target.at_most(measure, target[1], each / seconds[0]))
    return Part(table(["Program", "CPU, s", "Ratio"], rows), targets)
