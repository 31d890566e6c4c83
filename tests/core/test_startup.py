"""Only our own processes block an import to start sooner."""

import ast
from pathlib import Path

import agentscratch

PACKAGE = Path(agentscratch.__file__).parent


def test_nothing_that_runs_in_a_learners_kernel_blocks_an_import():
    sources = {path: path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}
    callers = {
        (path.relative_to(PACKAGE).as_posix(), getattr(node, "name", None))
        for path, source in sources.items()
        if "skip_slow_imports" in source
        for node in ast.parse(source).body
        if "skip_slow_imports()\n" in ast.unparse(node) + "\n"
    }
    assert callers == {("cli/main.py", "main"), ("grader/runner.py", "_prepare")}
