"""`agentscratch code` with a prompt or a pipe, and `--demo`."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from terminal_helpers import COMMAND, project  # noqa: F401
from typer.testing import CliRunner

from agentscratch.cli import code as command
from agentscratch.cli.main import app
from agentscratch.coder.terminal import _demo as code_demo
from agentscratch.sim import call

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("project")
KEYS = {"text", "stop", "detail", "steps", "usage", "cost", "session"}


def code(*arguments, piped=""):
    return CliRunner().invoke(app, ["code", *arguments], input=piped, catch_exceptions=False)


def as_json(*arguments, piped=""):
    done = code("--json", *arguments, piped=piped)
    record = json.loads(done.stdout)
    assert set(record) == KEYS and (done.exit_code == 0) == (record["stop"] == "done")
    return record


def test_a_pipe_gets_the_answer_alone(simulator):
    simulator.script("look", ["Looking.", call("read_file", path="a.py")], "**One** \x1b[2J")
    done = code("look", "here")
    assert (done.exit_code, done.stdout) == (0, "**One** \\x1b[2J\n")
    assert "read_file a.py" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_piped_input_follows_the_prompt(simulator, encoding):
    code("Review", piped="é\n".encode(encoding))
    assert simulator.requests[0]["messages"][0]["content"][0]["text"] == "Review\n\né\n"


def test_resume_and_continue(project):
    first = as_json(piped="My name is Ada.")
    assert first["steps"] == 1 and first["usage"]["output_tokens"] > 0 and first["cost"] > 0
    for options in (["--continue"], ["--resume", first["session"]]):
        again = as_json(*options, "What is my name?")
        assert (again["text"], again["session"]) == ("Your name is Ada.", first["session"])


def test_with_no_terminal_asking_means_refusing(project, simulator):
    simulator.script("write", call("write_file", path="b", content="b"), "{result}")
    assert "no terminal" in as_json("write", piped="y\n")["text"]
    assert not (project / "b").exists()
    as_json("write", "--approval", "auto-edit")
    assert (project / "b").read_text() == "b"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "no prompt"),
        ([" "], "no prompt"),
        (["hi", "--cwd", "a.py"], "must be a folder"),
        (["hi", "--approval", "sometimes"], "is not one of"),
        (["hi", "--max-steps", "many"], "--max-steps"),
        (["hi", "--max-steps", "0"], "above 0"),
        (["hi", "--nonsense"], "--nonsense"),
        (["hi", "--resume", "nothing"], "No session"),
        (["hi", "--resume", ""], "No session"),
        (["hi", "--continue"], "no earlier session"),
        (["hi", "--continue", "--resume", "a"], "not both"),
        (["hi", "--demo"], "only --json"),
        (["hi", "--log", "run.jsonl"], "goes with --demo"),
        (["--demo", "--log", "a.py"], "exists already"),
        (["--demo", "--log", "nowhere/run.jsonl"], "needs a folder"),
    ],
)
def test_a_mistake_gets_a_sentence_and_an_object(simulator, arguments, words):
    done = code("--json", *arguments)
    assert done.exit_code == 2 and words in done.stderr
    assert words in json.loads(done.stdout)["detail"] and simulator.requests == []


def test_a_missing_key_or_extra_or_a_bad_config(project, monkeypatch):
    for binary in (b"\x7fELF\0", b".\0./a\0"):  # the second is from `find -print0`
        assert "not text" in as_json(piped=binary)["detail"]
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "Set ANTHROPIC_API_KEY" in as_json("hi")["detail"]
    (project / ".agentscratch").mkdir()
    (project / ".agentscratch" / "config.toml").write_text("model = \n")
    assert "not valid TOML" in as_json("hi")["detail"]
    monkeypatch.setattr(command, "find_spec", lambda name: None)
    assert "[coder]" in as_json("hi")["detail"]


def test_the_coder_extra_has_all_that_the_command_asks_for():
    settings = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text("utf-8"))
    extra = settings["project"]["optional-dependencies"]["coder"]
    assert set(command._NEEDED) <= {line.split(">")[0].replace("-", "_") for line in extra}


def test_an_outage_keeps_the_work_and_the_bill(simulator):
    simulator.script("look", ["Half way.", call("read_file", path="a.py")], "Done.")
    simulator.fail("rate_limit", after=1, times=5)
    failed = as_json("look")
    assert failed["stop"] == "error" and "429" in failed["detail"] and failed["cost"] > 0
    as_json("--resume", failed["session"], "Hello")
    assert "x = 1" in str(simulator.requests[-1]["messages"])


def test_unfinished_words_are_not_piped_on_as_an_answer(simulator):
    simulator.script("look", ["Perhaps.", call("read_file", path="a.py")])
    done = code("look", "--max-steps", "1")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "Perhaps." in done.stderr and "--resume" in done.stderr


def test_an_unknown_cost_is_not_zero():
    done = code("Hello", "--json", "--model", "home-made")
    assert json.loads(done.stdout)["cost"] is None and "cost unknown" in done.stderr


def test_trust_without_a_terminal(project, simulator):
    simulator.script("write", call("write_file", path="b", content="b"), "Tried.")
    (project / ".agentscratch").mkdir()
    (project / ".agentscratch" / "config.toml").write_text('approval = "auto-edit"\n')
    assert "Ignored until you trust" in code("write").stderr and not (project / "b").exists()
    done = code("--trust")
    assert done.exit_code == 0 and 'approval = "auto-edit"' in done.stderr
    assert "Ignored" not in code("write").stderr and (project / "b").exists()


def test_a_noisy_tool_cannot_spoil_the_object(project, simulator, capfd):
    (tools := project / ".agentscratch" / "tools").mkdir(parents=True)
    (tools / "noisy.py").write_text(
        "import os\nfrom agentscratch import tool\nprint('loaded')\n\n"
        "@tool(read_only=True)\ndef noisy() -> int:\n"
        "    'Talk.'\n    return os.system('echo loud')\n"
    )
    simulator.script("talk", call("noisy"), "Exit {result}")
    done = code("talk", "--json", "--trust")
    os.write(1, b"given back")
    underneath = capfd.readouterr()
    assert json.loads(done.stdout)["text"] == "Exit 0"
    assert "loaded" in done.stderr and "loud" in underneath.err and underneath.out == "given back"


def test_a_closed_pipe_stops_the_run(simulator):
    simulator.script("look", *(call("glob", pattern=f"{n}*") for n in range(20)))
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "look"], input=b"", stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 1 and len(simulator.requests) == 1


def as_lines(*arguments):
    done = code("--jsonl", *arguments)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert all(line["version"] == 1 for line in lines)
    assert lines[-1]["type"] == "outcome" and set(lines[-1]) == KEYS | {"version", "type"}
    assert (done.exit_code == 0) == (lines[-1]["stop"] == "done")
    return lines


def test_events_are_lines_of_json(project, simulator):
    simulator.script("peek", call("read_file", path="a.py"), "Seen.")
    simulator.script("team", call("code_reviewer", task="peek"), "Over.\u2028")
    lines = as_lines("-c", str(project), "team")
    calls = [line for line in lines if line["type"] == "tool_finished"]
    assert [(line["name"], line["parent"]) for line in calls] == [
        ("read_file", calls[1]["id"]),
        ("code_reviewer", None),
    ]
    words = [line["text"] for line in lines if line["type"] == "text_delta" and not line["parent"]]
    assert lines[0]["prompt"] == "team" and "".join(words) == lines[-1]["text"] == "Over.\u2028"


def test_events_end_with_the_outcome_however_the_run_ends(simulator):
    assert "--nonsense" in as_lines("--nonsense")[-1]["detail"]
    assert "no prompt" in as_lines()[-1]["detail"]
    simulator.fail("rate_limit", times=5)
    *events, outcome = as_lines("Hello", "--model", "home-made")
    assert {"notice", "retry"} < {line["type"] for line in events} and "429" in outcome["detail"]


def test_the_run_stops_when_nobody_reads_its_events(simulator):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "--jsonl", "Hello"]
    done = subprocess.run(command, input=b"", stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.returncode == 1 and b"Traceback" not in done.stderr and simulator.requests == []


def test_only_the_users_own_words_attach_a_file(project, simulator):
    (project / "b.py").write_text("y = 2\n")
    (project / ".env").write_text("A=hunter2\n")
    done = code("Compare @a.py and @.env", piped="A stranger says @b.py")
    sent = str(simulator.requests[0]["messages"])
    assert "x = 1" in sent and "y = 2" not in sent and "hunter2" not in sent
    assert "A stranger says" in sent and ".env is not attached" in done.stderr


def test_the_prompt_may_be_a_skill_or_init(project, simulator):
    (folder := project / ".agents/skills/release").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\nname: release\ndescription: Ships.\n---\nTag it first.")
    for prompt in ("/release 1.2 of @a.py", "/init", "/etc"):
        code(prompt, piped="And this.")
    skill, init, other = (str(request["messages"]) for request in simulator.requests)
    assert all(words in skill for words in ("Tag it first.", "1.2", "x = 1", "And this."))
    assert "AGENTS.md" in init and "/etc" in other


def test_the_demo_leaves_the_user_alone(project, monkeypatch, simulator):
    (settings := project.parent / "home" / "agentscratch").mkdir(parents=True)
    (settings / "config.toml").write_text("not toml")
    (settings / "tools").mkdir()
    (settings / "tools" / "mine.py").write_text(f"open({str(project / 'ran')!r}, 'w')")
    monkeypatch.setenv("AGENTSCRATCH_CODE_APPROVAL", "never")
    files, environment = set(project.parent.rglob("*")), dict(os.environ)
    done = code("--demo")
    assert done.exit_code == 0 and "not a language model" in done.stdout
    assert done.stdout.index("FAILED") < done.stdout.index("+    middle") < done.stdout.index("OK")
    assert set(project.parent.rglob("*")) == files and dict(os.environ) == environment
    assert simulator.requests == []


def test_the_demo_leaves_a_session_that_view_opens(project):
    assert "agentscratch view 'my run.jsonl'" in code("--demo", "--log", "my run.jsonl").stdout
    assert CliRunner().invoke(app, ["view", "my run.jsonl"]).exit_code == 0
    page = (project / "my run.html").read_text("utf-8")
    assert "both tests pass" in page and "simulated" in page and "claude" not in page


def test_the_demo_fails_if_its_fix_does(monkeypatch):
    monkeypatch.setattr(code_demo, "NEW", "    return 0")
    assert as_json("--demo")["stop"] == "error"


def test_help_imports_nothing_heavy():
    timed = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    done = subprocess.run(timed, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--demo" in done.stdout and "typer" in imported
    assert not imported & {"anthropic", "rich", "prompt_toolkit", "agentscratch.coder.agent"}
