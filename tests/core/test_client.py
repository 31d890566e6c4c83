import copy
import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from library_helpers import assistant, text, user

from agentscratch import Client, ContextFull, Prices, ProviderError, Usage
from agentscratch._wire.stream import ReplyBuilder
from agentscratch._wire.transport import failure
from agentscratch.client import retry_wait
from agentscratch.sim import call

HELLO = [user("Hello")]
PASSING = ["rate_limit", "overloaded", "server_error", "reset", "cut_stream", "stream_error"]


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_retried(sim, client, fault):
    whole = client(HELLO).text
    sim.fail(fault, times=2)
    assert client(HELLO).text == whole
    assert len(sim.requests) == 4


@pytest.mark.parametrize("fault", [*PASSING, "spend_cap"])
def test_retries_are_bounded_and_half_an_answer_is_no_success(sim, fault):
    sim.fail(fault, times=10)
    with pytest.raises(ProviderError):
        Client(base_url=sim.url, api_key="k", max_retries=2)(HELLO)
    assert 1 <= len(sim.requests) <= 3


def test_waits_double_and_honour_retry_after(sim, client, waits):
    sim.fail("server_error", times=3)
    sim.fail("rate_limit", seconds=7)
    client(HELLO)
    for wait, middle in zip(waits, [0.5, 1, 2], strict=False):
        assert 0.75 * middle <= wait <= 1.25 * middle
    assert waits[3:] == [7]


@pytest.mark.parametrize("wait", [3600, math.inf])
def test_a_very_long_wait_is_left_to_the_caller(wait):
    assert retry_wait(ProviderError("Later", status=429, retry_after=wait), 1) is None


def test_a_bad_request_is_not_retried(sim, client):
    with pytest.raises(ProviderError, match="non-empty") as caught:
        client([user("")])
    assert (caught.value.status, len(sim.requests)) == (400, 1)


def test_overflow_has_its_own_error(sim, client):
    sim.window = 50
    with pytest.raises(ContextFull, match="too long"):
        client([user("word " * 500)])


@pytest.mark.parametrize("body", ["<html>Bad gateway</html>", None, [], {"error": "down"}])
def test_any_error_body_becomes_a_provider_error(body):
    error = failure(body, 502)
    assert error.status == 502 and error.message


def test_a_call_with_no_arguments_has_an_empty_input(sim, client):
    sim.script("now", call("now"))
    assert client([user("now")]).content[-1]["input"] == {}


@pytest.mark.parametrize("pieces", [['{"a": 1'], ["[1]"]])
def test_broken_input_in_a_whole_reply_is_a_failure(pieces):
    builder = ReplyBuilder()
    builder.add({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use"}})
    for piece in pieces:
        delta = {"type": "input_json_delta", "partial_json": piece}
        builder.add({"type": "content_block_delta", "index": 0, "delta": delta})
    builder.add({"type": "message_delta", "delta": {"stop_reason": "tool_use"}})
    builder.add({"type": "message_stop"})
    with pytest.raises(ProviderError, match="not a JSON object"):
        builder.finish()


def test_each_call_reads_what_the_last_one_cached_and_the_history_is_untouched(sim, client):
    history, last = [], None
    for _ in range(7):
        history.append(user([text("filler " * 20)] * 30))  # more blocks than the API looks back
        before = copy.deepcopy(history)
        reply = client(history, system="Be brief.")
        assert history == before
        if last:
            assert reply.usage.cache_read_input_tokens == last.total_input_tokens
        last = reply.usage
        history.append(reply.message)
    assert json.dumps(sim.requests[-1]).count("cache_control") == 3


def test_no_marks_are_added_when_caching_is_off_or_the_caller_has_some(sim, client):
    Client(base_url=sim.url, api_key="k", cache=False)(HELLO)
    own = user([text("Hello") | {"cache_control": {"type": "ephemeral"}}])
    client([own, assistant(text("Hi"))] * 4 + HELLO)
    assert [json.dumps(sent).count("cache_control") for sent in sim.requests] == [0, 4]


def test_prices(sim):
    usage = Usage(1_000_000, 1_000_000, 1_000_000, 1_000_000)

    def cost(model, **options):
        return Client(model, base_url=sim.url, api_key="k", **options).cost(usage)

    assert cost("claude-haiku-4-5") == pytest.approx(1 + 5 + 1.25 + 0.1)
    assert cost("unheard-of") is None
    assert cost("unheard-of", prices=Prices(0, 0)) == 0
    assert cost("claude-haiku-4-5", prices=Prices(2, 3, cache_read=1)) == 2 + 3 + 2.5 + 1


@pytest.mark.parametrize("key", [None, "", "  "])
def test_no_key_says_what_to_do(monkeypatch, key):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    if key is not None:
        monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    with pytest.raises(ValueError, match="(?s)ANTHROPIC_API_KEY.*Simulator"):
        Client()


def test_the_environment_is_honoured(monkeypatch, sim):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "pasted with a newline\n")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", sim.url)
    assert Client()(HELLO).stop_reason == "end_turn"


@pytest.mark.parametrize(
    "options",
    [
        {"model": None},
        {"max_tokens": 0},
        {"max_retries": -1},
        {"thinking": "yes"},
        {"prices": (1, 2)},
        {"timeout": "5"},
        {"window": 1.5},
    ],
)
def test_a_bad_setting_is_named(sim, options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        Client(base_url=sim.url, api_key="k", **options)


def test_an_address_without_a_scheme_is_refused():
    with pytest.raises(ValueError, match="http://"):
        Client(base_url="localhost:8000", api_key="k")


def test_threads_share_a_client(client):
    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(lambda n: client([user(f"Count to {n}")]).text, range(2, 26)))
    assert [words.count(",") + 1 for words in texts] == list(range(2, 26))


def test_a_closed_client_says_so(client):
    client.close()
    with pytest.raises(RuntimeError, match="closed"):
        client(HELLO)


START = {"type": "message_start", "message": {"usage": {"input_tokens": 1}}}
OPEN = {"type": "content_block_start", "index": 0, "content_block": text("Half")}


@pytest.mark.parametrize(
    "event",
    [
        START,
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": None}},
        {"type": "content_block_delta", "index": 9, "delta": {"type": "text_delta", "text": "a"}},
        {"type": "message_delta", "delta": {}, "usage": {"output_tokens": "many"}},
    ],
)
def test_a_malformed_stream_is_a_provider_error(event):
    builder = ReplyBuilder()
    builder.add(START)
    builder.add(OPEN)
    with pytest.raises(ProviderError):
        builder.add(event)
