import itertools

import pytest
from library_helpers import EventLog, add, goes_on, multiply, results, text, user

from agentscratch import Agent, Client, Limits, Prices, ProviderError, Reply, Usage, tool
from agentscratch.sim import call, say

SUM = "What is (1 + 2) * 3?"


def list_reviews(page: int) -> dict:
    return {"reviews": ["A fine lamp."] * 100, "next_page": page + 1}


def test_a_run_reports_its_own_steps_usage_and_cost(client):
    agent = Agent(client, tools=[add, multiply], plugins=[seen := EventLog()])
    agent.run("Hello")
    result = agent.run(SUM)
    usages = [event.reply.usage for event in seen.events if event.kind == "model_replied"][1:]
    assert (result.stop, result.steps, result.text) == ("done", 3, "The answer is 9.")
    assert result.usage == sum(usages, Usage())
    assert result.cost == pytest.approx(sum(map(client.cost, usages))) and result.cost > 0


def test_max_steps_and_carrying_on(sim, client):
    agent = Agent(client, tools=[add, multiply], limits=Limits(max_steps=2))
    result = agent.run(SUM)
    assert (result.stop, result.steps, len(sim.requests)) == ("max_steps", 2, 2)
    assert agent.run().text == "The answer is 9."


@pytest.mark.parametrize("budget", [1, 300, 1000, 2500, 6000, 20_000])
def test_a_token_budget_stops_before_the_call_that_would_pass_it(sim, client, budget):
    agent = Agent(client, tools=[list_reviews], limits=Limits(max_input_tokens=budget))
    result = agent.run("All the reviews")
    assert result.stop == "token_budget" and result.usage.total_input_tokens <= budget
    agent.limits = Limits(max_steps=1)
    next_call = agent.run("All the reviews" if not result.steps else None).usage.total_input_tokens
    assert result.usage.total_input_tokens + next_call * 1.5 > budget  # nor much too soon


def test_cached_tokens_count_against_the_budget():
    def model(messages, system, tools):
        asking = {"type": "tool_use", "id": "a", "name": "add", "input": {"a": 1, "b": 2}}
        return Reply([asking], "tool_use", Usage(input_tokens=3, cache_read_input_tokens=190_000))

    result = Agent(model, tools=[add], limits=Limits(max_input_tokens=300_000)).run("Go")
    assert (result.stop, result.steps) == ("token_budget", 1)
    assert result.usage.total_input_tokens == 190_003


def test_a_cost_budget(sim):
    client = Client("mine", base_url=sim.url, api_key="k", prices=Prices(input=10, output=0))
    result = Agent(client, tools=[list_reviews], limits=Limits(max_cost=0.05)).run("All reviews")
    assert result.stop == "cost_budget" and 0.02 < result.cost <= 0.05


def test_a_cost_budget_needs_a_price(sim):
    client = Client("mine", base_url=sim.url, api_key="k")
    agent = Agent(client, limits=Limits(max_cost=1))
    with pytest.raises(ValueError, match="prices=Prices"):
        agent.run("Hello")
    assert (sim.requests, agent.history) == ([], [])
    assert Agent(client).run("Hello").cost is None


@pytest.mark.parametrize(
    "limit",
    [{"max_steps": -1}, {"max_steps": "5"}, {"max_cost": float("nan")}, {"result_chars": 0}],
)
def test_a_senseless_limit_is_named(limit):
    with pytest.raises((TypeError, ValueError), match=next(iter(limit))):
        Limits(**limit)


@pytest.fixture
def play(sim, client):
    """Ask for `work` once for each letter, and return the result, what ran and the agent."""

    def play(letters, output=lambda letter: "same", limits=None, **options):
        ran = []

        def work(letter: str):
            ran.append(letter)
            return output(letter)

        sim.script("go", *[call("work", letter=letter) for letter in letters], "Finished.")
        agent = Agent(client, tools=[tool(work, **options)], limits=limits or Limits())
        return agent.run("go"), "".join(ran), agent

    return play


def test_the_third_identical_call_is_not_run(sim, play):
    result, ran, agent = play("aaaaa")
    assert (result.stop, result.steps, ran) == ("repeated_call", 3, "aa")
    assert ["will be refused" in r["content"] for r in results(agent)] == [False, True, False]
    goes_on(agent, sim)


@pytest.mark.parametrize(("cycle", "expected"), [("ab", "ababa"), ("abc", "abcabcab")])
def test_a_cycle_is_warned_and_then_stopped(play, cycle, expected):
    result, ran, agent = play(cycle * 5)
    assert (result.stop, ran) == ("repeated_call", expected)
    assert "will be refused" in results(agent)[-1 - len(cycle)]["content"]


def test_a_call_that_keeps_failing_is_a_repeat_too(play):
    assert play("aaaaa", lambda letter: 1 / 0)[0].stop == "repeated_call"


def test_no_alarm_for_honest_work(play):
    ticks = itertools.count()
    for result, _, agent in [
        play("atbtctdt"),
        play("abcdefghij"),
        play("pppppp", lambda letter: next(ticks)),
        play("pspspsps", lambda letter: next(ticks) if letter == "p" else "slept"),
        play("pppppp", repeatable=True),
        play("pppppp", limits=Limits(max_repeats=None)),
    ]:
        assert result.stop == "done"
        assert not any("refused" in r["content"] for r in results(agent))


def test_a_model_that_heeds_the_warning_goes_on(play):
    result, ran, _ = play("aaba")
    assert (result.stop, ran) == ("done", "aaba")


def test_repeats_within_one_reply_do_not_stop_a_model_that_has_seen_no_warning(sim, client):
    sim.script("go", [call("add", a=1, b=1)] * 3, "Finished.")
    agent = Agent(client, tools=[add])
    assert agent.run("go").stop == "done"
    assert [r.get("is_error", False) for r in results(agent)] == [False, False, True]


@pytest.mark.parametrize(("times", "stop", "ran"), [(2, "done", 1), (9, "max_tokens", 0)])
def test_a_cut_call_is_never_run_and_the_model_is_told_twice(sim, client, times, stop, ran):
    calls = []

    def wipe(folder: str = "/", days: int = 0):
        calls.append((folder, days))

    @sim.policy
    def insist(view):
        if view.prompt == "go":
            return "Finished." if calls else call("wipe", folder="logs", days=30)

    sim.fail("max_tokens", times=times)
    agent = Agent(client, tools=[wipe])
    assert agent.run("go").stop == stop
    assert calls == [("logs", 30)] * ran
    assert "incomplete (max_tokens)" in results(agent)[0]["content"]
    assert len(sim.requests) == 3 + ran
    goes_on(agent, sim)


@pytest.mark.parametrize(
    ("reply", "stop"),
    [
        ([], "no_answer"),
        ([text("")], "no_answer"),
        (say("Half an ans", stop_reason="max_tokens"), "max_tokens"),
        (say("I was", call("boom"), stop_reason="refusal"), "refusal"),
        (say("So", call("boom"), stop_reason="model_context_window_exceeded"), "context_full"),
        (say("So", stop_reason="something_new"), "no_answer"),
        (say(call("boom"), stop_reason="something_new"), "no_answer"),
        (say(call("boom"), stop_reason="schema_enforcement_failed"), "done"),
        (say("One moment.", stop_reason="stop_sequence"), "done"),
    ],
)
def test_odd_replies_run_nothing_and_leave_a_sound_history(sim, client, reply, stop):
    ran = []
    sim.script("go", reply, "Finished.")
    agent = Agent(client, tools=[tool(lambda: ran.append(1), name="boom")])
    result = agent.run("go")
    assert (result.stop, ran) == (stop, []) and result.detail
    goes_on(agent, sim)


def test_an_empty_text_block_beside_a_call(sim, client):
    sim.fail("empty_text", times=3)
    agent = Agent(client, tools=[add, multiply])
    assert agent.run(SUM).text == "The answer is 9."
    goes_on(agent, sim)


@pytest.mark.parametrize("steps", [1, 5])
def test_a_paused_turn_is_resumed_or_left_sound(sim, client, steps):
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
    sim.script("go", say("Searching.", search, stop_reason="pause_turn"), [found, "Found."])
    agent = Agent(client, limits=Limits(max_steps=steps))
    assert agent.run("go").stop == ("done" if steps > 1 else "max_steps")
    assert agent.run("Hello").stop == "done"
    assert sim.rejected == []


def test_a_prompt_that_does_not_fit_is_taken_back(sim, client):
    sim.window = 300
    agent = Agent(client)
    agent.run("Hello")
    assert agent.run("word " * 1000).stop == "context_full"
    assert len(agent.history) == 2
    assert agent.run("Hello").stop == "done"


def test_a_refused_prompt_is_taken_back(sim, client):
    sim.fail("refusal")
    agent = Agent(client)
    assert (agent.run("Hello").stop, agent.history) == ("refusal", [])


def test_an_outage_raises_and_keeps_the_work_and_the_usage(sim, client):
    sim.fail("overloaded", times=5, after=1)
    agent = Agent(client, tools=[add, multiply])
    with pytest.raises(ProviderError, match="529"):
        agent.run(SUM)
    assert agent.last_result.stop == "error" and agent.last_result.usage.output_tokens > 0
    assert agent.run().text == "The answer is 9."


def test_a_prompt_sent_again_after_an_outage_is_there_once(sim, client):
    sim.fail("overloaded", times=5)
    agent = Agent(client)
    with pytest.raises(ProviderError):
        agent.run("Hello")
    agent.run("Hello")
    assert agent.history[:-1] == [user("Hello")]


@pytest.mark.parametrize("fault", ["cut_stream", "stream_error"])
def test_readers_learn_that_partial_text_is_void_and_it_is_still_billed(sim, client, fault):
    clean = Agent(client).run("Hello")
    sim.fail(fault)
    shown, voided = "", ""
    for event in Agent(client).stream("Hello"):
        if event.kind == "text_delta":
            shown += event.text
        elif event.kind == "retry":
            shown, voided = "", shown
    assert voided and shown == event.result.text == clean.text
    assert event.result.usage.input_tokens == 2 * clean.usage.input_tokens
