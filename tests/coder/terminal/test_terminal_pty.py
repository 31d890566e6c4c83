"""The interactive program, driven through a pseudo-terminal."""

import re
import signal
import sys
import threading

import pytest
from terminal_helpers import Person, is_running, project, until  # noqa: F401

from agentscratch.coder.sessions import list_sessions, read_log
from agentscratch.sim import call

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("project")
PROMPT, QUESTION = r"\n>$", r"Allow\? \[[a-z/]+\]$"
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
        person.enter("and use tabs", "not an answer.*" + QUESTION)
        assert (project / "a.py").read_text() == "x = 2\n"
        assert "Told: Not run. The user said no: 'too soon'" in person.enter("n too soon")
        assert not (project / "no").exists()
        person.press("\x1b[A")
        person.sees("> and use tabs$")  # what was no answer is not lost
        person.press("\x15")

        person.enter("wait a while", QUESTION)
        person.enter("y", "shell echo.*Esc stops")
        assert not person.screen.cursor.hidden  # or Ctrl-Z would leave the shell with none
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
        person.enter("touch it", "Esc stops")
        person.child.send("y\r")
        person.sees("Ignored: y")
        person.child.send("y")
        typed.set()
        person.sees(QUESTION)
        person.enter("", "not an answer.*" + QUESTION)
        person.enter("n")
        assert not (project / "no").exists()
        assert "'y'" not in str(simulator.requests[-1]["messages"])  # nor does the model get it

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
        person.sees_menu("turns, tokens")
        person.press("\t")
        person.sees("> /stats")
        assert "tokens out" in person.enter("")
        person.press("\x03")
        person.sees("Ctrl-C again.*" + PROMPT)
        person.press("\x03")
        assert person.exit_code() == 0
    (history,) = (project.parent / "home").rglob("prompts/*")
    assert "Count to 3" in history.read_text() and history.stat().st_mode & 0o077 == 0


def test_a_question_is_asked_again_after_ctrl_z_and_fg(project, simulator):
    simulator.script("touch", call("shell", command="touch no"), "Told: {result}")
    with Person() as person:
        person.sees(PROMPT)
        person.enter("touch it", QUESTION)
        person.press("n too")
        person.sees("n too$")
        before = len(person.raw)
        person.child.kill(signal.SIGCONT)
        person.sees(r"n too\n.*touch no.*Allow\? \S+ n too$")
        assert b"\x1b[?2004h" in person.raw[before:]  # the shell has stopped marking pastes
        assert "The user said no: 'too soon'" in person.enter(" soon")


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


GATED = call("shell", command="echo $$ > pid; seq 101 130; until [ -e go ]; do sleep .02; done")


def words_of(message):
    return [block.get("text") or block["type"] for block in message["content"]]


def test_live_output_steering_and_esc(project, simulator):
    simulator.script("build", GATED, "Built.")
    simulator.script("use tabs", "Tabs it is.")
    simulator.script("wait", call("shell", command="seq 7 9; echo $$ > pid; exec sleep 600"))
    with Person("--approval", "yolo") as person:
        person.sees(PROMPT)
        assert "115" not in person.enter("build", r"Esc stops\).*\n130")  # while it is running
        person.child.send("use tz\x7fabs\x1b[A\x1bOD\x1b[1;5C\x1bb")  # arrows, and Alt-B
        person.sees("\n> use tabs$")
        person.child.send("\r/stats\r")
        person.sees("Waiting: use tabs\nWaiting: /stats$")
        (project / "go").touch()
        shown = person.sees("tokens out.*" + PROMPT)
        assert re.search(r"Ctrl-O.*exit code 0.*> use tabs\s+Tabs it is.*> /stats", shown, re.S)
        last_two = simulator.requests[-1]["messages"][-2:]
        assert list(map(words_of, last_two)) == [["tool_result"], ["use tabs"]]
        person.press("\x0f")
        person.sees("115.*" + PROMPT)

        (project / "pid").unlink()
        person.enter("wait", "\n8\n9")
        pid = sleeper(project)
        person.child.send("one\r/clear\rtw")
        person.sees("> tw$")
        person.child.send("\x1b")
        shown = person.sees("\n> one\n  tw$")  # nothing that was typed is lost, or acted on
        assert re.search(r"7\W+8\W+9.*Not run: /clear", shown, re.S) and not is_running(pid)
        assert len(simulator.requests) == 3
    assert {"role": "user", "content": "use tabs"} in read_log(list_sessions()[0].path).history
    assert simulator.rejected == []


def test_words_that_come_too_late_and_esc_at_a_question(project, simulator):
    typed = threading.Event()
    simulator.script("slow", lambda view: typed.wait(120) and "Over.")
    simulator.script("touch", call("shell", command="touch no"), "Never said.")
    with Person() as person:
        person.sees(PROMPT)
        person.enter("slow", "Esc stops")
        until(lambda: simulator.requests)
        person.child.send("touch it\r")
        person.sees("Waiting: touch it")
        typed.set()
        person.sees("Over.*> touch it.*" + QUESTION)
        person.press("y\x1b[D")
        person.sees(r"\] y$")
        person.press("\x1b")
        assert "Stopped." in person.sees(PROMPT)
        person.press("\x1b[A")
        person.sees("^> y$")  # a half-typed answer is not lost
        assert not (project / "no").exists() and len(simulator.requests) == 2


def test_keys_that_arrive_with_the_prompt_steer_and_give_no_consent(project, simulator):
    simulator.script("Two", GATED, "Never said.")
    simulator.script("Four", "Shall I delete it?")
    with Person("--approval", "yolo") as person:
        person.sees(PROMPT)
        person.enter("One\ry\r\x1b[200~Two\rThree\x1b[201~", r"Ignored: y.*\n130")
        person.enter("Four", "Waiting: Four")
        (project / "go").touch()
        person.sees("delete it.*" + PROMPT)
    one, two, _, _, four = read_log(list_sessions()[0].path).history[:5]
    assert [each["content"] for each in (one, two, four)] == ["One", "Two\nThree", "Four"]
    assert len(simulator.requests) == 2 and simulator.rejected == []


def test_a_prompt_that_fails_after_a_change_of_mode_can_be_resent(project, simulator):
    simulator.script("I approve", "Started.")
    plan = r"Start on this plan\? \[y/N\]$"
    with Person() as person:
        person.sees(PROMPT)
        person.enter("Hello")
        person.enter("!echo mine")
        simulator.fail("rate_limit", times=5)
        assert "press Up and Enter" in person.enter("/plan Count to 3", "\nplan>$")
        person.enter("\x1b[A", plan)
        assert "echo mine" in str(simulator.requests[-1]["messages"][-1])
        simulator.fail("rate_limit", times=5)
        assert "press Up and Enter" in person.enter("y")
        assert "Started." in person.enter("\x1b[A")

        person.enter("/undo")  # which leaves the note of the mode as the last message
        person.enter("/clear")
        assert "1, 2, 3" in person.enter("/resume")
    assert simulator.rejected == []


def test_one_prompt_can_be_a_plan_that_is_changed_and_approved(project, simulator):
    simulator.script("smaller", "A smaller plan.")
    simulator.script("I approve", call("write_file", path="b", content="b"), "Made.")
    with Person("--approval", "plan", "Hello") as person:
        person.sees(r"on-request.*\[y/N\]$")
        person.enter("smaller", r"A smaller plan.*\[y/N\]$")
        person.enter("y", QUESTION)
        person.enter("y", "Made")
        assert person.exit_code() == 0 and (project / "b").exists()


def test_a_rule_is_saved_for_the_next_conversation(project, simulator):
    (project / "test_a.py").write_text("open('ran', 'a').write('x')\n")
    command = f"{sys.executable} -m unittest"
    simulator.script("check", call("shell", command=f"{command} -q test_a"), "Checked.")
    simulator.script("again", call("shell", command=f"{command} -v test_a"), "Checked.")
    with Person("check") as person:
        person.sees(QUESTION)
        person.enter("s", "Checked")
        assert person.exit_code() == 0
    with Person() as person:
        person.sees(PROMPT)
        assert "Allow" not in person.enter("again", f"{PROMPT}|{QUESTION}")
        assert (project / "ran").read_text() == "xx"
        assert "saved" in person.enter("/rules")


SERVER = """\
import http.server, os, pathlib
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
pathlib.Path("pid").write_text(str(os.getpid()))
pathlib.Path("url").write_text(f"http://127.0.0.1:{server.server_port}/a.py")
print("Listening")
server.serve_forever()
"""
CLIENT = "import urllib.request as u; print(u.urlopen(open('url').read()).read())"


def test_a_background_server_lasts_until_the_user_leaves(project, simulator):
    (project / "server.py").write_text(SERVER)
    (project / "client.py").write_text(CLIENT)
    start = call("shell", command=f"{sys.executable} server.py", background=True)
    simulator.script("serve", start, call("job", id=1, until="Listening", wait=0.1), "Up.")
    simulator.script("fetch", call("shell", command=f"{sys.executable} client.py"), "Got {result}")
    with Person("--approval", "yolo", no_proxy="127.0.0.1") as person:
        person.sees(PROMPT)
        assert "Started as job 1" in person.enter("serve")
        until((project / "url").exists)
        assert "Got b'x = 1" in person.enter("fetch")
        assert re.search(r"1 +\d+ s .*server.py", person.enter("/jobs"))
        pid = sleeper(project)
        assert is_running(pid)
        person.press("\x04")
        assert person.exit_code() == 0 and not is_running(pid)


def test_own_commands_files_and_a_plan(project, simulator):
    (project / ".env").write_text("A=hunter2\n")
    edit = call("edit", path="a.py", old_string="1", new_string="2")
    simulator.script("mend", edit, "I would make it 2.")
    simulator.script("smaller", "I would make it 2, gently.")
    simulator.script("I approve", edit, "Mended.")
    with Person("--approval", "auto-edit") as person:
        person.sees(PROMPT)
        assert "nothing outlives" in person.enter("!sleep 600 &")
        person.enter("!!echo private")
        person.enter("!seq 41 42; sleep 600", "\n41\n42")
        person.press("\x1b")
        person.sees("stopped by the user.*" + PROMPT)
        person.enter("/plan mend @a.py, see @.env", r"secrets.*\[y/N\]$")
        person.enter("", r"I would.*Start on this plan\? \[y/N\]$")
        sent = str(simulator.requests[0]["messages"])
        assert r"41\n42" in sent and "x = 1" in sent
        assert "private" not in sent and "hunter2" not in sent
        person.enter("smaller please", r"gently.*\[y/N\]$")
        assert (project / "a.py").read_text() == "x = 1\n"
        assert "Mended." in person.enter("y")
        assert (project / "a.py").read_text() == "x = 2\n"
        assert str(simulator.requests[-1]["messages"]).count("seq 41") == 1
    assert simulator.rejected == []
