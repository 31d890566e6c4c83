"""Runs that a tool finishes, that the model refuses, and that pause among server tools."""

import pytest
from library_helpers import add, assistant, blocks, goes_on, results, text, user

from agentscratch import Agent, Limits, Plugin, Reply, Usage, current_run, repair
from agentscratch.coder.context import context_tokens
from agentscratch.service import PauseBefore, pending
from agentscratch.sim import call, say


def submit(answer: str) -> str:
    "Hand in the answer."
    current_run().finish(answer)
    return "Handed in."


def test_a_tool_finishes_the_run_once_the_step_is_complete(client, sim):
    calls = [call("submit", answer="42"), call("add", a=1, b=2), call("submit", answer="43")]
    sim.script("Go", ["Handing in.", *calls])
    agent = Agent(client, tools=[submit, add], limits=Limits(max_steps=1))
    result = agent.run("Go")
    assert (result.stop, result.text, len(sim.requests)) == ("done", "42", 1)
    assert [each["content"] for each in results(agent)] == ["Handed in.", "3", "Handed in."]
    goes_on(agent, sim)


@pytest.mark.parametrize("kind", ["run_started", "text_delta", "model_replied"])
def test_a_plugin_may_answer_in_place_of_the_model(kind, client, sim):
    class Guard(Plugin):
        def on_event(self, run, event):
            if event.kind == kind:
                run.finish("Ask a person.")

    agent = Agent(client, plugins=[Guard()])
    result = agent.run("Hello")
    assert (result.stop, result.text) == ("done", "Ask a person.")
    assert len(sim.requests) == (kind != "run_started")
    agent.plugins = []
    goes_on(agent, sim)


@pytest.mark.parametrize("order", [1, -1])
def test_a_run_is_not_done_while_a_call_waits_for_approval(order, client, sim):
    sim.script("Go", [call("submit", answer="42"), call("add", a=1, b=2)][::order])
    agent = Agent(client, tools=[submit, add], plugins=[PauseBefore("add")])
    result = agent.run("Go")
    assert (result.stop, result.text, len(pending(agent.history))) == ("paused", "", 1)


def test_finish_takes_only_text_and_does_not_undo_another_ending(client):
    class Late(Plugin):
        def before_run(self, run):
            with pytest.raises(TypeError, match="must be a string, not dict"):
                run.finish({"answer": 42})
            run.cancel()
            run.finish("42")

    result = Agent(client, plugins=[Late()]).run("Hello")
    assert (result.stop, result.text) == ("cancelled", "")


@pytest.mark.parametrize(
    ("details", "start"),
    [
        ({"category": "cyber", "explanation": "It could harm"}, " (cyber). It could harm. The"),
        ({"category": None, "explanation": None}, ". The same"),
        (None, ". The same"),
    ],
)
def test_a_refusal_gives_its_reason_and_a_way_on_but_no_half_answer(details, start):
    replies = [
        Reply([text("One,")], "pause_turn"),
        Reply([text("two")], "refusal", stop_details=details),
    ]
    result = Agent(lambda messages, system, tools: replies.pop(0)).run("Go")
    assert (result.stop, result.text) == ("refusal", "")
    assert result.detail.startswith(f"The model declined to go on{start}")
    assert result.detail.endswith("switch to another model.")


SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}


@pytest.fixture
def paused(client, sim):
    sim.script("Search", say("Looking.", SEARCH, stop_reason="pause_turn"), [FOUND, "Found."])
    agent = Agent(client, limits=Limits(max_steps=1))
    assert agent.run("Search").stop == "max_steps"
    return agent


def test_a_paused_turn_is_sent_back_unchanged_even_by_a_later_run(paused, sim):
    turn = paused.history[-1]
    assert paused.run().text == "Found."
    assert sim.requests[-1]["messages"][-1] == turn
    assert blocks(paused.history, "web_search_tool_result") == [FOUND]
    goes_on(paused, sim)


def test_a_new_prompt_drops_the_server_call_of_a_paused_turn(paused, sim):
    goes_on(paused, sim)
    assert blocks(paused.history, "server_tool_use") == []


def test_a_server_result_goes_when_its_call_is_cut_from_the_history():
    whole = [user("Go"), assistant(SEARCH), assistant(FOUND, text("Found.")), user("Thanks")]
    assert repair(whole) == whole
    assert repair([whole[0], *whole[2:]]) == [whole[0], assistant(text("Found.")), whole[3]]


def test_the_summed_usage_of_server_tools_is_not_taken_for_the_size_of_the_context():
    reply = Reply([SEARCH, FOUND, text("Found.")], usage=Usage(input_tokens=500_000))
    agent = Agent(lambda messages, system, tools: reply)
    assert agent.run("Go").usage.input_tokens == 500_000
    assert context_tokens(agent) < 1000
