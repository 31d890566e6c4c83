"""What the model is told of its mode, and what all that it is told costs."""

import subprocess

import pytest
from config_helpers import Places, write

from agentscratch import Client, ProviderError
from agentscratch.coder import CodingAgent, situation
from agentscratch.coder.approvals import ALL_MODES
from agentscratch.coder.sessions import list_sessions
from agentscratch.sim import call


@pytest.fixture
def start(tmp_path, monkeypatch, simulator):
    root, simulator.thinking = Places(tmp_path, monkeypatch).root, True
    subprocess.run(["git", "init", "-q", "-b", "trunk", root], check=True)
    write(root / "cart.py", "total = 1\n")
    with Client(base_url=simulator.url, api_key="k", max_retries=0) as client:
        yield lambda **settings: CodingAgent(root, client=client, **settings)


def said(agent):
    "The user's messages, with each note cut down to its mode."
    texts = [m["content"] for m in agent.history if isinstance(m["content"], str)]
    return [text.removeprefix(situation.CHANGED).partition(".")[0] for text in texts]


def test_the_default_prompt_and_tools_stay_within_3000_tokens(start):
    with start() as agent:
        tokens = agent.run("Hello").usage.total_input_tokens
    print(f"The first request has {tokens:,} tokens.")
    assert tokens <= 3000


def test_the_prompt_names_the_mode_the_sandbox_and_the_tree(start, monkeypatch):
    assert set(situation.MEANINGS) == set(ALL_MODES)
    with start(approval="auto") as agent:
        assert "- Git branch: No commits yet on trunk. Uncommitted: ?? cart.py." in agent.system
        for why, words in ((None, "in a sandbox with no network"), ("No", "No sandbox works")):
            monkeypatch.setattr(situation, "why_no_sandbox", lambda workspace, why=why: why)
            agent.clear()
            assert "- Approval mode: auto. " in agent.system and words in agent.system


def test_a_change_is_told_once_and_costs_no_cache(start, simulator):
    with start() as agent:
        agent.approvals.mode = "plan"
        agent.run("One")
        assert "mode: plan. You can only read." in agent.system
        agent.approvals.mode = "yolo"
        assert agent.run("Two").usage.cache_read_input_tokens > 2000
        agent.run("Three")
        agent.approvals.mode = "plan"
        simulator.fail("spend_cap")
        with pytest.raises(ProviderError):
            agent.run("Lost")
        agent.run("Four")
        assert said(agent) == ["One", "yolo", "Two", "Three", "plan", "Four"]


def test_a_change_in_mid_run_reaches_the_next_step_and_no_sub_agent(start, simulator):
    def switch():
        agent.approvals.mode = "never"

    simulator.script("One", [call("switch"), call("code_reviewer", task="Look")], "Done.")
    with start(approval="yolo", tools=[switch]) as agent:
        agent.run("One")
    child, parent = simulator.requests[-2:]
    assert "now never" in str(parent["messages"][-1]) and "now never" not in str(child)


@pytest.mark.parametrize(
    ("modes", "expected"),
    [
        (["plan", "plan", "plan"], ["One", "Two", "Three"]),
        (["plan", "plan", "never"], ["One", "Two", "never", "Three"]),
        (["never", "plan", "never"], ["One", "plan", "Two", "never", "Three"]),
        (["never", "plan", "plan"], ["One", "plan", "Two", "Three"]),
    ],
)
def test_a_resumed_conversation_hears_of_its_new_mode(start, modes, expected):
    with start(approval=modes[0]) as agent:
        agent.run("One")
        agent.approvals.mode = modes[1]
        agent.run("Two")
    with start(approval=modes[2]) as agent:
        agent.resume()
        agent.run("Three")
        assert said(agent) == expected
    assert [each.title for each in list_sessions()] == ["One"]


def test_carrying_on_in_another_mode_keeps_the_note_for_a_prompt(start, simulator):
    simulator.script("One", call("list_dir"), "Done.")
    with start(approval="never", limits={"max_steps": 1}) as agent:
        agent.run("One")
    with start() as agent:
        agent.resume()
        assert agent.run().text == "Done."
        agent.run("Two")
        assert said(agent) == ["One", "on-request", "Two"]


def test_a_note_that_is_undone_is_given_again(start):
    with start() as agent:
        agent.run("One")
        agent.approvals.mode = "plan"
        agent.run("Two")
        agent.checkpoints.undo(confirm=lambda *plan: True)
        agent.run("Again")
        assert said(agent) == ["One", "plan", "Again"]
