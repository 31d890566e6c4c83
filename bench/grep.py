"""Time the grep tool against bare `rg -n`, on 20,000 generated source files.

The two take turns, with a warm cache. The tool is timed inside a running program, as an agent calls
it. It stops at 200 lines where rg prints them all, which helps it when every file matches.
"""

import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from agentscratch.coder.files import Workspace
from agentscratch.coder.search._tools import grep

FILES, ROUNDS, TARGET = 20_000, 11, 1.5
CASES = {  # a pattern, and the number of lines that the tool should show
    "a rare word": ("needle_in_haystack", 20),
    "no match": ("not_in_any_file", 0),
    "a regular expression": (r"def \w+_haystack\(", 20),
    "anchored": (r"^def needle\w+\(\):$", 20),
    "ignoring case": ("(?i)NEEDLE_IN", 20),
    "in every file": ("^import os", 200),
}


def make_project(root: Path) -> None:
    rng = random.Random(0)
    words = ["order", "price", "cart", "total", "user", "item", "stock", "parcel", "refund", "tax"]
    pool = ["def {}_{}({}):\n    return {}.{}\n".format(*rng.sample(words, 5)) for _ in range(2000)]
    (root / ".git").mkdir()
    (root / ".gitignore").write_text("*.log\n__pycache__/\n/build/\n.venv/\n")
    for n in range(FILES):
        file = root / f"package{n % 40}" / f"part{n // 40 % 10}" / f"module{n}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        needle = "def needle_in_haystack():\n" * (n % 1000 == 999)
        file.write_text("import os\n" + "".join(rng.choices(pool, k=60)) + needle)


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def main() -> int:
    if not shutil.which("rg"):
        sys.exit("This benchmark needs ripgrep (rg) on PATH.")
    worst = 0.0
    with TemporaryDirectory() as folder:
        make_project(Path(folder))
        workspace = Workspace(folder)
        print(f"{'':22}{'rg':>9}{'grep':>9}{'ratio':>7}{'without rg':>12}")
        for name, (pattern, expected) in CASES.items():
            command = ["rg", "--no-config", "-n", pattern, "."]
            bare = partial(subprocess.run, command, cwd=folder, capture_output=True)
            tool = partial(grep, workspace, pattern)
            found = tool()
            assert found.count(".py:") == expected, found
            rounds = [(seconds(bare), seconds(tool)) for _ in range(ROUNDS)]
            theirs, ours = map(statistics.median, zip(*rounds, strict=True))
            with patch.dict("os.environ", PATH=""):
                start = time.perf_counter()
                assert tool() == found
                alone = time.perf_counter() - start
            worst = max(worst, ours / theirs)
            times = f"{theirs * 1000:6.0f} ms{ours * 1000:6.0f} ms"
            print(f"{name:22}{times}{ours / theirs:7.2f}{alone * 1000:9.0f} ms")
    print(f"Worst ratio {worst:.2f} (target: {TARGET} or less)")
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
