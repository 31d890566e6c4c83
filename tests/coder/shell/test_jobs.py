"""Background jobs."""

import fcntl
import subprocess
import sys

import pytest
from shell_helpers import Desk, eventually

from agentscratch.coder.shell import Jobs
from agentscratch.coder.shell.jobs import _Job
from agentscratch.coder.workspace import Workspace

GATE = "until test -e go; do sleep 0.02; done"
# Two processes that hold a lock for as long as either lives, and ignore the polite signal.
HOLD = f"""trap '' TERM; {sys.executable} -Sc '
import fcntl, os, time
fcntl.flock(held := open("lock", "w"), fcntl.LOCK_EX)
os.fork() and print("held")
time.sleep(120)'"""
APART = HOLD.replace("trap '' TERM;", "timeout 120") + " | cat"  # `timeout` starts a process group
needs_timeout = pytest.mark.skipif(sys.platform != "linux", reason="needs timeout and /proc")


def is_held(folder):
    with open(folder / "lock", "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False


@pytest.fixture
def jobs(monkeypatch):
    monkeypatch.setattr("agentscratch.coder.shell.jobs._SETTLE", 0)
    with Jobs() as jobs:
        yield jobs


@pytest.fixture
def desk(tmp_path, jobs):
    return Desk(Workspace(tmp_path), jobs)


def test_a_job_outlives_the_turn_and_each_reading_has_only_what_is_new(desk, jobs, tmp_path):
    command = f"{GATE}; echo one; rm go; {GATE}; echo two; exit 3"
    assert desk.shell(command, background=True, timeout=0.01).content == "[Started as job 1.]"
    assert [(job.id, job.command) for job in jobs.running()] == [(1, command)]
    (tmp_path / "go").touch()
    assert desk.job(1, wait=60, until="one").content == "one\n[Job 1 is still running.]"
    assert desk.job(1).content == "[Job 1 is still running.]"
    assert eventually(lambda: not (tmp_path / "go").exists())
    (tmp_path / "go").touch()
    result = desk.job(1, wait=60)
    assert (result.content, result.is_error) == ("two\n[Job 1 has ended.]\n[exit code 3]", True)
    assert jobs.running() == []


def test_a_wait_for_what_the_start_has_shown_ends_at_once_and_only_once(desk, monkeypatch):
    wait = _Job.wait
    with monkeypatch.context() as patch:
        patch.setattr(_Job, "wait", lambda job, seconds: wait(job, 60, "Serving"))
        assert "Serving" in desk.shell("echo Serving; sleep 600", background=True).content
    assert "printed that as it started" in desk.job(1, wait=0.01, until="Serving").content
    assert desk.job(1, wait=0.01, until="Serving").content == "[Job 1 is still running.]"


def test_a_job_that_fails_at_once_says_so_at_once(desk, monkeypatch):
    monkeypatch.setattr("agentscratch.coder.shell.jobs._SETTLE", 60)
    result = desk.shell("nosuchserver | cat", background=True)
    assert result.is_error and "not found" in result.content and "127 | 0" in result.content


@pytest.mark.parametrize("rest", ["", " | cat"])
def test_a_job_lasts_as_long_as_what_it_put_behind_an_ampersand(desk, tmp_path, rest):
    desk.shell(f"({GATE}; echo late){rest} &", background=True)
    assert "still running" in desk.job(1, wait=0.1).content
    (tmp_path / "go").touch()
    assert desk.job(1, wait=60).content.startswith("late\n")


def test_a_job_that_copies_its_own_output_ends(desk):
    desk.shell("exec > >(tee log); echo one", background=True)
    assert "has ended" in desk.job(1, wait=60).content


def test_waiting_is_no_repeat(desk):
    desk.shell("sleep 60", background=True)
    desk.calls += [("job", {"id": 1, "wait": 0.01})] * 6
    assert desk.agent.run("Wait.").stop == "done"
    assert desk.last_saved() == "[Job 1 is still running.]"


@pytest.mark.parametrize("how", ["cancel", "ctrl-c"])
def test_stopping_a_wait_leaves_the_job_and_loses_no_output(desk, jobs, tmp_path, how):
    def interrupt(run, text):
        if how == "ctrl-c":
            raise KeyboardInterrupt
        run.cancel()

    desk.shell(f"{GATE}; echo one; sleep 60", background=True)
    (tmp_path / "go").touch()
    desk.on_output = interrupt
    try:
        desk.job(1, wait=60)
    except KeyboardInterrupt:
        assert "left running" in desk.last_saved()
    assert len(jobs.running()) == 1
    assert "one\n" in desk.last_saved() + jobs.tool(1).content


def test_unread_output_is_bounded(desk):
    desk.shell("seq 900000", background=True)
    text = desk.job(1, wait=60).content
    assert len(text) < 31_000 and "bytes cut" in text and "\n900000\n" in text


def test_the_number_of_jobs_is_bounded(desk, monkeypatch, tmp_path):
    monkeypatch.setattr("agentscratch.coder.shell.jobs.MAX_JOBS", 2)
    monkeypatch.setattr("agentscratch.coder.shell.jobs._REMEMBERED", 3)
    for _ in range(2):
        desk.shell("sleep 60", background=True)
    assert "the limit is 2 jobs" in desk.shell("touch ran", background=True).content
    for id in (2, 3):
        desk.job(id, stop=True)
        assert f"job {id + 1}." in desk.shell("sleep 60", background=True).content
    assert "no job 2" in desk.job(2).content and "Running: 1 (sleep 60), 4" in desk.job(2).content
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("wait", [-1, "nan"])
def test_a_senseless_wait_is_refused(desk, wait):
    desk.shell("sleep 60", background=True)
    assert desk.job(1, wait=wait).is_error


@pytest.mark.parametrize("how", ["stop", "close"])
def test_everything_that_a_job_started_ends_with_it(desk, jobs, tmp_path, how):
    desk.shell(HOLD, background=True)
    desk.job(1, wait=60, until="held")
    assert is_held(tmp_path)
    if how == "stop":
        assert not desk.job(1, stop=True).is_error
    else:
        jobs.close()
        assert "closing" in desk.shell("true", background=True).content
    assert jobs.running() == [] and eventually(lambda: not is_held(tmp_path))


@needs_timeout
def test_a_job_ends_with_what_it_put_in_another_group(desk, jobs, tmp_path):
    desk.shell(APART, background=True)
    jobs.tool(1, wait=60, until="held")
    assert is_held(tmp_path)
    jobs.close()
    assert eventually(lambda: not is_held(tmp_path))


@needs_timeout
def test_a_cancelled_command_ends_with_what_it_put_in_another_group(desk, tmp_path):
    desk.on_output = lambda run, text: run.cancel()
    desk.shell(APART)
    assert eventually(lambda: not is_held(tmp_path))


@pytest.mark.parametrize(
    "command", [HOLD, pytest.param(APART, marks=needs_timeout)], ids=["one group", "two"]
)
def test_a_job_ends_when_the_agent_is_killed(tmp_path, command):
    script = f"""
import os
from agentscratch.coder.shell import Jobs, shell_tool
from agentscratch.coder.workspace import Workspace
jobs = Jobs()
if "held" not in shell_tool(Workspace("."), jobs=jobs)({command!r}, background=True).content:
    jobs.tool(1, wait=60, until="held")
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert eventually(lambda: not is_held(tmp_path))


def test_without_jobs_nothing_is_started(tmp_path):
    result = Desk(Workspace(tmp_path)).shell("touch ran", background=True)
    assert result.is_error and not (tmp_path / "ran").exists()
