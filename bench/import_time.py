"""Time `import agentscratch` plus defining a tool, against `import anthropic`.

Each measurement is a fresh interpreter, timed from inside. The two take turns.
"""

import statistics
import subprocess
import sys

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


def main() -> int:
    rounds = [[seconds(program) for program in PROGRAMS.values()] for _ in range(ROUNDS + 1)]
    theirs, ours = map(statistics.median, zip(*rounds[1:], strict=True))  # the first warms caches
    for name, median in zip(PROGRAMS, (theirs, ours), strict=True):
        print(f"{median * 1000:7.0f} ms  {name}")
    print(f"{ours / theirs:7.2f}     ratio (target: under {TARGET})")
    return int(ours / theirs >= TARGET)


if __name__ == "__main__":
    sys.exit(main())
