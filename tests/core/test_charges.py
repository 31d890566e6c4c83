"""Every model call is charged, to the right run and at the right price."""

import asyncio
from contextvars import ContextVar

import pytest
from library_helpers import add, text, use

from agentscratch import (
    Agent,
    Client,
    Limits,
    Plugin,
    Prices,
    ProviderError,
    Reply,
    Usage,
    current_run,
    tool,
)
from agentscratch.sim import call, say

MILLION = Usage(input_tokens=1_000_000)


class Scripted:
    """Each call uses a million tokens, and then gives the next reply or raises it."""

    def __init__(self, price, *replies):
        self.price, self.replies = price, list(replies)

    def __call__(self, messages, system, tools):
        raise NotImplementedError

    def reply_pieces(self, messages, system, tools):
        yield MILLION
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        yield reply

    def cost(self, usage):
        return self.price and self.price * usage.total_input_tokens / 1e6


def said(*content, cost=None):
    return Reply(list(content) or [text("Yes.")], usage=MILLION, cost=cost)


@pytest.mark.parametrize("price", [10, None])
def test_a_reported_cost_is_what_the_run_is_charged(price):
    model = Scripted(price, said(use("a"), cost=0.25), said(cost=0.0))
    assert Agent(model, tools=[add]).run("Go").cost == 0.25


@pytest.mark.parametrize(("price", "total"), [(10, 10.25), (None, None)])
@pytest.mark.parametrize("costs", [(0.25, None), (None, 0.25)])
def test_a_call_with_no_reported_cost_needs_a_price(price, total, costs):
    model = Scripted(price, said(use("a"), cost=costs[0]), said(cost=costs[1]))
    assert Agent(model, tools=[add]).run("Go").cost == total


def test_a_failed_attempt_is_priced_at_the_model_that_ran():
    class Fallback(Plugin):
        def on_model_error(self, run, error):
            run.agent.reconfigure(client=Scripted(1, said()))
            return True

    agent = Agent(Scripted(10, ProviderError("Overloaded", status=529)), plugins=[Fallback()])
    assert agent.run("Go").cost == 11


def consulting(method, seen):
    """A plugin that runs an agent, for $100, the first time that `method` is called."""

    def consult(self, run, *arguments):
        if not seen:
            seen.append(Agent(Scripted(100, said())).run("Is this safe?"))
        return getattr(Plugin, method)(self, run, *arguments) or method == "on_model_error"

    return type("Consults", (Plugin,), {method: consult})()


@pytest.mark.parametrize("start", [Agent.run, lambda *given: asyncio.run(Agent.arun(*given))])
@pytest.mark.parametrize(
    "method", ["before_run", "before_model", "around_tool", "on_model_error", "on_event"]
)
def test_an_agent_that_a_plugin_runs_is_counted(method, start):
    model = Scripted(
        1, said(use("a")), *[ProviderError("No")] * (method == "on_model_error"), said()
    )
    calls = len(model.replies)
    result = start(Agent(model, tools=[add], plugins=[consulting(method, [])]), "Go")
    assert (result.cost, result.usage.input_tokens) == (100 + calls, (1 + calls) * 1_000_000)


def test_a_plugins_agent_spends_the_runs_budget():
    agent = Agent(Scripted(1), plugins=[consulting("before_run", [])], limits=Limits(max_cost=50))
    assert agent.run("Go").stop == "cost_budget"


def test_an_agent_in_after_run_is_not_cancelled_with_the_run_that_has_ended():
    seen = []
    assert Agent(Scripted(1, said()), plugins=[consulting("after_run", seen)]).run("Go").cost == 1
    assert seen[0].stop == "done"


def test_an_agent_that_the_reader_of_a_stream_runs_is_its_own():
    agent = Agent(Scripted(1, said()), plugins=[Plugin()])
    for _ in agent.stream("Go"):
        assert Agent(Scripted(100, said())).run("Go").stop == "done"
    assert agent.last_result.cost == 1


def test_a_plugin_keeps_its_context_variables_from_one_method_to_the_next():
    who, seen = ContextVar("who", default=None), []

    class Sets(Plugin):
        def before_run(self, run):
            self.token = who.set("Ada")

        def before_model(self, run):
            seen.append((who.get(), current_run()))

        def after_run(self, run, result):
            who.reset(self.token)

    Agent(Scripted(1, said()), plugins=[Sets()]).run("Go")
    assert seen == [("Ada", None)] and who.get() is None


@pytest.fixture
def priced(sim):
    """A thousand tokens of output cost a cent."""
    with Client(base_url=sim.url, api_key="test", prices=Prices(input=0, output=10)) as client:
        yield client


@pytest.mark.parametrize(
    ("limit", "room"), [(None, 64_000), (5, 64_000), (0.3, 30_000), (0.01, 16_000)]
)
def test_a_reply_gets_the_room_that_the_cost_limit_can_pay_for(limit, room, priced, sim):
    Agent(priced, limits=Limits(max_cost=limit)).run("Hello")
    assert sim.requests[0]["max_tokens"] == pytest.approx(room, abs=1)


def test_a_reply_that_the_cost_limit_cut_off_says_so(priced, sim):
    sim.script("Think", say("Well", stop_reason="max_tokens"))
    assert Agent(priced, limits=Limits(max_cost=0.2)).run("Think").stop == "cost_budget"
    assert Agent(priced, limits=Limits(max_cost=5)).run("Think").stop == "max_tokens"


def test_calls_that_are_open_together_are_not_given_the_same_room_twice(priced, sim):
    @tool
    def delegate() -> str:
        "Start a second agent while the first one's reply is arriving."
        first = Agent(priced).stream("Count to 50")
        next(event for event in first if event.kind == "text_delta")
        return Agent(priced).run("Hello").text + list(first)[-1].result.text

    sim.script("Go", call("delegate"), "Done.")
    Agent(priced, tools=[delegate], limits=Limits(max_cost=0.5)).run("Go")
    _, first, second, last = (request["max_tokens"] for request in sim.requests)
    assert first > 45_000 and second == 16_000 and last > 45_000


def test_thinking_streams_as_text_does(client):
    events = list(Agent(client).stream("Hello"))
    thought = "".join(event.text for event in events if event.kind == "thinking_delta")
    assert thought and thought == events[-2].reply.content[0]["thinking"]
    assert thought not in events[-1].result.text
