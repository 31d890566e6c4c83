"""The course, live on an OpenAI-compatible endpoint. A second simulator plays the endpoint."""

import os
from pathlib import Path

import anthropic
import pytest
from test_start import HELLO, REAL_KEY, REQUEST, go_live, post, provider, settings  # noqa: F401

from agentscratch import Agent, Client, ContextFull, Limits, ProviderError
from agentscratch.client import DEFAULT_MODEL
from agentscratch.course import SettingsError, start
from agentscratch.course.settings import Settings, load_settings
from agentscratch.sim import call
from agentscratch.views.speaker import SIMULATOR, speaker


@pytest.fixture
def server(provider):  # noqa: F811
    provider.quirks, provider.thinking = {"no_key"}, True
    return provider


def connect(server, **values):
    return go_live(**{"endpoint": server.url + "/v1", "model": "tiny:1b"} | values)


def multiply(a: int, b: int) -> int:
    return a * b


def test_a_local_model_needs_no_key_and_no_price(server, capsys):
    del os.environ["ANTHROPIC_API_KEY"]
    course = connect(server, max_cost=0)
    assert "tiny:1b at 127.0.0.1. It counts as free" in capsys.readouterr().out
    agent = Agent(Client(course.model), tools=[multiply], limits=Limits(max_cost=1))
    result = agent.run("What is 6 times 7?")
    assert "42" in result.text and result.cost > 0 == course.spent
    assert course.model == DEFAULT_MODEL and server.rejected == []
    assert {(r["model"], r["max_tokens"]) for r in server.requests} == {("tiny:1b", 8000)}
    assert server.requests[1]["messages"][1]["reasoning_content"]


def test_the_sdk_gets_the_same_message_plain_and_streamed(server):
    connect(server)
    server.script("", ["One moment.", call("f", x=1)])
    with anthropic.Anthropic() as sdk, sdk.messages.stream(**REQUEST) as stream:
        for message in (stream.get_final_message(), sdk.messages.create(**REQUEST)):
            assert [block.type for block in message.content] == ["thinking", "text", "tool_use"]
            assert (message.content[2].input, message.stop_reason) == ({"x": 1}, "tool_use")
            assert (message.usage.input_tokens, message.model) == (5, "tiny:1b")
        assert sdk.messages.count_tokens(model="any", messages=HELLO).input_tokens > 0


def test_options_are_translated(server):
    tools = [{"name": "f", "input_schema": {"type": "object"}}]
    options = {"tools": tools, "tool_choice": {"type": "tool", "name": "f"}, "temperature": 0}
    reply = post(connect(server), model="any", stop_sequences=["!"], **options).json()
    assert reply["content"][-1]["text"] == "Hello"
    sent = server.requests[0]
    assert (sent["tool_choice"]["function"], sent["temperature"]) == ({"name": "f"}, 0)


def test_only_the_endpoints_own_key_is_sent_and_it_leaves_the_environment(server):
    os.environ["OPENAI_API_KEY"] = "for-openai"
    post(connect(server))
    assert "authorization" not in server.headers[0]
    os.environ["AGENTSCRATCH_API_KEY"] = "its-own"
    post(connect(server))
    assert server.headers[1]["authorization"] == "Bearer its-own"
    assert REAL_KEY not in str(server.headers) and "its-own" not in os.environ.values()


@pytest.mark.parametrize("stream", [False, True])
def test_a_paid_endpoint_is_under_the_cap(server, stream):
    server.thinking = False
    server.script("", "four")
    course = connect(server, prices="1000, 2000", max_cost=0.01)
    statuses = [post(course, stream=stream).status_code for _ in range(3)]
    assert statuses == [200, 200, 402] and len(server.requests) == 2
    assert course.spent == pytest.approx(2 * (5 * 0.001 + 1 * 0.002))


@pytest.mark.parametrize("stream", [False, True])
def test_a_cut_reply_is_an_error_and_is_charged_in_full(server, stream):
    course = connect(server, prices="0, 1")
    server.fail("cut_stream")
    assert "api_error" in post(course, stream=stream).text
    assert course.spent == pytest.approx(REQUEST["max_tokens"] / 1e6)


def test_errors_keep_their_meaning(server):
    client = Client(connect(server).model)
    server.fail("rate_limit")
    assert client(HELLO).text.startswith("Hello!")
    server.fail("spend_cap")
    with pytest.raises(ProviderError, match="spending limit"):
        client(HELLO)
    with pytest.raises(ProviderError, match="non-empty"):
        client([{"role": "user", "content": ""}])
    server.window = 1
    with pytest.raises(ContextFull):
        client(HELLO)
    server.quirks = ()
    with pytest.raises(ProviderError, match="AGENTSCRATCH_API_KEY"):
        client(HELLO)
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"model": ""}, "model must be too"),
        ({"endpoint": "https://models.example/v1"}, "prices = free"),
        ({"endpoint": "localhost:11434"}, "http://"),
        ({"endpoint": "http://me:pw@localhost/v1"}, "plain address"),
        *(({"prices": bad}, "input and output") for bad in ("0,15", "1", "nan, 1", "1, 2, 3")),
    ],
)
def test_a_mistake_is_reported_at_the_start(server, values, said):
    with pytest.raises(SettingsError, match=said):
        connect(server, **values)


def test_switching_live_off_stops_the_calls(server):
    client = Client(connect(server).model)
    assert speaker(client) == "tiny:1b"  # and not the stand-in name that the lessons use
    settings(live=False, endpoint=server.url + "/v1", model="tiny:1b")
    assert start().model == DEFAULT_MODEL and speaker(client) == SIMULATOR
    assert client(HELLO).text.startswith("Hello!") and server.requests == []


@pytest.mark.parametrize("text", ["0.15, 0.60", "$0.15 / $0.60", ".15 .6", "0.15,0.60"])
def test_the_ways_people_write_prices(text):
    settings(prices=text)
    assert load_settings(Path(), {}) == Settings(prices=(0.15, 0.6))
