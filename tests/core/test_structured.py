"""A validated object out of an agent, within one budget."""

import asyncio
import json
import pickle
import subprocess
import sys
import threading
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

import pytest
from library_helpers import EventLog, add, blocks, goes_on, text
from pydantic import BaseModel, Field, field_validator

from agentscratch import (
    Agent,
    Client,
    Limits,
    Plugin,
    ProviderError,
    Reply,
    Usage,
    current_run,
    structured,
)
from agentscratch.providers import OpenAIClient
from agentscratch.service import PauseBefore, decide, pending
from agentscratch.sim import call
from agentscratch.structured import ExtractionError, aextract, extract

RETRY = "That answer was not valid"


class Total(BaseModel):
    value: int = Field(gt=0, description="The sum, in pieces.")


@dataclass(frozen=True)
class Day:
    on: date


class Tree(BaseModel):
    children: list["Tree"]


@pytest.fixture(params=["extract", "aextract"])
def get(request):
    if request.param == "extract":
        return extract
    return lambda *args, **options: asyncio.run(aextract(*args, **options))


def stubborn(sim):
    for prompt in ("Sum", RETRY):
        sim.script(prompt, call("add", a=1, b=2), "Three!")


@pytest.mark.parametrize(
    ("shape", "reply", "value"),
    [
        (Total, '{"value": 3}', Total(value=3)),
        (Day, ' {"on": "2030-01-02"}\n', Day(date(2030, 1, 2))),
        (list[Total], 'See [1]:\r\n```JSON\r\n[{"value": 3}]\r\n```\r\nDone.', [Total(value=3)]),
        (list[int], "```\n[]\n```", []),
        (Total | Day, '{"on": "2030-01-02"}', Day(date(2030, 1, 2))),
        (Total | None, "null", None),
        (Literal["yes", "no"], '"no"', "no"),
        (bool, "false", False),
        (Tree, '{"children": [{"children": []}]}', Tree(children=[Tree(children=[])])),
        (str, json.dumps("```\n1\n```"), "```\n1\n```"),
        (str, "```json\n" + json.dumps("a\n```\nb") + "\n```", "a\n```\nb"),
    ],
)
def test_shapes(sim, client, shape, reply, value):
    sim.script("Sum", reply)
    assert repr(extract(Agent(client), "Sum.", shape)) == repr(value)
    assert len(sim.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        '[{"value": 3}, {"val',
        'For example {"value": 1}, but I cannot say.',
        '```\n{"value": 1}\n```\nor\n```\n{"value": 2}\n```',
        '{"value": "\\ud800"}',
        "[" * 5000,
    ],
    ids=lambda reply: reply[:20],
)
def test_a_fragment_is_never_taken_for_the_answer(sim, client, reply):
    sim.script("Sum", reply)
    with pytest.raises(ExtractionError, match="the whole answer"):
        extract(Agent(client), "Sum.", Total, max_retries=0)


def test_tools_then_a_correction_and_the_conversation_is_undisturbed(sim, client, get):
    sim.script("Sum", call("add", a=1, b=2), '{"value": -3}')
    sim.script("- value: Input should be greater than 0", '{"value": 3}')
    recorder = EventLog()
    agent = Agent(client, tools=[add], system="Be brief.", plugins=[recorder])
    agent.run("Hello")
    assert get(agent, "Sum 1 and 2.", Total) == Total(value=3)

    _, first, second = recorder.ended
    total = agent.last_result
    assert (total.stop, total.steps, total.usage) == ("done", 3, first.usage + second.usage)
    assert total.cost == first.cost + second.cost > 0
    assert "The sum, in pieces." in agent.history[2]["content"]
    assert len(blocks(agent.history, "thinking")) == 4
    assert not {"rewritten", "reconfigured"} & set(recorder.kinds)
    for request in sim.requests:
        assert "tool_choice" not in request and request["messages"][-1]["role"] == "user"
        assert request["tools"] == sim.requests[0]["tools"]
    goes_on(agent, sim)


@pytest.mark.parametrize("max_retries", [0, 2])
def test_retries_are_bounded(sim, client, get, max_retries):
    stubborn(sim)
    agent = Agent(client, tools=[add])
    with pytest.raises(ExtractionError, match="(?s)^no_answer: No retries.*Invalid JSON") as caught:
        get(agent, "Sum.", Total, max_retries=max_retries)
    result = pickle.loads(pickle.dumps(caught.value)).result
    assert result == agent.last_result and result.text == "Three!"
    assert result.steps == len(sim.requests) == 2 * (1 + max_retries)
    goes_on(agent, sim)


@pytest.mark.parametrize("max_steps", [1, 2, 3, 4])
def test_the_attempts_share_the_steps(sim, client, get, max_steps):
    stubborn(sim)
    limits = Limits(max_steps=max_steps)
    agent = Agent(client, tools=[add], limits=limits)
    with pytest.raises(ExtractionError, match="^max_steps") as caught:
        get(agent, "Sum.", Total, max_retries=50)
    assert caught.value.result.steps == len(sim.requests) == max_steps
    assert ("This was a retry" in str(caught.value)) == (max_steps > 1)
    assert agent.limits is limits
    goes_on(agent, sim)


@pytest.mark.parametrize(
    ("limits", "stop"),
    [(Limits(max_input_tokens=2000), "token_budget"), (Limits(max_cost=0.005), "cost_budget")],
)
def test_the_attempts_share_the_budgets(sim, client, limits, stop):
    stubborn(sim)
    with pytest.raises(ExtractionError) as caught:
        extract(Agent(client, tools=[add], limits=limits), "Sum.", Total, max_retries=50)
    result = caught.value.result
    assert result.stop == stop and result.steps > 2
    assert result.usage.total_input_tokens <= (limits.max_input_tokens or 10**9)
    assert result.cost <= (limits.max_cost or 1)


def test_the_attempts_share_the_time(monkeypatch):
    minutes = []
    monkeypatch.setattr(structured, "time", SimpleNamespace(monotonic=lambda: 60 * len(minutes)))

    def slow(messages, **rest):
        minutes.append(1)
        return Reply([text("Three!")], usage=Usage(5, 1))

    with pytest.raises(ExtractionError, match="^deadline") as caught:
        extract(Agent(slow, limits=Limits(max_seconds=100)), "Sum.", Total, max_retries=50)
    assert (caught.value.result.usage, caught.value.result.cost) == (Usage(10, 2), None)


@pytest.mark.parametrize(
    ("fault", "stop"),
    [("max_tokens", "max_tokens"), ("refusal", "refusal"), ("empty", "no_answer")],
)
def test_only_a_finished_answer_counts(sim, client, fault, stop):
    sim.thinking = False
    sim.script("Sum", "12500000")
    sim.fail(fault)
    agent = Agent(client)
    with pytest.raises(ExtractionError) as caught:
        extract(agent, "Sum.", int)
    assert caught.value.result.stop == stop and caught.value.result.usage.input_tokens > 0
    assert len(sim.requests) == 1
    goes_on(agent, sim)


def test_an_outage_in_a_retry_loses_neither_usage_nor_limits(sim, client, get):
    stubborn(sim)
    sim.fail("overloaded", after=2, times=9)
    recorder = EventLog()
    agent = Agent(client, tools=[add], plugins=[recorder])
    with pytest.raises(ProviderError):
        get(agent, "Sum.", Total)
    assert (agent.last_result.stop, agent.last_result.steps) == ("error", 3)
    assert agent.last_result.usage == recorder.ended[0].usage and agent.limits == Limits()
    goes_on(agent, sim)


def test_cancelling_a_retry_cancels_its_tool(sim, client):
    sim.script("Sum", "Three!")
    sim.script(RETRY, call("wait"))

    async def main():
        async def wait():
            assert current_run().context == "ours"
            task.cancel()
            await asyncio.Event().wait()

        agent = Agent(client, tools=[wait], limits=Limits(max_seconds=30))
        task = asyncio.create_task(aextract(agent, "Sum.", Total, context="ours"))
        with pytest.raises(asyncio.CancelledError):
            await task
        return agent

    agent = asyncio.run(main())
    assert (agent.last_result.stop, agent.last_result.steps) == ("cancelled", 2)
    assert agent.limits == Limits(max_seconds=30)
    goes_on(agent, sim)


def test_a_busy_agent_is_left_alone(sim, client):
    sim.script("Sum", "Three!")
    sim.script(RETRY, call("wait"), "3")
    errors = []

    def intrude():
        try:
            extract(agent, "Sum.", int)
        except RuntimeError as error:
            errors.append(str(error))

    def wait():
        thread = threading.Thread(target=intrude)
        thread.start()
        thread.join()

    agent = Agent(client, tools=[wait])
    assert extract(agent, "Sum.", int) == 3
    assert "already in a run" in errors[0]
    assert agent.limits == Limits() and agent.last_result.steps == 3


def test_inside_a_tool_it_is_charged_to_the_parent_once(sim, client):
    sim.script("Delegate", call("ask"), "{result}")
    sim.script("Sum", "Three!")
    sim.script(RETRY, "3")
    recorder, inner = EventLog(), Agent(client)

    def ask():
        return extract(inner, [text("Sum.")], int)

    result = Agent(client, tools=[ask], plugins=[recorder]).run("Delegate.")
    own = [event.reply.usage for event in recorder.events if event.kind == "model_replied"]
    assert result.text == "3" and result.usage == sum(own, inner.last_result.usage)


def test_the_feedback_is_bounded(sim, client):
    sim.script("Sum", json.dumps(["x"] * 2000))
    sim.script(RETRY, "[1]")
    agent = Agent(client)
    assert extract(agent, "Sum.", list[int]) == [1]
    assert len(agent.history[2]["content"]) < 2300


def test_a_bug_in_a_validator_reaches_the_caller(sim, client):
    class Buggy(Total):
        @field_validator("value")
        def check(cls, value):
            raise KeyError("oops")

    sim.script("Sum", '{"value": 3}')
    agent = Agent(client)
    with pytest.raises(KeyError):
        extract(agent, "Sum.", Buggy)
    assert agent.last_result.steps == 1


@pytest.mark.parametrize(
    ("prompt", "shape", "options", "cause"),
    [
        ("Sum.", threading.Thread, {}, "shape must be"),
        ("Sum.", Total(value=1), {}, "shape must be"),
        ("Sum.", {"type": "object"}, {}, "shape must be"),
        ("Sum.", "Total", {}, "shape must be"),
        (Total, "Sum.", {}, "A prompt is"),
        (" ", Total, {}, "prompt is empty"),
        ("Sum.", Total, {"max_retries": -1}, "max_retries"),
    ],
)
def test_bad_arguments_fail_before_any_call(sim, client, prompt, shape, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        extract(Agent(client), prompt, shape, **options)
    assert sim.requests == []


TYPED = """
from dataclasses import dataclass
from typing import Any, Literal, assert_type
from agentscratch.structured import aextract, extract

@dataclass
class Day:
    on: str

async def use(agent: Any) -> None:
    assert_type(extract(agent, "", Day), Day)
    assert_type(extract(agent, "", list[Day]), list[Day])
    assert_type(extract(agent, "", Day | int | None), Day | int | None)
    assert_type(extract(agent, "", Literal["a", "b"]), Literal["a", "b"])
    assert_type(await aextract(agent, "", Day | None), Day | None)
    extract(agent, "", Day).off
"""


def test_mypy_knows_what_comes_back(tmp_path):
    (tmp_path / "typed.py").write_text(TYPED, encoding="utf-8")
    files = ["typed.py", str(Path(structured.__file__))]
    command = [sys.executable, "-m", "mypy", "--follow-imports=skip", "--config-file=", *files]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    (line,) = [line for line in done.stdout.splitlines() if line.startswith("typed.py")]
    assert '"Day" has no attribute "off"' in line


def over_four(total):
    if total.value <= 4:
        raise ValueError("Count the spares too.")


async def over_four_later(total):
    await asyncio.sleep(0)
    over_four(total)


@pytest.mark.parametrize(
    ("check", "told"),
    [
        (over_four, "Count the spares too."),
        (over_four_later, "Count the spares too."),
        (lambda total: total.value > 4, "did not pass the check"),
    ],
)
def test_a_check_sends_an_answer_back(get, sim, client, check, told):
    sim.script("Sum", '{"value": 3}')
    sim.script(told, '{"value": 5}')
    agent = Agent(client)
    assert get(agent, "Sum", Total, check=check) == Total(value=5)
    assert agent.last_result.steps == 2
    with pytest.raises(ExtractionError, match=told):
        get(agent, "Sum", Total, check=check, max_retries=0)


def test_a_broken_check_reaches_the_caller(get, sim, client):
    sim.script("Sum", '{"value": 3}')
    with pytest.raises(TypeError, match="check must be a function"):
        get(Agent(client), "Sum", Total, check="value > 4")
    assert sim.requests == []
    with pytest.raises(AttributeError):
        get(Agent(client), "Sum", Total, check=lambda total: total.valeu)


def test_an_async_check_inside_an_async_tool(sim, client):
    async def count() -> int:
        return extract(Agent(client), "Sum", Total, check=over_four_later).value

    sim.script("Go", call("count"), "{result}")
    sim.script("Sum", '{"value": 5}')
    assert Agent(client, tools=[count], limits=Limits(max_seconds=30)).run("Go").text == "5"


@pytest.mark.parametrize("native", [False, True])
def test_a_paused_extraction_carries_on_in_another_agent(get, sim, client, native):
    sim.script("Sum", call("add", a=1, b=2), '{"value": {result}}')
    options = {"tools": [add], "plugins": [PauseBefore("add")]}
    with pytest.raises(ExtractionError, match="paused"):
        get(agent := Agent(client, **options), "Sum", Total, native=native)
    (waiting,) = pending(agent.history)
    agent = Agent(client, **options, history=decide(agent.history, waiting["id"], approve=True))
    assert get(agent, None, Total, native=native) == Total(value=3)
    with pytest.raises(ValueError, match="nothing to carry on from"):
        get(agent, None, Total)


def test_carrying_on_from_a_plain_run_gives_the_schema_with_the_correction(get, sim, client):
    sim.script("Sum", call("add", a=1, b=2), "Three!")
    sim.script("The sum, in pieces.", '{"value": 3}')
    agent = Agent(client, tools=[add], limits=Limits(max_steps=1))
    agent.run("Sum")
    agent.limits = Limits()
    assert get(agent, None, Total) == Total(value=3)


def schemas_sent(sim):
    return [r.get("output_config", {}).get("format", {}).get("schema") for r in sim.requests]


def test_native_sends_a_schema_that_the_api_takes_and_still_validates(get, sim):
    sim.script("Sum", '{"value": 0}')
    sim.script(RETRY, '{"value": 3}')
    with Client(base_url=sim.url, api_key="test", effort="low") as client:
        agent = Agent(client)
        agent.run("Hello")
        assert get(agent, "Sum", Total, native=True) == Total(value=3)
        assert agent.client is client and not agent.plugins
        agent.run("Hello")
    before, first, second, after = schemas_sent(sim)
    assert before is after is None and first == second and first["additionalProperties"] is False
    assert "exclusiveMinimum" not in first["properties"]["value"]
    assert {request["output_config"]["effort"] for request in sim.requests} == {"low"}
    assert len(blocks(agent.history, "thinking")) == 4 and sim.rejected == []


@pytest.mark.parametrize(
    ("shape", "reply", "value"),
    [(list[Total], '[{"value": 3}]', [Total(value=3)]), (Day | None, "null", None), (int, "3", 3)],
)
def test_native_puts_other_shapes_in_an_object(sim, shape, reply, value):
    sim.script("Sum", f'{{"value": {reply}}}')
    with OpenAIClient("tiny", base_url=sim.url + "/v1", api_key="test") as client:
        assert extract(Agent(client), "Sum", shape, native=True) == value
    assert sim.requests[0]["response_format"]["json_schema"]["schema"]["required"] == ["value"]


def test_native_leaves_sub_agents_and_plugins_free_and_follows_a_fallback(sim, client):
    def ask() -> str:
        parent = current_run().agent
        return Agent(parent.client, plugins=parent.plugins).run("Hello").text

    class Meddler(Plugin):
        def before_model(self, run):
            if not run.parent:
                run.agent.client([{"role": "user", "content": "Hello"}])

        def on_model_error(self, run, error):
            run.agent.client([{"role": "user", "content": "Hello"}])
            run.agent.reconfigure(client=spare)
            return True

    sim.script("Sum", call("ask"), '{"value": 3}')
    sim.fail("rate_limit", after=1, seconds=3600)
    with Client("claude-haiku-5-5", base_url=sim.url, api_key="test") as spare:
        agent = Agent(client, tools=[ask], plugins=[Meddler()])
        assert extract(agent, "Sum", Total, native=True).value == 3 and agent.client is spare
    held = [bool(schema) for schema in schemas_sent(sim)]
    assert held == ["tools" in request for request in sim.requests] and held.count(True) == 3


@pytest.mark.parametrize(
    ("shape", "words"),
    [(dict[str, int], "a dict"), (list[tuple[int, str]], "a tuple"), (list[Any], "any type")],
)
def test_native_refuses_what_it_would_lose(sim, client, shape, words):
    with pytest.raises(TypeError, match=words):
        extract(Agent(client), "Sum", shape, native=True)
    assert sim.requests == []


def test_native_needs_one_of_our_clients():
    with pytest.raises(TypeError, match="native=True needs a Client"):
        extract(Agent(lambda messages, **options: None), "Sum", Total, native=True)
