"""Agents and tasks for the tests. They are importable, so that another process can use them."""

from functools import partial

import pytest

from agentscratch import Agent, Prices, Reply, Usage
from agentscratch.evals import Setup, evaluate, load_tasks
from agentscratch.evals.sandbox import missing_sandbox

needs_sandbox = pytest.mark.skipif(bool(missing_sandbox()), reason="bubblewrap is not available")
run = partial(evaluate, allow_unsandboxed=True)
CHECKS = ">>> import app\n>>> app.VALUE\n4242\n"


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("CONFIG", "DATA", "STATE", "CACHE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(home / name.lower()))
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    return home


def make_task(parent, name="value", **changes):
    files = {
        "task.toml": 'format = 1\nprompt = "Set VALUE."\n',
        "checks.txt": CHECKS,
        "start/app.py": "VALUE = 0\n",
        "solution/app.py": "VALUE = 4242\n",
    } | changes
    for path, data in files.items():
        if data is not None:
            (parent / name / path).parent.mkdir(parents=True, exist_ok=True)
            (parent / name / path).write_bytes(data if isinstance(data, bytes) else data.encode())
    return parent / name


def some_tasks(parent, count=1):
    return load_tasks(*(make_task(parent / "tasks", f"t{n}") for n in range(count)))


class Solver:
    """A model that sets the value itself, for ten cents a call, after calling `first(folder)`."""

    model, cost = "solver", Prices(input=0, output=100).cost

    def __init__(self, folder, first):
        self.folder, self.first = folder, first

    def __call__(self, messages, *, system, tools):
        if self.first:
            self.first(self.folder)
        (self.folder / "app.py").write_text("VALUE = 4242")
        return Reply([{"type": "text", "text": "Done."}], usage=Usage(1, 1000))


def solving_agent(first, options, folder):
    return Agent(Solver(folder, first), **options)


def solver(first=None, name="solver", **options):
    return Setup(name, partial(solving_agent, first, options))
