import copy
import json

import anthropic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from library_helpers import (
    EventLog,
    add,
    answer,
    assistant,
    blocks,
    goes_on,
    multiply,
    results,
    text,
    use,
    user,
)

from agentscratch import Agent, Client, ProviderError, Reply, repair, tool
from agentscratch.coder.context import context_tokens
from agentscratch.sim import call, lint

SUM = "What is (1 + 2) * 3?"
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
IDS = st.sampled_from(["a", "b", "c:0", ""])
TEXTS = st.sampled_from(["Hi", "", " ", "\ud800"])
SAID = st.lists(TEXTS.map(text) | IDS.map(use) | st.just(THOUGHT), max_size=4)
HEARD = st.lists(TEXTS.map(text) | st.builds(answer, IDS, TEXTS | st.integers()), max_size=4)
HISTORIES = st.lists(SAID.map(lambda said: assistant(*said)) | (HEARD | TEXTS).map(user))


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(HISTORIES)
def test_repair_makes_any_history_valid_and_loses_no_result(history):
    for number, result in enumerate(blocks(history, "tool_result")[::2]):
        result["content"] = f"<{number}>"
    before = copy.deepcopy(history)
    repaired = repair([*history, user("Go on.")])
    assert history == before
    assert [p for p in lint({"messages": repaired}) if p.severity == "error"] == []
    assert repair(repaired) == repaired
    for result in blocks(history, "tool_result")[::2]:
        assert json.dumps(repaired).count(result["content"]) == 1


def test_repair_pairs_reused_ids_with_their_own_turns():
    history = [user("Go"), assistant(use("x")), user([answer("x", "1")]), assistant(use("x"))]
    repaired = repair([*history, user("Well?"), user([answer("x", "2")])])
    calls, answers = blocks(repaired, "tool_use"), blocks(repaired, "tool_result")
    assert [a["content"] for a in answers] == ["1", "2"]
    assert [a["tool_use_id"] for a in answers] == [c["id"] for c in calls]
    assert lint({"messages": repaired}) == []


@pytest.mark.parametrize(
    ("history", "cause"),
    [
        ([user("Hi"), {"role": "system", "content": "Be kind."}], r"history\[1\].*system="),
        (["Hi"], r"history\[0\]"),
        ([user([{"text": "Hi"}])], "'type'"),
        ([user([use("a")])], "cannot come from the user"),
        (user("Hi"), "list of messages"),
    ],
)
def test_what_cannot_be_repaired_is_named(history, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        repair(history)


def test_a_given_history_is_copied_repaired_and_loses_its_thinking(sim, client):
    sdk = anthropic.Anthropic(base_url=sim.url, api_key="k")
    sim.script("go", call("add", a=1, b=2))
    message = sdk.messages.create(model=client.model, max_tokens=500, messages=[user("go")])
    history = [user([text("go") | {"cache_control": {"type": "ephemeral"}}]), message]
    agent = Agent(client, history=history, system="Another system prompt.")
    assert len(history) == 2 and message.content[0].type == "thinking"
    assert "outcome unknown" in results(agent)[0]["content"]
    assert "cache_control" not in json.dumps(agent.history)
    goes_on(agent, sim)


@pytest.fixture
def agent(client):
    agent = Agent(client, tools=[add, multiply], plugins=[EventLog()])
    agent.run(SUM)
    assert len(blocks(agent.history, "thinking")) == 3
    return agent


def test_an_ordinary_conversation_is_only_ever_extended(sim, agent):
    before = copy.deepcopy(agent.history)
    assert "18" in agent.run("Now double it.").text
    assert agent.history[: len(before)] == before
    assert "rewritten" not in agent.plugins[0].kinds
    assert "cache_control" not in json.dumps(agent.history)


@pytest.mark.parametrize("how", ["copy", "in place", "in place, unannounced"])
def test_a_rewrite_drops_just_the_thinking_after_the_change(sim, agent, how):
    history = copy.deepcopy(agent.history) if how == "copy" else agent.history
    history[2]["content"][0]["content"] = "[pruned]"
    if "unannounced" not in how:
        agent.rewrite(history)
    assert agent.run("Hello").stop == "done"
    assert len(blocks(agent.history[:6], "thinking")) == 1
    assert agent.plugins[0].kinds.count("rewritten") == 1


def test_junk_appended_by_hand_is_repaired(sim, agent):
    agent.history.append(user(""))
    assert agent.run("Hello").stop == "done"
    assert sim.rejected == []


@pytest.mark.parametrize("change", ["system", "tools", "client"])
def test_reconfigure_drops_all_thinking(sim, agent, change):
    other = Client("claude-opus-5-5", base_url=sim.url, api_key="k")
    agent.reconfigure(**{change: {"system": "New.", "tools": [add], "client": other}[change]})
    assert blocks(agent.history, "thinking") == []
    assert agent.plugins[0].kinds[-1] == "reconfigured"
    goes_on(agent, sim)
    sent = sim.requests[-1]
    changed = ["system" in sent, len(sent["tools"]) == 1, sent["model"] == other.model]
    assert changed == [change == name for name in ("system", "tools", "client")]


def test_a_change_that_fails_changes_nothing(agent):
    before = copy.deepcopy(agent.history)
    with pytest.raises(ValueError, match="Two tools"):
        agent.reconfigure(system="New.", tools=[add, add])
    with pytest.raises(ValueError, match="history"):
        agent.rewrite([1])
    with pytest.raises(AttributeError):
        agent.system = "New."
    assert (agent.history, agent.system) == (before, None)


@pytest.mark.parametrize("kind", ["text_delta", "model_replied", "tool_started", "tool_finished"])
def test_a_change_in_the_middle_of_a_step(sim, client, kind):
    agent = Agent(client, tools=[add, multiply])
    for number, event in enumerate(agent.stream(SUM)):
        if event.kind == kind:
            agent.reconfigure(system=f"Version {number}.")
    assert "9" in event.result.text
    goes_on(agent, sim)


def test_a_model_that_reuses_ids_and_talks_after_its_calls():
    def model(messages, system, tools):
        asking = use("add:0") | {"input": {"a": len(messages), "b": 0}}
        return Reply([asking, asking, text("Asked.")] if len(messages) < 5 else [text("Done.")])

    agent = Agent(model, tools=[add])
    result = agent.run("Go")
    assert (result.stop, result.cost) == ("done", None)
    assert [r["content"][0] for r in results(agent)] == ["1", "1", "3", "3"]
    assert lint({"messages": agent.history}) == []


@pytest.mark.parametrize("prompt", ["", "  ", [], 42, [answer("a")], None])
def test_a_bad_prompt_is_refused_before_anything_is_sent(sim, agent, prompt):
    before, sent = copy.deepcopy(agent.history), len(sim.requests)
    with pytest.raises((TypeError, ValueError)):
        agent.run(prompt)
    assert (agent.history, len(sim.requests)) == (before, sent)


def test_surrogates_in_prompt_system_and_description_are_mended(sim, client):
    agent = Agent(client, system="caf\udce9", tools=[tool(add, description="caf\udce9")])
    assert agent.run("Hello \udce9").stop == "done"


def test_the_reported_size_outlives_a_prompt_that_is_taken_back(sim, client):
    agent = Agent(client)
    agent.run("Hello. " * 500)
    before = context_tokens(agent)
    sim.fail("overloaded", times=5)
    with pytest.raises(ProviderError):
        agent.run("Hello again.")
    assert context_tokens(agent) == before
    agent.rewrite([user("Hello."), *agent.history[1:]])
    assert context_tokens(agent) < before / 2
