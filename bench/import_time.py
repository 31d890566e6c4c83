"""Time `import agentscratch` plus defining a tool, against `import anthropic`.

Each measurement is a fresh interpreter, timed from inside. The two take turns.
"""

import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import TypeVar

Program = TypeVar("Program")
ROUNDS = 15
TARGET = 0.2
PROGRAMS = {
    "import anthropic": "import anthropic",
    "import agentscratch, define a tool": '''
from agentscratch import Agent, Client, Limits, tool

@tool
def multiply(a: int, b: int) -> int:
    """Multiply two integers.

    Args:
        a: The first.
        b: The second.
    """
    return a * b
''',
}


def seconds(program: str) -> float:
    timed = (
        f"import time\nstart = time.perf_counter()\n{program}\nprint(time.perf_counter() - start)"
    )
    return float(subprocess.check_output([sys.executable, "-c", timed]))


def compare(
    programs: Mapping[str, Program], timer: Callable[[Program], float], rounds: int, target: float
) -> int:
    """Print two programs' median times. Return 1 if the second's share of the first is too big."""
    times = [[timer(program) for program in programs.values()] for _ in range(rounds + 1)]
    theirs, ours = map(statistics.median, zip(*times[1:], strict=True))  # the first warms caches
    for name, median in zip(programs, (theirs, ours), strict=True):
        print(f"{median * 1000:7.0f} ms  {name}")
    print(f"{ours / theirs:7.2f}     ratio (target: under {target})")
    return int(ours / theirs >= target)


if __name__ == "__main__":
    sys.exit(compare(PROGRAMS, seconds, ROUNDS, TARGET))
