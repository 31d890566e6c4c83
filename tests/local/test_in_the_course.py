"""Who answers `course.real_client()`, and each way to switch the local model on."""

import os
from pathlib import Path
from unittest.mock import patch

import pytest
from local_helpers import eventually, is_gone

from agentscratch import Agent
from agentscratch.course import session, start
from agentscratch.course.replay import NotRecorded
from agentscratch.local import LocalModelError
from agentscratch.sim import Simulator

FAKE = "Hello from the fake."


@pytest.fixture(autouse=True)
def kernel(tmp_path, monkeypatch, llama):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(session, "_process", process := session._Process())
    settings()
    with patch.dict(os.environ):
        for name in [each for each in os.environ if each.startswith(("ANTHROPIC_", "AGENTSCR"))]:
            del os.environ[name]
        yield
    for server in filter(None, (process.relay, process.sim, process.local)):
        server.close()


def settings(*lines):
    Path("settings.ini").write_text("\n".join(["[course]", *lines]), encoding="utf-8")


def ask(client):
    return Agent(client).run("Hello, whoever you are").text


def test_nothing_is_downloaded_unless_asked(site, llama):
    with pytest.raises(NotRecorded, match=r"course\.use_local_model\(\)"):
        ask(start().real_client())
    assert not site.requests and not llama.starts


def test_one_call_switches_it_on_until_the_kernel_ends(llama, capsys):
    start().use_local_model()
    course = start()  # the first cell, run again
    assert "uses the local model" in capsys.readouterr().out
    course.use_local_model()
    assert ask(course.real_client()) == FAKE and len(llama.starts) == 1
    assert "(Asking granite-4.0-350m, on this computer.)" in capsys.readouterr().out


@pytest.mark.parametrize("lines", [["model = local"], ["model = Local.", "live = true"], []])
def test_a_setting_starts_it_at_the_first_use(lines, llama):
    settings(*lines)
    os.environ["AGENTSCRATCH_MODEL"] = "" if lines else "local"  # as `make learn` sets it
    course = start()
    assert not llama.starts and not course.live and course.url == course.sim.url
    assert ask(course.real_client()) == FAKE


def test_removing_the_setting_switches_it_off(llama):
    settings("model = local")
    start().real_client()
    settings()
    with pytest.raises(NotRecorded):
        ask(start().real_client())
    eventually(lambda: is_gone(llama.starts[0]["pid"]))


def test_another_model_replaces_it_but_a_mistake_does_not(llama, gguf_file):
    (course := start()).use_local_model()
    with pytest.raises(LocalModelError, match="missing.gguf"):
        course.use_local_model("missing.gguf")
    assert ask(course.real_client()) == FAKE
    course.use_local_model(gguf_file)
    assert course.real_client().model == "my model"
    eventually(lambda: is_gone(llama.starts[0]["pid"]))


def test_a_hosted_model_answers_under_the_cap_when_live(llama):
    settings("live = true")
    with Simulator() as provider:
        provider.script("whoever", "From the provider.")
        os.environ.update(ANTHROPIC_API_KEY="k", ANTHROPIC_BASE_URL=provider.url)
        course = start()
        assert ask(course.real_client()) == "From the provider."
    assert course.spent > 0 and not llama.starts
