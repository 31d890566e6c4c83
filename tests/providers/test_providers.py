"""`OpenAIClient`, against the simulator's chat route and against canned responses."""

import base64
import json
from contextlib import closing
from pathlib import Path

import pytest
from canned_replies import fragment, stream, whole

from agentscratch import (
    Agent,
    Client,
    ContextFull,
    Limits,
    Prices,
    ProviderError,
    Stop,
    ToolError,
    ToolResult,
    Usage,
    tool,
)
from agentscratch.providers import OpenAIClient
from agentscratch.providers.client import BROKEN
from agentscratch.sim import call, lint
from agentscratch.sim.serving.chat_replies import QUIRKS
from agentscratch.sim.serving.transport import Response

HELLO = [{"role": "user", "content": "Hello"}]
PNG = base64.b64encode(b"\x89PNG....").decode()
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}


def multiply(a: int, b: int) -> int:
    return a * b


def today() -> str:
    return "Friday"


def chart() -> ToolResult:
    return ToolResult([{"type": "text", "text": "Sales"}, IMAGE])


@pytest.fixture
def other(sim):
    with OpenAIClient("any", base_url=sim.url + "/v1", api_key="test") as client:
        yield client


@pytest.mark.parametrize("quirks", [(), *([quirk] for quirk in QUIRKS), QUIRKS], ids=str)
def test_a_run_is_the_same_under_every_quirk(sim, other, quirks):
    sim.quirks = quirks
    first = [call("multiply", a=2, b=3), call("multiply", a=4, b=5), call("today")]
    sim.script("", first, call("multiply", a=6, b=20), lambda v: " ".join(r.text for r in v.done))
    agent = Agent(other, tools=[multiply, today], system="Be exact.")
    result = agent.run("Go.")
    assert (result.stop, result.text, result.steps) == (Stop.DONE, "6 20 Friday 120", 3)
    assert result.usage.total_input_tokens > 0 < result.usage.output_tokens
    assert lint(agent.history) == []
    assert len(sim.rejected) <= ("no_max_tokens" in quirks)  # the remedy is remembered


@pytest.mark.parametrize("quirks", [(), ["errors_as_200"]], ids=str)
@pytest.mark.parametrize(
    "fault", ["rate_limit", "overloaded", "server_error", "reset", "cut_stream", "stream_error"]
)
def test_an_outage_is_retried_and_its_text_is_void(sim, other, fault, quirks):
    sim.quirks = quirks
    sim.fail(fault)
    events = list(Agent(other).stream("Count to 9"))
    kinds = [event.kind for event in events]
    pieces = [e.text for e in events[kinds.index("retry") :] if e.kind == "text_delta"]
    assert kinds.count("retry") == 1 and len(pieces) > 1
    assert "".join(pieces) == events[-1].result.text == "1, 2, 3, 4, 5, 6, 7, 8, 9."


@pytest.mark.parametrize(("fault", "requests"), [("cut_stream", 5), ("spend_cap", 1)])
def test_retries_are_bounded(sim, other, fault, requests):
    sim.fail(fault, times=99)
    with pytest.raises(ProviderError):
        other(HELLO)
    assert len(sim.requests) == requests


@pytest.mark.parametrize("quirks", [(), ["context_size_error"], ["errors_as_200"]], ids=str)
def test_overflow_is_context_full(sim, other, quirks):
    sim.window, sim.quirks = 50, quirks
    with pytest.raises(ContextFull):
        other([{"role": "user", "content": "word " * 100}])
    assert len(sim.requests) == 1


def test_a_full_window_is_told_from_a_full_reply(sim, other):
    sim.thinking = False
    sim.fail("max_tokens")
    assert Agent(other).run("Count to 500").stop == Stop.MAX_TOKENS
    sim.window = 50
    assert Agent(other).run("Count to 500").stop == Stop.CONTEXT_FULL


@pytest.mark.parametrize("fault", ["broken_arguments", "max_tokens"])
def test_broken_arguments_reach_no_tool_and_can_be_corrected(sim, other, fault):
    ran = []
    lenient = tool(lambda **given: ran.append(given), name="wipe", input_schema={"type": "object"})
    sim.script("", call("wipe", folder="a"), call("wipe", folder="a"), "Done.")
    sim.fail(fault)
    assert Agent(other, tools=[lenient]).run("Go.").stop == Stop.DONE
    assert ran == [{"folder": "a"}]
    *_, asked, answer = sim.requests[1]["messages"]
    assert BROKEN in json.loads(asked["tool_calls"][0]["function"]["arguments"])
    assert answer["content"].startswith("Error: Not run")


@pytest.mark.parametrize(
    "text",
    ['{"a": 1', "[1]", '"{}"', '{"a": NaN}', "{}{}", "[" * 99_999],
    ids=lambda text: text[:9],
)
def test_a_model_that_never_writes_an_object_is_stopped(canned, text):
    client, seen = canned(stream(fragment(text, "today")))
    agent = Agent(client, tools=[tool(pytest.fail, name="today", input_schema={"type": "object"})])
    assert agent.run("Go.").stop == Stop.NO_ANSWER and len(seen) == 3
    assert lint(agent.history) == []


@pytest.mark.parametrize(
    "deltas",
    [
        [fragment('{"a":1}'), fragment('{"a":2}')],
        [fragment({"a": 1}, id="x", index=0), fragment({"a": 2}, id="x", index=1)],
        [fragment('{"a":1}', id="x", index=0), fragment('{"a":2}', id="x", index=0)],
        [
            fragment(text, id=f"c{i}", index=i)
            for i in (0, 1)
            for text in ('{"a":', f"{i + 1}}}", "")
        ],
        [
            *(fragment('{"a":', id=f"c{i}", index=i) for i in (0, 1)),
            *(fragment(f"{i + 1}}}", None, id=f"new{i}", index=i) for i in (1, 0)),
        ],
    ],
    ids=["bare", "objects", "one-id", "repeated-name", "interleaved"],
)
def test_fragments_make_two_calls(canned, deltas):
    blocks = canned(stream(*deltas))[0](HELLO).content
    assert [(b["name"], b["input"]) for b in blocks] == [("multiply", {"a": n}) for n in (1, 2)]
    assert len({block["id"] for block in blocks}) == 2


def test_a_failed_call_says_so(sim, other):
    def refuse() -> str:
        raise ToolError("Closed.")

    sim.script("", call("refuse"), "Oh.")
    Agent(other, tools=[refuse]).run("Go.")
    assert sim.requests[1]["messages"][-1]["content"] == "Error: Closed."


def test_an_image_in_a_result_follows_all_the_tool_messages(sim, other):
    sim.script("Go", [call("chart"), call("today")], "Seen.")
    assert Agent(other, tools=[chart, today]).run("Go.").text == "Seen."
    first, second, last = sim.requests[1]["messages"][-3:]
    assert first["content"].startswith("Sales") and second["content"] == "Friday"
    url = {"url": f"data:image/png;base64,{PNG}"}
    assert last == {"role": "user", "content": [{"type": "image_url", "image_url": url}]}


def test_a_model_without_sight_is_told_and_the_history_keeps_the_image(sim, other):
    sim.quirks = {"text_only"}
    agent = Agent(other)
    assert agent.run([IMAGE, {"type": "text", "text": "Look."}]).stop == Stop.DONE
    assert "left out" in sim.requests[-1]["messages"][0]["content"]
    assert agent.history[0]["content"][0] == IMAGE


def test_a_conversation_changes_provider_both_ways_with_thinking_on(sim, client, other):
    sim.quirks = {"wants_reasoning", "repeated_ids"}
    agent = Agent(client, tools=[multiply])
    agent.run("What is 6 times 7?")
    for model, answer in [(other, "84"), (client, "168"), (other, "336")]:
        agent.reconfigure(client=model)
        assert answer in agent.run("Now double it.").text
        assert agent.history[-1]["content"][0]["type"] == "thinking"
    assert sim.rejected == ["messages.1: reasoning_content must be passed back."]


def test_another_providers_thinking_is_not_sent(sim, client, other):
    other([*HELLO, client(HELLO).message, *HELLO])
    assert sim.requests[-1]["messages"][1].keys() == {"role", "content"}


def test_reasoning_goes_back_in_the_fields_that_it_came_in(canned):
    detail, extra = {"type": "reasoning.text", "index": 0}, {"google": {"thought_signature": "s"}}
    client, seen = canned(
        stream(
            {"reasoning": "Hm", "reasoning_details": [detail | {"text": "Hm"}]},
            {"reasoning": "m.", "reasoning_details": [detail | {"text": "m.", "signature": "x"}]},
            {"content": "One moment."},
            fragment("", "today", id="c", extra_content=extra),
        ),
        stream({"content": "Friday."}),
    )
    assert Agent(client, tools=[today]).run("Go.").text == "Friday."
    sent = json.loads(seen[1].body)["messages"][1]
    assert (sent["content"], sent["reasoning"]) == ("One moment.", "Hmm.")
    assert sent["reasoning_details"] == [detail | {"text": "Hmm.", "signature": "x"}]
    assert sent["tool_calls"][0]["extra_content"] == extra


def test_cached_tokens_are_counted_once(other):
    long = [{"role": "user", "content": "word " * 1600}]
    first, second = other(long).usage, other([*long, {"role": "assistant", "content": "Hm"}]).usage
    assert first.input_tokens == second.cache_read_input_tokens == 2003
    assert second.total_input_tokens == 2007


@pytest.mark.parametrize(
    ("reported", "meant"),
    [
        ({"prompt_cache_hit_tokens": 60}, Usage(40, 5, 0, 60)),
        (
            {"prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}},
            Usage(10, 5, 30, 60),
        ),
        ({"prompt_tokens_details": {"cached_tokens": None}, "total_tokens": 150}, Usage(100, 50)),
    ],
)
def test_usage(canned, reported, meant):
    usage = {"prompt_tokens": 100, "completion_tokens": 5} | reported
    assert canned(stream({"content": "Hi"}, usage=usage))[0](HELLO).usage == meant


def test_prices_depend_on_the_host(sim, other):
    million = Usage(input_tokens=500_000, cache_read_input_tokens=500_000)
    with OpenAIClient("gpt-4o", api_key="unused") as listed:
        assert (listed.cost(million), listed.window) == (1.875, 128_000)
    with OpenAIClient("gpt-4o", base_url=sim.url, prices=Prices(0, 0), window=9) as free:
        assert (free.cost(million), free.window) == (0, 9)
    with pytest.raises(ValueError, match="price"):
        Agent(other, limits=Limits(max_cost=1)).run("Hello")


def test_a_temperature_is_sent_only_if_given_even_zero(sim, other):
    with OpenAIClient("any", base_url=sim.url + "/v1/", api_key="k", temperature=0) as cold:
        other(HELLO), cold(HELLO)
    assert [request.get("temperature", "none") for request in sim.requests] == ["none", 0]


@pytest.mark.parametrize("key", [None, "its-own"])
def test_nothing_meant_for_openai_goes_to_another_host(canned, monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: secret\nAuthorization: secret")
    client, seen = canned(stream({"content": "Hi"}), api_key=key)
    client(HELLO)
    assert "secret" not in str(seen[0].headers)
    assert seen[0].headers.get("authorization") == (key and f"Bearer {key}")


def test_the_environments_key_goes_to_the_environments_address(sim, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    with OpenAIClient("any", base_url=sim.url + "/v1") as c, pytest.raises(ProviderError) as error:
        c(HELLO)
    assert "No key was sent" in str(error.value)
    monkeypatch.setenv("OPENAI_BASE_URL", sim.url + "/v1")
    with OpenAIClient("any") as client:
        assert client(HELLO).text.startswith("Hello!")


def test_a_redirect_is_not_followed(sim, canned):
    moved = Response(307, [], {"location": sim.url + "/v1/chat/completions"})
    with pytest.raises(ProviderError, match="307"):
        canned(moved, api_key="k")[0](HELLO)
    assert sim.requests == []


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"base_url": None}, "No API key"),
        ({"base_url": "localhost:11434"}, "http://"),
        ({"temperature": -1}, "temperature"),
        ({"api_key": "clé"}, "API key"),
    ],
)
def test_a_bad_setting_is_named(options, said):
    with pytest.raises(ValueError, match=said):
        OpenAIClient("any", **{"base_url": "http://127.0.0.1:1/v1"} | options)


def test_a_closed_client_says_so(other):
    other.close()
    with pytest.raises(RuntimeError, match="closed"):
        other(HELLO)


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (whole(400, {"error": "model not found"}), "400: model not found"),
        (whole(400, [{"error": {"message": "Listed."}}]), "400: Listed."),
        (whole(200, {"error": {"code": 402, "message": "No credit."}}), "402: No credit."),
        (whole(200, {"choices": [{"error": {"code": 502, "message": "Gone."}}]}), "502: Gone."),
        (whole(200, {"choices": "none"}), "malformed"),
        (stream({"content": 5}), "malformed"),
        (stream({"content": "Half"}, finish=None), "before the reply was complete"),
        (Response(200, [b"<p>"], {"content-type": "text/html"}), "base URL"),
        (Response(200, [b"data: {oops\n\n"]), "not JSON"),
    ],
)
def test_a_bad_response_is_a_provider_error(canned, response, said):
    with pytest.raises(ProviderError, match=said):
        canned(response)[0](HELLO)


def test_a_server_that_will_not_stream_is_understood(canned):
    reply = whole(200, {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]})
    client, seen = canned(whole(422, {"message": "stream_options: not permitted"}), reply)
    assert client(HELLO).text == "Hi" and b"stream_options" not in seen[1].body


def test_the_messages_client_copes_with_a_local_servers_quirks(sim):
    sim.quirks, sim.window = {"no_cache_writes", "context_size_error"}, 3000
    with Client(base_url=sim.url, api_key="k") as client:
        assert client([{"role": "user", "content": "word " * 1600}]).usage.input_tokens == 2003
        with pytest.raises(ContextFull):
            client([{"role": "user", "content": "word " * 3000}])


@pytest.mark.parametrize(
    ("name", "reason"), [("llama_cpp_call", "tool_use"), ("llama_cpp_cut_call", "max_tokens")]
)
def test_streams_recorded_from_llama_cpp(canned, name, reason):
    recorded = (Path(__file__).parent / "samples" / f"{name}.sse").read_bytes()
    client, _ = canned(
        Response(200, [recorded], {"content-type": "text/event-stream"}), max_tokens=20
    )
    reply = client(HELLO)
    assert (reply.stop_reason, reply.content[-1]["name"]) == (reason, "multiply")
    assert (reply.content[-1]["input"] == {"a": 6, "b": 7}) == (reason == "tool_use")
    assert reply.usage.total_input_tokens == 221 and reply.usage.cache_read_input_tokens > 0


@pytest.mark.parametrize("nothing", [None, "", " ", "null"])
def test_no_arguments_are_an_empty_object(canned, nothing):
    reply = canned(stream(fragment(nothing, "today")))[0](HELLO)
    assert (reply.stop_reason, reply.content[0]["input"]) == ("tool_use", {})


def test_documents(sim, other):
    pdf = {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}
    sources = [pdf, {"type": "text", "data": "Notes"}, {"type": "file", "file_id": "f"}]
    other([{"role": "user", "content": [{"type": "document", "source": s} for s in sources]}])
    file, text, missing = sim.requests[0]["messages"][0]["content"]
    assert file["file"]["file_data"] == "data:application/pdf;base64,JVBERg=="
    assert text["text"] == "Notes" and "cannot be sent" in missing["text"]


def test_an_abandoned_stream_is_counted_and_the_conversation_goes_on(sim, other):
    agent = Agent(other)
    with closing(agent.stream("Count to 500")) as events:
        next(event for event in events if event.kind == "text_delta")
    assert agent.last_result.usage.input_tokens > 0
    assert agent.run("Hello").stop == Stop.DONE and sim.rejected == []
