"""Queued faults, and replies that a request's own limits cut short."""

import json
from http.client import IncompleteRead

import pytest
from sim_helpers import assistant, connect, post, request, result, schema, text, user

from agentscratch.sim import call
from agentscratch.sim.serving.faults import KINDS


def streamed(answer, field):
    return "".join(event.get("delta", {}).get(field, "") for event in answer.events)


@pytest.mark.parametrize(
    ("kind", "seconds", "status", "error", "retry_after"),
    [
        ("rate_limit", None, 429, "rate_limit_error", "0"),
        ("rate_limit", 7, 429, "rate_limit_error", "7"),
        ("spend_cap", None, 429, "rate_limit_error", None),
        ("overloaded", None, 529, "overloaded_error", None),
        ("stream_error", None, 529, "overloaded_error", None),
        ("server_error", None, 500, "api_error", None),
    ],
)
def test_outages(simulator, kind, seconds, status, error, retry_after):
    simulator.fail(kind, seconds=seconds)
    answer = post(simulator, request())
    assert (answer.status, answer.body["error"]["type"]) == (status, error)
    assert answer.headers.get("retry-after") == retry_after
    assert post(simulator, request()).status == 200


def test_the_queue_is_in_order_and_only_for_valid_requests(simulator):
    simulator.fail("overloaded", times=2, after=1)
    simulator.fail("server_error", after=1)
    simulator.fail("spend_cap", times=10**9)
    assert post(simulator, request(user(""))).status == 400
    assert post(simulator, request(), "/v1/messages/count_tokens").status == 200
    assert [post(simulator, request()).status for _ in range(6)] == [200, 529, 529, 200, 500, 429]
    simulator.clear_faults()
    assert post(simulator, request()).status == 200


def test_bad_arguments(simulator):
    with pytest.raises(ValueError, match=", ".join(KINDS)):
        simulator.fail("gremlins")
    for options in ({"times": -1}, {"after": 0.5}, {"seconds": float("nan")}):
        with pytest.raises(ValueError):
            simulator.fail("delay", **options)


def test_dropped_connections(simulator):
    simulator.fail("reset")
    simulator.fail("cut_stream")
    with pytest.raises(ConnectionError):
        post(simulator, request())
    with pytest.raises(IncompleteRead):
        post(simulator, request())


@pytest.mark.parametrize("kind", ["delay", "stall"])
@pytest.mark.parametrize("stream", [False, True])
def test_a_pause_holds_back_one_reply_and_changes_nothing(simulator, kind, stream):
    body = request(stream=stream)
    simulator.fail(kind, seconds=0.001)
    assert post(simulator, body).raw == post(simulator, body).raw
    simulator.fail(kind, seconds=3600)
    with connect(simulator) as waiting:
        waiting.request("POST", "/v1/messages", json.dumps(body), {"x-api-key": "k"})
        response = waiting.getresponse() if kind == "stall" else None
        if response and stream:
            assert any(b"text_delta" in line for line in iter(response.readline, b""))
        waiting.sock.settimeout(0.05)
        with pytest.raises(TimeoutError):
            (response or waiting.getresponse()).read()


@pytest.mark.parametrize("reply", ["Some words to break in.", call("f")])
@pytest.mark.parametrize(
    ("kind", "last"), [("cut_stream", "content_block_delta"), ("stream_error", "error")]
)
def test_streams_break_after_some_text(simulator, reply, kind, last):
    simulator.script("", reply)
    simulator.fail(kind)
    answer = post(simulator, request(stream=True, thinking={"type": "adaptive"}))
    assert (answer.status, answer.events[-1]["type"]) == (200, last)
    assert streamed(answer, "text") not in ("", reply)


@pytest.mark.parametrize("arguments", [{"a": 1, "b": 2}, {"path": "x", "text": "long " * 9}, {}])
def test_max_tokens_inside_a_call(simulator, arguments):
    simulator.script("", call("f", **arguments))
    simulator.fail("max_tokens", times=2)
    body = post(simulator, request()).body
    assert body["stop_reason"] == "max_tokens"
    assert list(body["content"][0]["input"]) == list(arguments)[:-1]
    partial = streamed(post(simulator, request(stream=True)), "partial_json")
    assert json.dumps(arguments).startswith(partial)
    with pytest.raises(ValueError):
        json.loads(partial)


def test_a_cut_call_is_asked_for_again(simulator):
    simulator.fail("max_tokens")
    history, tools = [user("2 + 3")], [schema("add", a="number", b="number")]
    history.append(assistant(*post(simulator, request(*history, tools=tools)).body["content"]))
    history.append(user(result("toolu_01", "Cut off.", is_error=True)))
    again = post(simulator, request(*history, tools=tools)).body["content"][-1]
    assert (again["id"], again["input"]) == ("toolu_02", {"a": 2, "b": 3})


@pytest.mark.parametrize(
    ("kind", "content", "stop"),
    [
        ("max_tokens", [text("12345678")], "max_tokens"),
        ("refusal", [], "refusal"),
        ("empty", [], "end_turn"),
        ("empty_text", [text(""), text("1234567890123456")], "end_turn"),
    ],
)
def test_spoilt_replies(simulator, kind, content, stop):
    simulator.script("", "1234567890123456")
    simulator.fail(kind)
    body = post(simulator, request()).body
    assert (body["content"], body["stop_reason"]) == (content, stop)


def test_every_max_tokens_gives_a_reply_that_can_be_sent_back(simulator):
    simulator.thinking = True
    simulator.script("go", ["Ein Käse 🧀, bitte.", call("f", a="é" * 9, b=2)])
    full = post(simulator, request(user("Go"))).body["usage"]["output_tokens"]
    for limit in range(full + 1):
        body = post(simulator, request(user("Go"), max_tokens=limit)).body
        assert body["usage"]["output_tokens"] == limit
        assert body["stop_reason"] == ("tool_use" if limit == full else "max_tokens")
        results = [result(block["id"]) for block in body["content"] if "id" in block]
        history = [user("Go"), assistant(*body["content"]), user(*results, text("Hello"))]
        assert post(simulator, request(*history)).status == 200


def test_stop_sequences(simulator):
    body = post(simulator, request(user("Count to 9"), stop_sequences=["7", "4"])).body
    assert body["content"] == [text("1, 2, 3, ")]
    assert (body["stop_reason"], body["stop_sequence"]) == ("stop_sequence", "4")


def test_a_small_window(simulator):
    simulator.window = 10
    assert post(simulator, request()).body["stop_reason"] == "model_context_window_exceeded"
    long = request(user("word" * 8))
    assert post(simulator, long).error == "prompt is too long: 11 tokens > 10 maximum"
    assert post(simulator, long, "/v1/messages/count_tokens").body == {"input_tokens": 11}
