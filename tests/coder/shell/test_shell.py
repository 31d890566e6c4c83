"""The shell tool and the process runner under it."""

import fcntl
import os
import signal
import subprocess
import sys
import threading

import pytest
from shell_helpers import eventually

from agentscratch import Agent, Limits, Reply, ToolCall, current_run
from agentscratch.coder.shell import clean_env, shell_tool
from agentscratch.coder.shell._output import HeadAndTail
from agentscratch.coder.shell.process import run_process
from agentscratch.coder.workspace import Workspace
from agentscratch.tools import Toolbox

# A child that holds a lock for as long as it lives, and ignores the polite signal.
HOLDER = """
import fcntl, pathlib, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
fcntl.flock(held := open("lock", "w"), fcntl.LOCK_EX)
pathlib.Path("ready").touch()
time.sleep(120)
"""
HOLD = f"{sys.executable} holder.py & until test -e ready; do sleep 0.02; done"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "holder.py").write_text(HOLDER, encoding="utf-8")
    tools = Toolbox([shell_tool(Workspace(tmp_path))])
    return lambda command, **more: tools.run(ToolCall("id", "shell", {"command": command} | more))


def holder_is_gone(folder):
    def unlocked():
        with open(folder / "lock", "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            return True

    return eventually(unlocked)


def model_that_runs(command):
    def model(messages, **options):
        call = {"type": "tool_use", "id": "a", "name": "shell", "input": {"command": command}}
        return Reply([call], "tool_use")

    return model


def test_both_streams_and_the_exit_code_are_reported(shell):
    result = shell(r"echo one; echo two >&2; printf 'caf\351\n'; exit 3")
    assert (result.content, result.is_error) == ("one\ntwo\ncaf\ufffd\n[exit code 3]", True)
    assert (shell("true").content, shell("true").is_error) == ("[exit code 0]", False)


@pytest.mark.parametrize("command", ["cat", "read answer", "cat /dev/tty"])
def test_nothing_waits_for_input(shell, command):
    assert "[exit code" in shell(command, timeout=30).content


def test_git_opens_no_pager_or_editor(shell):
    commit = "git -c user.name=A -c user.email=a@example.com commit --allow-empty"
    assert not shell(f"git init -q && {commit} -m first").is_error
    assert "first" in shell("git -p log", timeout=30).content
    assert shell(commit, timeout=30).content.endswith("[exit code 1]")


def test_a_background_job_is_not_waited_for_or_left_behind(shell, tmp_path):
    killed = "[What it started with `&` has now been killed.]"
    assert shell(f"{HOLD}; echo hi", timeout=60).content == f"hi\n[exit code 0]\n{killed}"
    assert holder_is_gone(tmp_path)


def test_a_timeout_kills_the_group_and_keeps_the_output(shell, tmp_path):
    result = shell(f"echo so far; {HOLD}; wait", timeout=3)
    assert result.is_error and result.content.startswith("so far\n[Killed after 3 s.")
    assert holder_is_gone(tmp_path)


def test_a_timeout_holds_after_the_command_closes_its_output(shell):
    assert "Killed after" in shell("exec >&- 2>&-; sleep 60", timeout=0.2).content


def test_long_output_keeps_its_ends_and_says_how_to_get_the_rest(shell):
    text = shell("seq 200000").content
    assert text.startswith("1\n2\n") and "\n200000\n" in text and len(text) < 31_000
    assert "bytes cut" in text and "send the output to a file" in text
    assert len(shell("yes", timeout=0.3).content) < 31_000


@pytest.mark.parametrize("size", range(12))
def test_output_is_whole_up_to_the_limit(size):
    data, kept = b"abcdefghijkl"[:size], HeadAndTail(8)
    for byte in data:
        kept.add(bytes([byte]))
    assert kept.head + kept.tail == (data if size <= 8 else data[:4] + data[-4:])
    assert kept.cut == max(size - 8, 0)


def test_ctrl_c_kills_the_command_and_reaches_the_caller(shell, tmp_path):
    agent = Agent(model_that_runs(f"{HOLD}; wait"), tools=[shell_tool(Workspace(tmp_path))])

    def interrupt(number, frame):
        if (tmp_path / "ready").exists():
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    try:
        with pytest.raises(KeyboardInterrupt):
            agent.run("Go.")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert holder_is_gone(tmp_path) and current_run() is None


@pytest.mark.parametrize("limits", [Limits(), Limits(max_seconds=100)], ids=["here", "on a thread"])
def test_cancelling_the_run_kills_the_command(shell, tmp_path, limits):
    tools = [shell_tool(Workspace(tmp_path))]
    agent = Agent(model_that_runs(f"{HOLD}; wait"), tools=tools, limits=limits)
    ready = (tmp_path / "ready").exists
    threading.Thread(target=lambda: eventually(ready) and agent.active.cancel()).start()
    assert agent.run("Go.").stop == "cancelled" and holder_is_gone(tmp_path)


def test_leaving_python_kills_a_command_on_a_daemon_thread(shell, tmp_path):
    script = f"""
import os, threading, time
from agentscratch.coder.shell.process import run_process
options = dict(cwd=".", env=os.environ, timeout=100)
argv = ["sh", "-c", {HOLD + "; wait"!r}]
threading.Thread(target=run_process, args=[argv], kwargs=options, daemon=True).start()
while not os.path.exists("ready"): time.sleep(0.02)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=60)
    assert holder_is_gone(tmp_path)


def test_large_input_and_both_outputs_do_not_deadlock(tmp_path):
    data = b"x" * 500_000
    done = run_process(
        ["sh", "-c", "cat; echo end >&2"],
        **{"cwd": tmp_path, "env": os.environ, "timeout": 60},
        stdin=data,
        limit=10**6,
        split_stderr=True,
    )
    assert (done.output, done.stderr, done.exit_code) == (data.decode(), "end\n", 0)


def test_a_program_need_not_read_its_input(tmp_path):
    done = run_process(["true"], cwd=tmp_path, env=os.environ, timeout=60, stdin=b"x" * 1_000_000)
    assert (done.exit_code, done.timed_out) == (0, False)


def test_cwd_is_judged_by_its_real_path(shell, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "link").symlink_to(tmp_path.parent)
    assert shell("pwd -P", cwd="sub").content.startswith(str((tmp_path / "sub").resolve()))
    for cwd in ("..", "link"):
        assert "outside the workspace" in shell("pwd", cwd=cwd).content
    assert "not one" in shell("pwd", cwd="holder.py").content


@pytest.mark.parametrize("timeout", [0, -1, "soon", "nan"])
def test_a_senseless_timeout_runs_nothing(shell, tmp_path, timeout):
    assert shell("touch x", timeout=timeout).is_error and not (tmp_path / "x").exists()


def test_the_timeout_defaults_to_120_and_stops_at_600(shell, monkeypatch):
    seen = []

    def spy(argv, **options):
        seen.append(options["timeout"])
        return run_process(argv, **options)

    monkeypatch.setattr("agentscratch.coder.shell.tool.run_process", spy)
    shell("true"), shell("true", timeout=120_000)
    assert seen == [120, 600]


def test_secrets_are_filtered_by_configurable_patterns(tmp_path, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "gh_token", "DB_PASSWORD", "SHOP_NAME"):
        monkeypatch.setenv(name, name.lower())
    command = "echo $ANTHROPIC_API_KEY $gh_token $DB_PASSWORD $SHOP_NAME $MORE"

    def shown(**options):
        return shell_tool(Workspace(tmp_path), **options)(command).content.splitlines()[0]

    assert shown() == "shop_name"
    assert shown(keep=["GH_*"], extra={"MORE": "more"}) == "gh_token shop_name more"
    assert shown(secret_patterns=["shop_*", "*KEY"]) == "gh_token db_password"
    with pytest.raises(TypeError, match="must be lists"):
        clean_env(keep="GH_*")


def test_git_settings_in_the_environment_survive(tmp_path, monkeypatch):
    for name, value in {"COUNT": "1", "KEY_0": "user.name", "VALUE_0": "A"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    assert shell_tool(Workspace(tmp_path))("git config user.name").content == "A\n[exit code 0]"
