"""`agentscratch code --demo`: real tools mend a tiny project, while a script plays the model.

The project's median is wrong for a list of even length, and a test shows it.
"""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentscratch import Client, Prices
from agentscratch._runtime.storage import write_whole
from agentscratch.coder.agent import CodingAgent
from agentscratch.coder.approvals import Answer
from agentscratch.coder.config import Config
from agentscratch.coder.terminal._chat import take_turn
from agentscratch.coder.terminal._display import Display
from agentscratch.coder.terminal._events import EventLines
from agentscratch.coder.terminal._outcome import Outcome
from agentscratch.coder.terminal._screen import Screen
from agentscratch.coder.terminal._welcome import welcome
from agentscratch.sim import Simulator, View, call

FILES = {
    "stats.py": """\
def median(values):
    ordered = sorted(values)
    return ordered[len(ordered) // 2]
""",
    "test_stats.py": """\
import unittest

from stats import median

__unittest = True  # report a failure without a traceback


class Median(unittest.TestCase):
    def test_odd(self):
        self.assertEqual(median([3, 1, 2]), 2)

    def test_even(self):
        self.assertEqual(median([4, 1, 3, 2]), 2.5)
""",
}


PROMPT = "A test is failing. Find out why, and fix it."
OLD = "    return ordered[len(ordered) // 2]"
NEW = "    middle = len(ordered) // 2\n    return (ordered[middle] + ordered[-middle - 1]) / 2"
FIXED = "**Fixed.** `median` now averages the two middle values, and both tests pass."


def last_words(view: View) -> str:
    "They depend on the real exit codes, so the demo cannot claim a success that it lacks."
    failed_then_passed = view.done[0].is_error and not view.done[-1].is_error
    return FIXED if failed_then_passed else "The demo did not go as scripted: see above."


def write_script(sim: Simulator) -> None:
    tests = call("shell", command="python -B -m unittest -q")
    edit = call("edit", path="stats.py", old_string=OLD, new_string=NEW)
    why = "With an even count there are two middle values, and this takes the upper one."
    sim.answer(PROMPT, tests, call("read_file", path="stats.py"), [why, edit], tests, last_words)


@contextmanager
def scratch_project() -> Iterator[Path]:
    """A copy of `FILES`, whose `python` is the one that is running us.

    It comes with a home folder of its own, so the demo neither reads nor writes the user's
    settings, tools, memory or sessions.
    """
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="agentscratch-demo-") as folder:
        home = Path(folder)
        for name in ("project", "bin"):
            (home / name).mkdir()
        for name, text in FILES.items():
            (home / "project" / name).write_text(text, encoding="utf-8")
        (home / "bin" / "python").symlink_to(os.path.realpath(sys.executable))
        places = ["HOME", *(f"XDG_{kind}_HOME" for kind in ("CONFIG", "DATA", "STATE", "CACHE"))]
        try:
            os.environ.update(dict.fromkeys(places, folder), no_proxy="127.0.0.1")
            os.environ["PATH"] = f"{home / 'bin'}{os.pathsep}{before.get('PATH', os.defpath)}"
            yield home / "project"
        finally:
            os.environ.clear()
            os.environ.update(before)


def new_file(path: Path) -> Path:
    "`path` in full, once it is known that a file can go there without replacing one."
    path = Path(os.path.expanduser(path)).absolute()
    if os.path.lexists(path):
        raise ValueError(f"{path} exists already. Give --log another name, or delete it.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise ValueError(f"--log needs a folder that you can write to, and {path.parent} is not.")
    return path


def run_demo(outcome: Outcome, log: Path | None = None) -> None:
    "Play the demo, keeping `outcome` up to date. A copy of its session goes to the file `log`."
    copy = new_file(log) if log else None
    screen, outcome.on_screen = Screen(), not outcome.as_json
    facts = {
        "model": "Simulated: a script, not a language model.",
        "tools": "Real, in a scratch copy of a tiny project.",
        "approval": "Given for you. A real run asks before edits and commands.",
    }
    screen.show(welcome(facts, "For real work, set ANTHROPIC_API_KEY and leave out --demo."))
    screen.say(f"> {PROMPT}\n", "bold")
    with scratch_project() as root, Simulator() as sim:
        write_script(sim)
        # The log records the model's name, and must not credit a real one with the script's words.
        client = Client(
            "simulated", base_url=sim.url, api_key="none", prices=Prices(0, 0), window=1_000_000
        )
        with (
            client,
            CodingAgent(
                root,
                client=client,
                config=Config(),
                ask=lambda _: Answer(True),
                plugins=[Display(screen), EventLines(outcome)],
            ) as agent,
        ):
            outcome.take(result := take_turn(agent, PROMPT, screen))
        if result.stop == "done" and result.text != FIXED:
            outcome.end("error", result.text)
        if copy:
            try:
                write_whole(copy, agent.session.path.read_bytes())
            except OSError as error:
                raise ValueError(f"Cannot write {copy}: {error.strerror}.") from None
    screen.say("The model's side of that was simulated. The scratch copy is deleted.", "yellow")
    if log:
        name = shlex.quote(os.path.expanduser(log))
        screen.say(f"To step through it: agentscratch view {name}", "dim")
