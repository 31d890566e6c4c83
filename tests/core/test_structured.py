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
from typing import Literal

import pytest
from library_helpers import EventLog, add, blocks, goes_on, text
from pydantic import BaseModel, Field, field_validator

from agentscratch import Agent, Limits, ProviderError, Reply, Usage, current_run, structured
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
