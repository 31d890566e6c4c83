"""The interactive program, driven through a pseudo-terminal."""

import re
import signal
import threading

import pytest
from terminal_helpers import Person, is_running, project, until  # noqa: F401

from agentscratch.coder.sessions import list_sessions, read_log
from agentscratch.sim import call

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("project")
PROMPT, QUESTION = r"\n>$", r"Allow\? \[y/n(/a)?\]$"
SLEEP = call("shell", command="echo $$ > pid; exec sleep 600")


def sleeper(root):
    return int(until(lambda: (root / "pid").exists() and (root / "pid").read_text()))


def test_approval_refusal_and_ctrl_c(project, simulator):
    edit = call("edit", path="a.py", old_string="1", new_string="2")
    simulator.script("mend", edit, call("shell", command="touch no"), "Told: {result}")
    simulator.script("wait", SLEEP, "Never said.")
    with Person() as person:
        assert "on-request" in person.sees(PROMPT)
        person.enter("My name is Ada.")

        assert re.search(r"-x = 1.*\+x = 2", person.enter("mend it", QUESTION), re.DOTALL)
        assert (project / "a.py").read_text() == "x = 1\n"
        person.enter("", "not an answer.*" + QUESTION)  # a stray Enter
        person.enter("y", "touch no.*" + QUESTION)
        assert (project / "a.py").read_text() == "x = 2\n"
        assert "Told: Not run. The user said no: 'too soon'" in person.enter("n too soon")
        assert not (project / "no").exists()

        person.enter("wait a while", QUESTION)
        person.enter("y", "shell echo.*Ctrl-C stops")
        pid = sleeper(project)
        person.press("\x03")
        assert "Not finished: shell" in person.sees(PROMPT)
        assert not is_running(pid)
        assert "Your name is Ada." in person.enter("What is my name?")
        assert "outcome unknown" in str(simulator.requests[-1]["messages"][-2:])

        person.press("\x04")
        assert person.exit_code() == 0
        assert f"--resume {list_sessions()[0].id}" in person.text
        assert person.child.getecho() and not person.screen.cursor.hidden
    assert simulator.rejected == []


def test_keys_that_come_early_or_late(project, simulator):
    typed = threading.Event()
    simulator.script(
        "touch", lambda view: typed.wait(120) and call("shell", command="touch no"), "Ok."
    )
    (project / ".env").write_text("A=1\n")
    team = [call("codebase_investigator", task="peek"), call("code_reviewer", task="peek")]
    simulator.script("team", team)
    simulator.script("peek", call("read_file", path=".env"), "Seen.")
    with Person() as person:
        person.sees(PROMPT)
        person.enter("touch it", "Ctrl-C stops")
        person.child.send("y\r")
        typed.set()
        person.sees(QUESTION)
        person.enter("n", r"\n> y$")  # the early keys wait in the next prompt
        assert not (project / "no").exists()
        person.press("\x03")
        person.sees(r"^>$")

        # Both sub-agents ask from worker threads, and neither may outlive Ctrl-C.
        assert "The sub-agent" in person.enter("team up", QUESTION)
        person.press("\x03")
        assert "Allow read_file" not in person.sees(PROMPT)
        assert "Hello!" in person.enter("Hello")
        assert "A=1" not in str(simulator.requests)

        person.enter("\x1b[200~Hello\r/exit\rthere\x1b[201~")
        assert simulator.requests[-1]["messages"][-1]["content"][0]["text"] == "Hello\n/exit\nthere"
        person.enter("Hello\\\ragain")
        assert simulator.requests[-1]["messages"][-1]["content"][0]["text"] == "Hello\nagain"

        simulator.fail("rate_limit", times=5)
        assert "press Up and Enter" in person.enter("Count to 3")
        assert "1, 2, 3" in person.enter("\x1b[A")

        person.press("/sta")
        until(lambda: person.look() and b"tokens, cost and context" in person.raw)  # the menu
        person.press("\t")
        person.sees("> /stats")
        assert "tokens out" in person.enter("")
        person.press("\x03")
        person.sees("Ctrl-C again.*" + PROMPT)
        person.press("\x03")
        assert person.exit_code() == 0
    (history,) = (project.parent / "home").rglob("prompts/*")
    assert "Count to 3" in history.read_text() and history.stat().st_mode & 0o077 == 0


def test_trust_no_colour_and_a_closed_window(project, simulator):
    (project / ".agentscratch").mkdir()
    (project / ".agentscratch" / "config.toml").write_text('approval = "yolo"\n')
    simulator.script("wait", ["```python\nx = 1\n```", SLEEP])
    with Person(NO_COLOR="1") as person:
        assert 'approval = "yolo"' in person.sees(r"Trust this project\? \[y/N\]$")
        assert "yolo. Run everything" in person.enter("y")
        person.enter("wait", "shell echo")
        pid = sleeper(project)
        person.child.kill(signal.SIGHUP)
        assert person.exit_code() == 130
        assert not is_running(pid)
        assert not re.search(rb"\x1b\[[0-9;]*\b[349][0-8]\b[0-9;]*m", person.raw)
    assert len(read_log(list_sessions()[0].path).history) == 3
