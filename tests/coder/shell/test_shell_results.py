"""What the model and the user learn of a command: as it runs, and once it has ended."""

import os
import signal
import sys

import pytest
from shell_helpers import Desk

from agentscratch import Limits
from agentscratch.coder.shell import clean_env, run_process, shell_tool
from agentscratch.coder.shell._output import Live, Output
from agentscratch.coder.workspace import Workspace

THREADS = pytest.mark.parametrize(
    "limits", [Limits(), Limits(max_seconds=100)], ids=["here", "on a thread"]
)


@pytest.fixture
def shell(tmp_path):
    return shell_tool(Workspace(tmp_path))


@THREADS
def test_output_reaches_plugins_before_the_command_ends(tmp_path, limits):
    desk = Desk(Workspace(tmp_path), limits=limits)
    desk.on_output = lambda run, text: (tmp_path / "seen").touch()
    result = desk.shell("printf one; until test -e seen; do sleep 0.02; done; echo ' two'")
    assert result.content == "one two\n[exit code 0]"
    pieces, call = desk.of("tool_output"), desk.of("tool_started")[0].call
    assert [(each.call_id, each.text) for each in pieces] == [(call.id, "one"), (call.id, " two\n")]


def test_a_stream_has_the_output_between_the_start_and_the_result(tmp_path):
    desk = Desk(Workspace(tmp_path))
    desk.calls.append(("shell", {"command": "echo one"}))
    kinds = [event.kind for event in desk.agent.stream("Go.") if "tool" in event.kind]
    assert kinds == ["tool_started", "tool_output", "tool_finished"]


@THREADS
def test_ctrl_c_keeps_the_output_in_the_history(tmp_path, limits):
    desk = Desk(Workspace(tmp_path), limits=limits)
    desk.on_output = lambda run, text: os.kill(os.getpid(), signal.SIGINT)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            desk.shell("echo STEP; sleep 60")
    finally:
        signal.signal(signal.SIGINT, before)
    assert desk.last_saved().startswith("STEP\nInterrupted: outcome unknown.")


@THREADS
def test_cancelling_keeps_the_output_of_a_command_that_is_slow_to_die(tmp_path, limits):
    desk = Desk(Workspace(tmp_path), limits=limits)
    desk.on_output = lambda run, text: run.cancel()
    desk.shell("trap '' TERM; echo STEP; sleep 60")
    assert desk.last_saved().startswith("STEP\n")


def test_a_flood_is_passed_on_in_bounded_pieces_that_end_as_it_did(tmp_path):
    pieces = []
    run_process(["seq", "900000"], cwd="/", env=os.environ, timeout=60, on_output=pieces.append)
    assert max(map(len, pieces)) < 4100 and "".join(pieces).endswith("\n900000\n")
    assert "[...]" in "".join(pieces)


def test_a_character_is_not_split_between_pieces():
    live = Live((pieces := []).append)
    for byte in "é€".encode():
        live.add(bytes([byte]))
        live.flush(last=True)
    assert pieces == ["é", "€"]


def test_progress_bars_leave_their_last_frames_and_the_warning(shell):
    bar = r"printf '\rstep %s of 3000' $(seq 3000); echo"
    text = shell(f"{bar}; echo WARNING; {bar}").content
    assert text == "step 3000 of 3000\nWARNING\nstep 3000 of 3000\n[exit code 0]"


@pytest.mark.parametrize("size", [1, 2, 3, 100])
def test_frames_are_dropped_and_crlf_is_kept_however_the_output_is_divided(size):
    data, output = b"a\r\n1%\r2%\r\r3%\r\nb\n\r4%\r5%\r", Output()
    for start in range(0, len(data), size):
        output.add(data[start : start + size])
    assert output.so_far().text() == "a\r\n3%\r\nb\n5%\r"


@pytest.mark.parametrize("size", [1, 3, 100])
def test_forced_colour_is_dropped_however_the_output_is_divided(size):
    data, output = b"\x1b[32m.\x1b[0m\n\x1b[01;31m\x1b[K1 failed\x1b[m\x1b[2J", Output()
    for start in range(0, len(data), size):
        output.add(data[start : start + size])
    assert output.so_far().text() == ".\n1 failed\x1b[2J"


@pytest.mark.parametrize(
    ("command", "codes"),
    [
        ("sh -c 'echo 1 failed; exit 1' 2>&1 | tail", "1 | 0"),
        ("cd . && nosuchprogram |& tail -5", "127 | 0"),
        ("false | grep x | wc -l", "1 | 1 | 0"),
        ("sh -c 'echo FAILED: Broken pipe; exit 1' | tail", "1 | 0"),
        ("grep x missing | cat", "2 | 0"),
        ("sh -c 'seq 3; exit 1' | head -4", "1 | 0"),
        ("seq 9 | head -2; false | tail", "1 | 0"),
        ("diff-check() { false; }; diff-check | cat", "1 | 0"),
        ("grep x /dev/null; false now | while read a; do :; done", "1 | 0"),
        ("grep x /dev/null; false now | while read a; do :; done | wc -l", "1 | 0 | 0"),
        ("echo a | grep a | while read a; do false; done | wc -l", "0 | 0 | 1 | 0"),
        ("echo a | grep x | wc -l; echo a | false | cat", "1 | 0"),
        ("grep x /dev/null | cat; false | cat", "1 | 0"),
        ("for n in $(seq 1200); do :; done; false | cat", "1 | 0"),
        ("IFS=$'\\n\\t'; false | cat", "1 | 0"),
        ("echo a | xargs false | cat", "0 | 123 | 0"),
        ("set -eux\nfalse | cat # a comment", "1 | 0"),
    ],
)
def test_a_failure_behind_a_pipe_is_a_failure(shell, command, codes):
    result = shell(command)
    assert result.is_error and result.content.endswith(f"{codes}]")
    assert "__step" not in result.content


def test_a_failure_in_an_earlier_pipeline_is_mentioned(shell):
    result = shell("false | tail && echo next")
    assert not result.is_error and "earlier pipeline exited with 1 | 0" in result.content


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("yes | head -1", "y"),
        ("yes | head -1 && echo next", "y\nnext"),
        ("seq 900000 | cat | head -1", "1"),
        ("if yes | grep -q y; then echo found; fi", "found"),
        ("echo a | grep 'x|y' | wc -l", "0"),
        ("echo a; grep -E 'x|y' /dev/null 2>&1 | while read a; do :; done", "a"),
        ("echo a | grep x | { cat; echo b; }", "b"),
        ("touch a.py; find . -type f -name '*.py' -exec grep -l x {} + | wc -l", "0"),
        ("timeout 60 /bin/grep x /dev/null | wc -l", "0"),
        ("command -v no_such_program | wc -l", "0"),
        ("sleep 0.1 & wait; echo 'a & b'", "a & b"),
        ("grep x /dev/null 2>/dev/null | while read a; do :; done | wc -l", "0"),
        ("echo a | while read a; do echo $a; done | grep x | wc -l", "0"),
        ("grep x /dev/null | while read a; do :; done; grep y /dev/null | wc -l", "0"),
        ("echo /dev/null | xargs -n 1 grep -l x | wc -l", "0"),
        ('IFS=,; set -- a b; echo "$*" | cat', "a,b"),
        ("LC_ALL=C grep x /dev/null | wc -l; echo next", "0\nnext"),
        ("mkdir sub && cd $_ && basename $PWD | cat", "sub"),
        ("true | true; echo ${PIPESTATUS[@]} $? $# $LINENO", "0 0 0 0 1"),
        (f"exec {' '.join(f'{n}>&1' for n in range(3, 30))}; echo a | cat", "a"),
        ("trap 'echo mine' EXIT; echo a | cat", "a\nmine"),
    ],
)
def test_a_pipeline_that_is_well_means_what_it_means_in_any_bash(shell, command, output):
    result = shell(command)
    assert (result.content, result.is_error) == (f"{output}\n[exit code 0]", False)


@pytest.mark.parametrize(
    ("command", "excuse"),
    [
        (f"{sys.executable} -Sc 'while 1: print(1)' 2>&1 | head -2", "head left"),
        (f"{sys.executable} -Sc 'while 1: print(1)' 2>/dev/null | head", "head left"),
        (f"{sys.executable} -Sc 'while 1: print(1)' 2>&1 | head -c 5", "head left"),
        ("false | tail -1 || true", "the command ignores"),
    ],
)
def test_a_code_that_may_mean_no_failure_is_told_and_is_no_error(shell, command, excuse):
    result = shell(command)
    assert not result.is_error and f" | 0, but {excuse}" in result.content


@pytest.mark.parametrize("command", ["sleep 600 &", "nohup sleep 600 >log 2>&1 & echo $! | cat"])
def test_the_model_is_told_that_what_it_left_running_was_killed(shell, command):
    assert shell(command).content.endswith("[What it started with `&` has now been killed.]")


def test_a_writer_that_complains_of_its_reader_leaving_has_not_failed(shell):
    result = shell(f"{sys.executable} -Sc 'while 1: print(1)' | head -1")
    assert "Broken" in result.content and not result.is_error


def test_a_syntax_error_quotes_only_the_command(shell):
    assert "line 1: `echo a | | cat'" in shell("echo a | | cat").content


def test_a_pipeline_keeps_its_own_exit_code(shell):
    assert shell("true | (exit 3)").content == "[exit code 3]"


@pytest.mark.parametrize("end", ["wc -c <big", "cat big | wc -c"])
def test_a_command_may_be_longer_than_an_argument(shell, end):
    assert shell(f"cat >big <<'E'\n{'é' * 150_000}\nE\n{end}").content == "300001\n[exit code 0]"


@pytest.mark.parametrize(
    "value",
    [
        "redis://:hunter2@host",
        "postgresql+psycopg://me:hunter2@host:5432/db",
        "amqp://me:hun/ter2@host",
        "-Xmx1g -Durl=https://me:hunter2@host",
        "jdbc:mysql://host/db?user=me&password=hunter2",
        "Server=host;Pwd=hunter2",
        "me:hunter2@tcp(host:3306)/db",
        "https://0123456789abcdefghijklmn@host/repo",
    ],
)
def test_an_address_with_a_password_is_removed_under_any_name(monkeypatch, value):
    monkeypatch.setenv("SHOP", value)
    assert "SHOP" not in clean_env() and clean_env(keep=["SHOP"])["SHOP"] == value


@pytest.mark.parametrize(
    "value", ["redis://host:6379/0", "ssh://git@host/repo", "http://host:80/@scope", "me@host"]
)
def test_an_address_without_one_is_kept(monkeypatch, value):
    monkeypatch.setenv("SHOP", value)
    assert clean_env()["SHOP"] == value


def test_a_setting_for_git_loses_only_its_password(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_KEY_0", "url.https://me:hunter2@host/.insteadOf")
    assert clean_env()["GIT_CONFIG_KEY_0"] == "url.https://host/.insteadOf"


def test_the_model_is_told_which_variables_it_has_missed(tmp_path, monkeypatch):
    monkeypatch.setenv("REDIS_URL", "redis://:hunter2@host")
    monkeypatch.setenv("DATABASE_URL", "sqlite:///shop.db")
    (tmp_path / "job.sh").write_text("set -u; echo $DATABASE_URL", encoding="utf-8")
    shell = shell_tool(Workspace(tmp_path))
    listing = shell("env | grep -i redis").content
    assert "hunter2" not in listing and "REDIS_URL" in listing
    assert "may hold secrets: DATABASE_URL." in shell("bash job.sh").content
    assert shell("false").content == "[exit code 1]"
