"""`agentscratch model`, and `--local` on the other commands."""

import json
import signal
import subprocess
import sys

import httpx2
import pytest
from local_helpers import eventually, is_gone

COMMAND = [sys.executable, "-m", "agentscratch"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, llama):
    for name in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def run(*arguments):
    return subprocess.run(
        [*COMMAND, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def test_model_serves_other_programs_until_ctrl_c(llama, gguf_file):
    with subprocess.Popen([*COMMAND, "model", gguf_file], stdout=subprocess.PIPE, text=True) as it:
        _, url, key = (it.stdout.readline().strip().partition("=")[2] for _ in range(3))
        headers = {"Authorization": f"Bearer {key}"}
        reply = httpx2.post(f"{url}/chat/completions", json={}, headers=headers)
        it.send_signal(signal.SIGINT)
        assert (reply.status_code, it.wait()) == (200, 0)
    eventually(lambda: is_gone(llama.starts[0]["pid"]))


def test_the_demo_names_the_model_and_not_the_simulator():
    done = run("demo", "--local")
    assert done.returncode == 0 and "Hello from the fake." in done.stdout
    assert "granite-4.0-350m" in done.stdout and "simulat" not in done.stdout


def test_the_coding_agent_warns_that_the_default_cannot_code():
    done = run("code", "--local", "--json", "Hello")
    assert done.returncode == 0 and "cannot do coding tasks" in done.stderr
    assert "Hello from the fake." in json.loads(done.stdout).values()


@pytest.mark.parametrize("command", [["model"], ["demo", "--local"], ["code", "--local", "Hello"]])
def test_a_server_that_dies_gets_a_sentence(llama, command):
    llama.behave("die at the start")
    done = run(*command)
    assert done.returncode != 0 and "Traceback" not in done.stderr
    assert "unknown architecture" in " ".join(done.stderr.split())
