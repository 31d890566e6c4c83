"""Time a passing `agentscratch drill check` of each drill, as a whole command with its worker.

The drills take turns. Their progress goes to a temporary folder, so this needs Linux or macOS.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from agentscratch.grader.catalog import drills, find

ROUNDS = 5
LOOP = find("tool-loop").solution.code
ANSWERS = {drill.name: drill.solution.code for drill in drills()}
ANSWERS["tool-loop with the SDK"] = LOOP.replace(
    "client.messages", "client.with_options().messages"
)


def cpu_seconds(label: str, folder: str) -> float:
    Path(folder, "answer.py").write_text(ANSWERS[label], encoding="utf-8")
    command = [
        sys.executable,
        "-m",
        "agentscratch",
        "drill",
        "check",
        label.split()[0],
        "answer.py",
    ]
    env = os.environ | {"HOME": folder, "XDG_DATA_HOME": folder}
    before = sum(os.times()[2:4])
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=folder, env=env)
    return sum(os.times()[2:4]) - before


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        times = [[cpu_seconds(label, folder) for label in ANSWERS] for _ in range(ROUNDS + 1)]
    medians = map(statistics.median, zip(*times[1:], strict=True))  # the first warms caches
    for median, label in sorted(zip(medians, ANSWERS, strict=True)):
        print(f"{median:5.2f} s  {label}")
