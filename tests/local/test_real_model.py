"""The real model and the real server. Its wording varies, so only the wire format is asserted."""

import httpx2
import pytest

from agentscratch import Agent, ContextFull, Limits, repair, tool
from agentscratch.local import LocalModel

pytestmark = pytest.mark.real_model("the local model, a download of about 900 MB")


@pytest.fixture(scope="module")
def model():
    with LocalModel(window=2048) as model:
        yield model


@tool
def weather(city: str) -> str:
    "The weather in a city."
    return "19 C, rain"


def test_a_tool_loop(model):
    agent = Agent(model.client(), tools=[weather], limits=Limits(max_steps=4))
    result = agent.run("What is the weather in Oslo?")
    assert result.stop == "done" and result.text and result.cost == 0
    assert result.usage.output_tokens and result.usage.cache_read_input_tokens
    call, answer = agent.history[1]["content"][-1], agent.history[2]["content"][0]
    assert (call["name"], call["input"]) == ("weather", {"city": "Oslo"})
    assert (answer["tool_use_id"], answer["content"]) == (call["id"], "19 C, rain")
    assert repair(agent.history) == agent.history


def test_one_call_a_reply(model):
    question = {"role": "user", "content": "Weather in Paris and in Rome?"}
    reply = model.client()([question], tools=[weather.schema])
    assert [block["type"] for block in reply.content].count("tool_use") == 1
    assert reply.stop_reason == "tool_use"


def test_a_request_beyond_the_window(model):
    with pytest.raises(ContextFull):
        model.client()([{"role": "user", "content": "one two three " * 1000}])


def test_the_server_wants_its_key_and_has_no_page(model):
    with httpx2.Client(trust_env=False) as http:
        assert http.post(f"{model.url}/chat/completions", json={}).status_code == 401
        assert http.get(model.url.removesuffix("v1")).status_code in (401, 404)
