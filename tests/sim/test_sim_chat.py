"""The chat completions route, driven by the openai package."""

import openai
import pytest

from agentscratch.sim import call

USER = {"role": "user", "content": "Go."}
TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
PICTURE = [{"type": "image_url", "image_url": {"url": "data:,"}}]


def asks(*ids):
    function = {"name": "look", "arguments": "{}"}
    calls = [{"id": each, "type": "function", "function": function} for each in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def tells(call_id, content="ok"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


@pytest.fixture
def chat(simulator):
    simulator.script("Go", ["Looking.", call("look", at="é"), call("look")], "Saw {result}")
    http = openai.DefaultHttpxClient(verify=False)  # plain HTTP, so load no certificates
    with openai.OpenAI(
        base_url=simulator.url + "/v1", api_key="k", max_retries=0, http_client=http
    ) as sdk:
        yield sdk.chat.completions


def send(chat, messages=(USER,), **options):
    return chat.create(model="any", messages=list(messages), tools=TOOLS, **options)


def test_a_stream_adds_up_to_the_plain_reply(chat):
    plain = send(chat)
    usage = {"include_usage": True}
    with chat.stream(model="any", messages=[USER], tools=TOOLS, stream_options=usage) as stream:
        streamed = stream.get_final_completion()
    for reply in (plain, streamed):
        message = reply.choices[0].message
        assert (message.content, reply.choices[0].finish_reason) == ("Looking.", "tool_calls")
        calls = [(each.id, each.function.arguments) for each in message.tool_calls]
        assert calls == [("call_01", '{"at": "é"}'), ("call_02", "{}")]
    assert plain.usage == streamed.usage


def test_usage_is_streamed_only_when_asked_for(chat):
    assert all(chunk.choices and not chunk.usage for chunk in send(chat, stream=True))
    *_, last = send(chat, stream=True, stream_options={"include_usage": True})
    assert last.choices == [] and last.usage.prompt_tokens > 0


def test_a_script_reads_the_results_in_any_order(chat):
    reply = send(chat, [USER, asks("a", "b"), tells("b", "B"), tells("a", "A")])
    assert reply.choices[0].message.content == "Saw B\nA"


@pytest.mark.parametrize(
    ("messages", "said"),
    [
        ([USER, asks("a", "b"), tells("a")], "have none: b"),
        ([USER, asks("a"), USER, tells("a")], "have none: a"),
        ([USER, tells("a")], "Nothing is waiting for a"),
        ([USER, asks("a"), tells("a"), tells("a")], "Nothing is waiting for a"),
        ([USER, asks("a", "a"), tells("a"), tells("a")], "share an id"),
        ([USER, asks()], "empty list"),
        ([USER, asks("a"), tells("a", PICTURE)], "Only a user message"),
        ([USER, asks("a"), tells("a", 5)], "content"),
        ([USER, asks("a"), tells("a") | {"is_error": True}], "is_error"),
        ([{"role": "user", "content": [{"type": "tool_result"}]}], "one of text"),
        ([{"role": "model", "content": "Hi"}], "role"),
        ([5], "role"),
        ([], "At least one"),
    ],
)
def test_a_bad_history_is_rejected_and_takes_no_fault(simulator, chat, messages, said):
    simulator.fail("overloaded")
    with pytest.raises(openai.BadRequestError, match=said):
        send(chat, messages)
    assert len(simulator.rejected) == 1
    with pytest.raises(openai.InternalServerError, match="503"):
        send(chat)


@pytest.mark.parametrize(
    ("quirk", "messages", "options"),
    [
        ("no_null_content", [USER, asks("a"), tells("a")], {}),
        ("wants_reasoning", [USER, asks("a"), tells("a")], {}),
        ("text_only", [{"role": "user", "content": PICTURE}], {}),
        ("no_max_tokens", [USER], {"max_tokens": 9}),
    ],
)
def test_a_quirk_rejects_what_is_otherwise_accepted(simulator, chat, quirk, messages, options):
    send(chat, messages, **options)
    simulator.quirks = {quirk}
    with pytest.raises(openai.BadRequestError):
        send(chat, messages, **options)


@pytest.mark.parametrize(
    ("quirk", "text", "appears"),
    [
        ("stop_with_calls", '"finish_reason": "stop"', True),
        ("index_zero", '"index": 1', False),
        ("repeated_ids", '"look:1"', True),
        ("no_arguments", '{"name": "look"}', True),
        ("no_usage", "prompt_tokens", False),
        ("comments", ": PROCESSING", True),
    ],
)
def test_a_quirk_shows_on_the_wire(simulator, chat, quirk, text, appears):
    for simulator.quirks, expected in [((), not appears), ({quirk}, appears)]:
        raw = send(chat.with_raw_response, stream=True, stream_options={"include_usage": True})
        assert (text in raw.http_response.read().decode()) == expected


def test_the_forms_of_an_error(simulator, chat):
    simulator.window = 1
    with pytest.raises(openai.BadRequestError) as error:
        send(chat)
    assert error.value.code == "context_length_exceeded"
    simulator.quirks = {"context_size_error", "errors_as_200"}
    assert send(chat).error["type"] == "exceed_context_size_error"


def test_quirks_are_checked_and_reset(simulator):
    with pytest.raises(ValueError, match="index_zero"):
        simulator.quirks = {"index0"}
    simulator.quirks = {"comments"}
    simulator.reset()
    assert simulator.quirks == set()
