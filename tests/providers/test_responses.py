"""`OpenAIClient` on the Responses API, against small mocks of it."""

import pytest
from canned_replies import USE_RESPONSES, bodies, error, events, stream, whole

from agentscratch import Agent, ContextFull, ProviderError, Stop, Usage
from agentscratch.providers._quirks import RESPONSES, known_quirks
from agentscratch.sim import lint

HELLO = [{"role": "user", "content": "Hello"}]
SUMMARY = [{"type": "summary_text", "text": text} for text in ("Six sevens.", "Use the tool.")]
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": SUMMARY, "encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "multiply"}
CALL["arguments"] = '{"a": 6, "b": 7}'
USAGE = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 9}


def multiply(a: int, b: int) -> int:
    return a * b


def said(text, phase="final_answer"):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    fields = {"id": f"msg_{phase}", "role": "assistant", "status": "completed", "phase": phase}
    return {"type": "message", "content": content, **fields}


def reply(*items, status="completed", **fields):
    "A stream of these items. With no `status`, it breaks off after them."
    response = {"id": "resp_1", "model": "gpt-5.6-sol"}
    sent = [{"type": "response.created", "response": response}]
    for item in items:
        for index, part in enumerate(item.get("summary", [])):
            kind = "response.reasoning_summary_text.delta"
            sent.append({"type": kind, "delta": part["text"], "summary_index": index})
        for part in item.get("content", []):
            text, kind = part.get("text") or part["refusal"], f"response.{part['type']}.delta"
            sent += [{"type": kind, "delta": x, "item_id": item["id"]} for x in (text[0], text[1:])]
        sent.append({"type": "response.output_item.done", "item": item})
    ending = response | {"status": status, "usage": USAGE, "output": items} | fields
    return events(*sent, *[{"type": f"response.{status}", "response": ending}] * bool(status))


@pytest.fixture
def gpt(canned):
    "Like `canned`, for a model whose first request is turned away from chat completions."

    def make(*responses, **options):
        return canned(USE_RESPONSES, *responses, model="gpt-5.6", **options)

    return make


@pytest.mark.parametrize(
    ("host", "model", "at_once"),
    [
        *(("api.openai.com", m, True) for m in ("gpt-5.6", "gpt-5.6-sol", "gpt-5.10", "gpt-6")),
        *(("api.openai.com", m, False) for m in ("gpt-5", "gpt-5.4-mini", "gpt-4o", "o3")),
        ("api.openai.com", "gpt-35-turbo", False),
        ("eu.api.openai.com", "gpt-6.1-mini", True),
        ("gateway.example", "gpt-6", False),
    ],
)
def test_which_models_start_on_responses(host, model, at_once):
    quirks = known_quirks(f"https://{host}/v1", model)
    assert any(RESPONSES in quirk({}) for quirk in quirks) == at_once


def test_a_run_with_tools_carries_its_reasoning(gpt):
    first = THOUGHT, said("One moment.", "commentary"), CALL
    client, seen = gpt(reply(*first), reply(said("42.")), effort="high")
    agent = Agent(client, tools=[multiply], system="Be exact.")
    run = list(agent.stream("Go."))
    result = run[-1].result
    assert (result.stop, result.text, result.usage) == (Stop.DONE, "42.", Usage(80, 18, 0, 120))
    thinking = [event.text for event in run if event.kind == "thinking_delta"]
    assert thinking == ["Six sevens.", "\n\nUse the tool."] and lint(agent.history) == []
    assert [request.path for request in seen] == ["/v1/chat/completions", *["/v1/responses"] * 2]
    body = bodies(seen)[2]
    [tool] = body.pop("tools")
    assert (tool["type"], tool["name"], tool["strict"]) == ("function", "multiply", False)
    assert body == {
        "model": "gpt-5.6",
        "input": [
            {"role": "system", "content": "Be exact."},
            {"role": "user", "content": "Go."},
            *first,
            {"type": "function_call_output", "call_id": "call_1", "output": "42"},
        ],
        "reasoning": {"effort": "high", "summary": "auto"},
        "include": ["reasoning.encrypted_content"],
        "max_output_tokens": 8000,
        "store": False,
        "stream": True,
    }


def answered(message):
    calls = [block for block in message["content"] if block["type"] == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": c["id"], "content": "42"} for c in calls]
    return [*HELLO, message, {"role": "user", "content": results}]


@pytest.mark.parametrize("change", ["no thinking", "other text", "a call fewer", "not sealed"])
def test_a_reply_that_cannot_go_back_as_it_came_has_no_ids(gpt, change):
    thought = THOUGHT | {"encrypted_content": None} if change == "not sealed" else THOUGHT
    second = CALL | {"id": "fc_2", "call_id": "call_2"}
    client, seen = gpt(reply(thought, said("My secret.", "commentary"), CALL, second))
    blocks = client(HELLO).message["content"]
    blocks = {
        "no thinking": [block for block in blocks if block["type"] != "thinking"],
        "other text": [b | {"text": "Hidden."} if "text" in b else b for b in blocks],
        "a call fewer": blocks[:-1],
    }.get(change, blocks)
    client(answered({"role": "assistant", "content": blocks}))
    items = bodies(seen)[2]["input"]
    assert not any("id" in item for item in items) and items[2]["call_id"] == "call_1"
    assert items[1]["content"] == ("Hidden." if change == "other text" else "My secret.")


def test_its_reasoning_is_not_sent_to_chat_completions(gpt, canned):
    other, seen = canned(stream({"content": "Hi"}))
    other(answered(gpt(reply(THOUGHT, CALL))[0](HELLO).message))
    assert bodies(seen)[0]["messages"][1].keys() == {"role", "content", "tool_calls"}


@pytest.mark.parametrize(
    "options",
    [
        {"tool_choice": {"type": "function", "function": {"name": "multiply"}}, "verbosity": "low"},
        {"tool_choice": {"type": "function", "name": "multiply"}, "text": {"verbosity": "low"}},
    ],
    ids=["chat", "responses"],
)
def test_options_in_either_form_and_an_output_format(gpt, options):
    search, schema = {"type": "web_search"}, {"type": "object"}
    options = options | {"tools": [search], "reasoning": {"summary": None, "mode": "pro"}}
    client, seen = gpt(reply(said("{}")), options=options, effort="low")
    Agent(client._with_output_format(schema), tools=[multiply]).run("Go.")
    body = bodies(seen)[1]
    form = {"type": "json_schema", "name": "answer", "schema": schema, "strict": True}
    assert body["text"] == {"format": form, "verbosity": "low"} and body["tools"][1] == search
    assert body["tool_choice"] == {"type": "function", "name": "multiply"}
    assert body["reasoning"] == {"effort": "low", "mode": "pro"}


def test_attachments(gpt):
    client, seen = gpt(reply(said("Seen.")))
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    pdf = {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}
    client([{"role": "user", "content": [image, {"type": "document", "source": pdf}]}])
    picture, file = bodies(seen)[1]["input"][0]["content"]
    assert (picture["type"], picture["image_url"]) == ("input_image", image["source"]["url"])
    assert (file["type"], file["file_data"]) == (
        "input_file",
        "data:application/pdf;base64,JVBERg==",
    )


def test_an_unverified_organisation_goes_without_summaries(gpt):
    refused = error("Your organization must be verified to generate reasoning summaries.")
    client, seen = gpt(refused, reply(said("Hi")))
    assert client(HELLO).text == client(HELLO).text == "Hi"
    assert ["reasoning" in body for body in bodies(seen)[1:]] == [True, False, False]


def test_two_messages_stay_apart_and_the_reply_is_named(gpt):
    answer = gpt(reply(said("Well.", "commentary"), said("Hi")))[0](HELLO)
    assert (answer.text, answer.id, answer.model) == ("Well.\n\nHi", "resp_1", "gpt-5.6-sol")


def cut(reason, *items):
    return reply(*items, status="incomplete", incomplete_details={"reason": reason})


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (cut("max_output_tokens", THOUGHT), "max_tokens"),
        (cut("max_output_tokens", THOUGHT, CALL), "max_tokens"),
        (cut("content_filter", said("Half")), "refusal"),
        (reply(said("-") | {"content": [{"type": "refusal", "refusal": "No."}]}), "refusal"),
        (reply(CALL | {"arguments": '{"a'}), "schema_enforcement_failed"),
        (whole(200, {"status": "completed", "output": [THOUGHT, CALL]}), "tool_use"),
    ],
)
def test_stop_reasons(gpt, response, reason):
    answer = gpt(response, max_tokens=16)[0](HELLO)
    assert (answer.stop_reason, bool(answer.stop_details)) == (reason, reason == "refusal")


@pytest.mark.parametrize(
    "outage",
    [
        reply(said("Half"), status=None),
        reply(status="failed", error={"code": "server_error", "message": "Oops."}),
        events({"type": "error", "code": "rate_limit_exceeded", "message": "Try again in 2s."}),
        events({"type": "response.output_item.done"}),
        events([]),
    ],
)
def test_an_outage_is_retried(gpt, outage):
    assert gpt(outage, reply(said("Hi")))[0](HELLO).text == "Hi"


@pytest.mark.parametrize(
    ("code", "kind"), [("context_length_exceeded", ContextFull), ("invalid_prompt", ProviderError)]
)
def test_a_lasting_failure_in_the_stream_is_raised(gpt, code, kind):
    client, seen = gpt(reply(status="failed", error={"code": code, "message": "No."}))
    with pytest.raises(kind, match="400: No."):
        client(HELLO)
    assert len(seen) == 2
