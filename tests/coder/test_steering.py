"""What the user says while a run is in progress."""

import pytest
from terminal_helpers import project  # noqa: F401

from agentscratch import Agent, Client, Plugin, current_run
from agentscratch.coder import CodingAgent
from agentscratch.coder.sessions import read_log
from agentscratch.coder.steering import Steering
from agentscratch.sim import call, say

# ruff: noqa: F811
RULE = {"role": "user", "content": "Never push."}


@pytest.fixture
def client(simulator):
    with Client(base_url=simulator.url, api_key="any") as client:
        yield client
    assert simulator.rejected == []


def test_it_follows_the_results_and_is_saved_and_outlasts_compaction(project, simulator):
    def work() -> str:
        agent.steer("Never push.")
        return "worked"

    simulator.thinking = True
    simulator.script("Start", [call("work"), call("read_file", path="a.py")])
    simulator.script("Never push", "I will not.")
    with CodingAgent(project, tools=[work], approval="yolo") as agent:
        assert agent.run("Start").text == "I will not."
        assert agent.history[3] == RULE and agent.history[1]["content"][0]["type"] == "thinking"
        log = read_log(agent.session.path)
        assert log.steps[-1].prompts == (RULE,) and not log.rewrites
        for _ in range(5):
            agent.run("Count to 500")
        assert agent.compact().changed and agent.history.count(RULE) == 1
    assert simulator.rejected == []


def test_a_sub_agent_does_not_take_it(client, simulator):
    def delegate() -> str:
        steering.add("Never push.")
        helper = Agent(client, plugins=current_run().agent.plugins)
        helper.run("Hello")
        return str(RULE in helper.history)

    simulator.script("Start", call("delegate"))
    agent = Agent(client, tools=[delegate], plugins=[steering := Steering()])
    agent.run("Start")
    assert agent.history[2]["content"][0]["content"] == "False" and agent.history[3] == RULE


def test_what_comes_too_late_waits(client, simulator):
    class Late(Plugin):
        def on_event(self, run, event):
            if event.kind == "model_replied":
                steering.add("Never push.")

    simulator.script("Start", say("Wait.", stop_reason="pause_turn"), "Done.")
    agent = Agent(client, plugins=[steering := Steering(), Late()])
    assert agent.run("Start").text == "Done." and steering.waiting == ["Never push."] * 2
    agent.run("Hello")
    assert agent.history[-3:-1] == [RULE] * 2
    assert steering.take() == ["Never push."] and steering.waiting == []


def test_ctrl_c_as_it_goes_in_does_not_send_it_twice(client):
    class Interrupt(Plugin):
        def on_event(self, run, event):
            if event.kind == "rewritten":
                raise KeyboardInterrupt

    agent = Agent(client, plugins=[steering := Steering(), Interrupt()])
    steering.add("Never push.")
    with pytest.raises(KeyboardInterrupt):
        agent.run("Hello")
    assert agent.history[-1] == RULE and steering.waiting == []


def test_an_empty_message_is_refused_at_once():
    with pytest.raises(ValueError, match="empty"):
        Steering().add(" ")
