"""The server's flags, its client, and its life and death."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import psutil
import pytest
from local_helpers import HELLO, eventually, is_gone

from agentscratch import Agent
from agentscratch.local import LocalModel, LocalModelError, _server

pytestmark = pytest.mark.usefixtures("llama")


def test_a_client_for_any_agent(llama, gguf_file):
    with LocalModel(gguf_file, window=2048) as model, model.client(temperature=0.5) as client:
        result = Agent(client).run("Hello")
    assert (result.text, result.cost, client.window) == ("Hello from the fake.", 0, 2048)
    sent = json.loads((llama.folder / "request").read_text())
    assert (sent["model"], sent["max_tokens"], sent["temperature"]) == ("my model", 512, 0.5)
    assert is_gone(llama.starts[0]["pid"])


def test_the_window_is_the_one_that_the_server_has(gguf_file):
    with LocalModel(gguf_file, window=1_000_000) as model:
        assert model.window == model.client().window == 32_768


def test_the_server_is_private(llama, gguf_file):
    with LocalModel(gguf_file) as model:
        argv = llama.starts[0]["argv"]
        assert llama.flag("--host") == "127.0.0.1" and {"--offline", "--no-webui"} <= set(argv)
        assert model.api_key not in f"{argv} {model!r}"
        assert model.api_key != LocalModel(gguf_file).api_key


def test_only_the_default_model_has_its_behaviour_set(llama, gguf_file):
    with LocalModel():
        assert (llama.flag("--temp"), llama.flag("--reverse-prompt")) == ("0", "</tool_call>\n")
    with LocalModel(gguf_file):
        assert (llama.flag("--temp"), llama.flag("--reverse-prompt")) == (None, None)


@pytest.mark.parametrize("options", [{"port": -1}, {"port": "80"}, {"window": 0}, {"window": 1e4}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be a whole number"):
        LocalModel(**options)


def test_starting_and_closing_twice(llama, gguf_file):
    model = LocalModel(gguf_file)
    with pytest.raises(LocalModelError, match="not running: call start"):
        model.client()
    client = model.start().start().client()
    model.close()
    model.close()
    with pytest.raises(LocalModelError, match="not running: call start"):
        client(HELLO)
    assert len(llama.starts) == 1
    with model:
        assert client(HELLO).text


def test_a_busy_port_is_found_before_the_download(site):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        model = LocalModel(port=port)
        with pytest.raises(LocalModelError, match=f"Port {port} .*another program has it"):
            model.start()
    assert site.requests == 0
    with model:
        assert model.url == f"http://127.0.0.1:{port}/v1"


def test_a_client_does_not_call_whoever_took_its_port(gguf_file):
    with LocalModel(gguf_file) as model:
        client, port = model.client(), urlsplit(model.url).port
    with socket.create_server(("127.0.0.1", port)), model:
        with pytest.raises(LocalModelError, match="moved to another port"):
            client(HELLO)
        assert model.client()(HELLO).text


def test_a_server_that_dies_at_the_start(llama, gguf_file):
    llama.behave("die at the start")
    model = LocalModel(gguf_file)
    with pytest.raises(LocalModelError, match="stopped as it started.*unknown architecture"):
        model.start()
    llama.behave("well")
    with model:
        model.check()


def test_a_program_that_cannot_run(llama, gguf_file):
    llama.program.write_bytes(b"\x00for another processor")
    with pytest.raises(LocalModelError, match="llama-server stopped.*Exec format error"):
        LocalModel(gguf_file).start()


def test_a_server_that_is_never_ready_is_stopped(llama, gguf_file, monkeypatch):
    llama.behave("load for ever")
    monkeypatch.setattr(_server, "_PATIENCE", 1)
    with pytest.raises(LocalModelError, match="not ready after 1 s"):
        LocalModel(gguf_file).start()
    assert all(is_gone(start["pid"]) for start in llama.starts)


@pytest.mark.parametrize("max_retries", [0, 4])
def test_a_server_that_dies_in_a_reply(llama, gguf_file, max_retries):
    with LocalModel(gguf_file) as model:
        agent = Agent(model.client(max_retries=max_retries))
        llama.behave("die in a reply")
        with pytest.raises(LocalModelError, match="has stopped: it was killed"):
            agent.run("Hello")
        llama.behave("well")
        assert agent.run("Hello").text == "Hello from the fake."


def test_the_server_outlives_the_thread_that_started_it(llama, gguf_file):
    model = LocalModel(gguf_file)
    (thread := threading.Thread(target=model.start)).start()
    thread.join()
    model.check(wait=0.3)
    model.close()


def test_a_killed_watchdog_leaves_no_server_after_close(llama, gguf_file):
    with LocalModel(gguf_file) as model:
        psutil.Process(pid := llama.starts[0]["pid"]).parent().kill()
        with pytest.raises(LocalModelError, match="killed"):
            model.check(wait=30)
    eventually(lambda: is_gone(pid))


OWNER = """
import os, signal, sys
from agentscratch.local import LocalModel
model = LocalModel(sys.argv[1]).start()
signal.signal(signal.SIGINT, lambda *_: None)
if sys.argv[2] == "fork" and os.fork() == 0:
    signal.pause()
print("ready", flush=True)
input()
model.check(wait=0.3)
"""


@contextmanager
def owner(gguf_file, how="alone"):
    """Another process that has started a model, and never closes it."""
    command = [sys.executable, "-c", OWNER, gguf_file, how]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, start_new_session=True) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process


@pytest.mark.parametrize("how", ["alone", "fork"])
def test_no_server_outlives_a_killed_owner(llama, gguf_file, how):
    with owner(gguf_file, how) as process:
        process.kill()
        try:
            eventually(lambda: is_gone(llama.starts[0]["pid"]))
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_ctrl_c_spares_the_server_and_an_exit_does_not(llama, gguf_file):
    with owner(gguf_file) as process:
        os.killpg(process.pid, signal.SIGINT)
        process.communicate(b"\n")
    assert process.returncode == 0
    eventually(lambda: is_gone(llama.starts[0]["pid"]))
