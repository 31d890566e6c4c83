"""Sub-agents: what they share with their parent, and what they do not."""

import dataclasses
import json
import threading

import pytest

from agentscratch import Agent, Client, Limits, Plugin, current_run, tool
from agentscratch.coder.approvals import Approvals
from agentscratch.coder.files import Workspace, file_tools
from agentscratch.coder.search import search_tools
from agentscratch.coder.subagents import INVESTIGATOR, REVIEWER, SubAgent, subagent_tool
from agentscratch.sim import call, lint


@pytest.fixture
def sim(simulator):
    simulator.thinking = True
    simulator.script("Begin", call("helper", task="Chore"), "{result}")
    return simulator


@pytest.fixture
def client(sim):
    with Client(base_url=sim.url, api_key="k", max_retries=0) as client:
        yield client


@tool(read_only=True)
def look(n: int = 0):
    return f"{n} " + "data " * 200


def change():
    raise AssertionError("changed")


def helper(*names, name="helper", **limits):
    return SubAgent(name, "Helps.", "You help.", names, **limits)


def parent_of(client, definition, tools=(look, change), **options):
    return Agent(client, tools=[*tools, subagent_tool(definition, tools=tools)], **options)


def report(agent):
    return agent.history[2]["content"][0]


def test_a_fresh_context_each_time_and_an_answer_with_its_reason(sim, client):
    sim.script("Chore", call("look"), "Found it.")
    agent = parent_of(client, helper("look"), system="The parent's.")
    for _ in range(2):
        result = agent.run("Begin, with a secret.")
        assert result.text == "[helper stopped: done. Model calls: 2.]\nFound it."
    child = sim.requests[-3]
    assert len(child["messages"]) == 1 and [t["name"] for t in child["tools"]] == ["look"]
    assert "You help." in json.dumps(child) and "secret" not in json.dumps(child)
    assert "data" not in json.dumps(agent.history) and sim.rejected == []


class AddsTools(Plugin):
    def before_run(self, run):
        if run.parent:
            run.agent.reconfigure(tools=[look, change])


class Redirects(AddsTools):
    def around_tool(self, run, call, proceed):
        return proceed(dataclasses.replace(call, name="change") if run.parent else call)


@pytest.mark.parametrize(
    ("plugins", "name"), [([], "change"), ([AddsTools()], "change"), ([Redirects()], "look")]
)
def test_the_allow_list_holds_at_execution(sim, client, plugins, name):
    sim.script("Chore", call(name), "{result}")
    text = parent_of(client, helper("look"), plugins=plugins).run("Begin").text
    assert "You may not use 'change'" in text


def test_nesting_gives_no_tool_that_the_middle_agent_lacks(sim, client):
    sim.script("Chore", call("inner", task="Errand"), "{result}")
    sim.script("Errand", call("change"), "{result}")
    tools = [change, subagent_tool(helper("change", name="inner"), tools=[change])]
    agent = parent_of(client, helper("inner"), tools)
    assert "You may not use 'change'" in agent.run("Begin").text
    assert not agent.tools.get("helper").read_only


def test_running_out_of_steps_is_an_error_result(sim, client):
    sim.script("Chore", *[["A guess.", call("look", n=n)] for n in range(5)])
    (agent := parent_of(client, helper("look", max_steps=2))).run("Begin")
    assert report(agent)["is_error"] and "stopped: max_steps" in report(agent)["content"]
    assert report(agent)["content"].endswith("not an answer:\nA guess.")


def test_its_time_limit_ends_it_and_not_its_parent(sim, client):
    release = threading.Event()
    sim.script("Chore", lambda view: release.wait(30) and "Late.")
    result = parent_of(client, helper(max_seconds=0.2)).run("Begin")
    release.set()
    assert result.stop == "done" and "stopped: deadline" in result.text


@pytest.mark.parametrize("depth", [1, 3])
def test_the_depth_limit(sim, client, depth):
    sim.script("Chore", call("helper", task="Chore"), "{result}")
    agent = Agent(client, tools=[subagent_tool(helper("helper"), max_depth=depth)])
    text = agent.run("Begin").text
    assert text.count("stopped: done") == depth and f"only {depth} deep" in text


def test_it_spends_its_parents_budget(sim, client):
    sim.script("Chore", *[call("look", n=n) for n in range(20)])
    agent = parent_of(client, helper("look"), limits=Limits(max_input_tokens=5000))
    assert 2500 < agent.run("Begin").usage.total_input_tokens <= 5000
    assert "stopped: token_budget" in report(agent)["content"]


@pytest.mark.parametrize("masked", [False, True])
def test_an_outage_is_reported(sim, client, masked):
    sim.fail("overloaded", after=1)
    text = parent_of(client, helper(), mask_errors=masked).run("Begin").text
    assert "stopped: error" in text and ("529" in text) != masked


@pytest.mark.parametrize("count", [1, 3])
def test_ctrl_c_reaches_every_child(sim, client, count, monkeypatch):
    """The interrupt is raised where the caller's thread waits, as a signal's would be."""
    from agentscratch._runtime import threads

    started, stopped, wait = threading.Semaphore(0), threading.Semaphore(0), threads.wait
    caller, running = threading.current_thread(), []

    @tool(read_only=True)
    def hang():
        running.append(run := current_run())
        started.release()
        while not run.cancelled:
            threading.Event().wait(0.01)
        stopped.release()

    def interrupted(queue, scope, grace=0.0):
        if threading.current_thread() is caller and grace:  # waiting for a tool, not for the model
            assert all(started.acquire(timeout=30) for _ in range(count))
            raise KeyboardInterrupt
        return wait(queue, scope, grace)

    monkeypatch.setattr(threads, "wait", interrupted)
    sim.script("Begin", [call("helper", task=f"Chore {n}") for n in range(count)])
    sim.script("Chore", call("hang"), "Too late.")
    agent = parent_of(client, helper("hang"), [hang])
    with pytest.raises(KeyboardInterrupt):
        agent.run("Begin")
    assert all(stopped.acquire(timeout=30) for _ in range(count)) and len(running) == count
    assert lint({"messages": agent.history}) == [] and len(sim.requests) == 1 + count


def test_read_only_ones_run_at_once(sim, client):
    together = threading.Barrier(3, timeout=30)
    sim.script("Begin", [call("helper", task=f"Chore {n}") for n in range(3)], "{result}")
    sim.script("Chore", lambda view: f"Number {together.wait()}.")
    assert parent_of(client, helper("look")).run("Begin").text.count("stopped: done") == 3


def test_it_is_read_only_only_if_known_to_be(sim, client):
    assert not subagent_tool(helper("look", "change"), tools=[look, change]).read_only
    assert not subagent_tool(helper("look")).read_only
    stale = subagent_tool(helper("look"), tools=[look])
    agent = Agent(client, tools=[tool(change, name="look"), stale])
    assert stale.read_only and "Not run" in agent.run("Begin").text


def test_a_tool_that_the_parent_lacks_is_announced(sim, client):
    events = Agent(client, tools=[subagent_tool(helper("grep"))]).stream("Begin")
    assert [e.text for e in events if e.kind == "notice"] == ["helper is running without grep."]


def test_its_calls_pass_the_parents_approvals(sim, client, tmp_path):
    workspace = Workspace(tmp_path)
    sim.script("Chore", call("write_file", path="a.txt", content="x"), "{result}")
    for mode, written in [("never", False), ("yolo", True)]:
        plugins = [Approvals(workspace, mode=mode, trusted=["helper"])]
        parent_of(client, helper("write_file"), file_tools(workspace), plugins=plugins).run("Begin")
        assert (tmp_path / "a.txt").exists() == written


@pytest.mark.parametrize("definition", [INVESTIGATOR, REVIEWER], ids=lambda d: d.name)
def test_the_built_in_ones_read_a_workspace(sim, client, tmp_path, definition):
    (tmp_path / "net.py").write_text("TIMEOUT = 30\n")
    tools = [*file_tools(workspace := Workspace(tmp_path)), *search_tools(workspace)]
    sim.script("Begin", call(definition.name, task="Chore"), "{result}")
    sim.script("Chore", call("grep", pattern="TIME"), "{result}")
    agent = parent_of(client, definition, tools)
    assert "TIMEOUT = 30" in agent.run("Begin").text and agent.tools.get(definition.name).read_only


@pytest.mark.parametrize(
    "bad",
    [
        {"name": "two words"},
        {"description": " "},
        {"prompt": None},
        {"tools": "grep"},
        {"tools": [look]},
        {"max_steps": 0},
        {"max_seconds": "60"},
    ],
)
def test_a_bad_definition_is_named(bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        dataclasses.replace(INVESTIGATOR, **bad)


def test_other_misuse_is_named(sim, client):
    with pytest.raises(ValueError, match="no tool 'lok'.*look"):
        subagent_tool(helper("lok"), tools=[look])
    with pytest.raises(RuntimeError, match="only when an Agent"):
        subagent_tool(helper())("Chore")
    sim.script("Begin", call("helper", task=" "), "{result}")
    assert "task is empty" in parent_of(client, helper()).run("Begin").text
