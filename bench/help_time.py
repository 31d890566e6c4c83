"""Time `agentscratch code --help` against `import anthropic`.

Each measurement is a whole process, the interpreter's start included. The two take turns.
"""

import subprocess
import sys
import time

from import_time import compare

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
    sys.exit(compare(PROGRAMS, seconds, ROUNDS, TARGET))
