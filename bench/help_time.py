"""Time `agentscratch code --help` against `import anthropic`.

Each measurement is a whole process, the interpreter's start included. The two take turns.
"""

import statistics
import subprocess
import sys
import time

ROUNDS = 11
TARGET = 0.25
PROGRAMS = {
    "import anthropic": ["-c", "import anthropic"],
    "agentscratch code --help": ["-m", "agentscratch", "code", "--help"],
}


def seconds(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


if __name__ == "__main__":
    times = [[seconds(program) for program in PROGRAMS.values()] for _ in range(ROUNDS + 1)]
    theirs, ours = map(statistics.median, zip(*times[1:], strict=True))  # the first warms caches
    for name, median in zip(PROGRAMS, (theirs, ours), strict=True):
        print(f"{median * 1000:7.0f} ms  {name}")
    print(f"{ours / theirs:7.2f}     ratio (target: under {TARGET})")
    sys.exit(int(ours / theirs >= TARGET))
