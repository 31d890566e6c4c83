"""`OpenAIClient`'s settings, and the habits of particular hosts, in the words that they use."""

import json
import subprocess
import sys

import pytest
from canned_replies import bodies, error, events, fragment, stream, whole

from agentscratch import Agent, ContextFull, Limits, Prices, ProviderError, Stop
from agentscratch._wire.overflow import is_overflow
from agentscratch.course.bridge import Bridge
from agentscratch.providers import OpenAIClient
from agentscratch.providers._quirks import known_quirks
from agentscratch.sim import call, lint

HELLO = [{"role": "user", "content": "Hello"}]
HI = stream({"content": "Hi"})
CALL = stream(fragment('{"a": 6, "b": 7}', id="c"))
COUNTS = {"prompt_tokens": 100, "completion_tokens": 5}
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}


def multiply(a: int, b: int) -> int:
    return a * b


def test_effort_options_and_headers(canned):
    search = {"type": "browser_search"}
    options = {"seed": 1, "tools": [search], "tool_choice": "required", "stream_options": None}
    client, seen = canned(HI, effort="low", options=options, headers={"X-Title": "Shop"})
    Agent(client, tools=[multiply]).run("Go.")
    [body] = bodies(seen)
    assert (body["reasoning_effort"], body["seed"], body["tool_choice"]) == ("low", 1, "required")
    assert body["tools"][0]["function"]["name"] == "multiply" and body["tools"][1:] == [search]
    assert "stream_options" not in body and seen[0].headers["x-title"] == "Shop"


def test_a_choice_of_tool_is_not_sent_without_tools(canned):
    client, seen = canned(HI, options={"tool_choice": "required", "parallel_tool_calls": False})
    client(HELLO)
    assert bodies(seen)[0].keys() == {"model", "max_tokens", "messages", "stream", "stream_options"}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"effort": 3}, "effort"),
        ({"max_tokens": None}, "max_tokens"),
        ({"options": {"messages": []}}, "messages"),
        ({"options": {"max_output_tokens": 9}}, "give max_tokens"),
        ({"options": {"reasoning": "high"}}, "reasoning.*must be a dict"),
        ({"options": {"seed": {1}}}, "only JSON"),
        ({"headers": {"x": "a\nb"}}, "header x"),
    ],
)
def test_a_bad_extra_is_named(settings, said):
    with pytest.raises((TypeError, ValueError), match=said):
        OpenAIClient("any", base_url="http://127.0.0.1:1/v1", **settings)


def test_the_environments_headers_go_to_its_own_address(canned, monkeypatch):
    other, seen = canned(HI)
    variables = {"BASE_URL": other._connection.url, "API_KEY": "k", "ORG_ID": "o"}
    for name, value in (variables | {"PROJECT_ID": "p", "CUSTOM_HEADERS": "X-A: 1"}).items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    with OpenAIClient("any") as client:
        client(HELLO)
    names = ["authorization", "openai-organization", "openai-project", "x-a"]
    assert [seen[0].headers[name] for name in names] == ["Bearer k", "o", "p", "1"]


def test_no_sdk_is_imported(canned):
    url = canned(HI)[0]._connection.url
    program = (
        "import sys; from agentscratch.providers import OpenAIClient\n"
        f"print(OpenAIClient('m', base_url={url!r}, window=99)({HELLO}).text, "
        "{'openai', 'anthropic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "Hi set()\n"


def test_an_output_format_is_strict_unless_its_schema_is_refused(canned):
    refused = error("Invalid schema for response_format 'answer': 'required' is required")
    client, seen = canned(refused, HI, effort="low")
    client._with_output_format(SCHEMA)(HELLO), client(HELLO)
    strict, loose, plain = bodies(seen)
    form = {"name": "answer", "schema": SCHEMA, "strict": True}
    assert strict["response_format"] == {"type": "json_schema", "json_schema": form}
    assert loose["response_format"]["json_schema"] == form | {"strict": False}
    assert loose["reasoning_effort"] == "low" and "response_format" not in plain


@pytest.mark.parametrize(
    "thought",
    [
        lambda text: {"reasoning_content": text},
        lambda text: {"reasoning": text},
        lambda text: {
            "content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]
        },
    ],
    ids=["deepseek", "groq", "mistral"],
)
def test_thinking_streams_before_the_reply_is_whole(canned, thought):
    deltas = thought("Let me "), thought("see."), {"content": "Hi"}
    client, _ = canned(stream(*deltas, finish=None), stream(*deltas, id="r1", model="m-2"))
    seen = [e for e in Agent(client).stream("Go.") if e.kind.endswith(("delta", "retry", "lied"))]
    said = [("thinking_delta", "Let me "), ("thinking_delta", "see."), ("text_delta", "Hi")]
    assert [(e.kind, e.text) for e in seen[:3]] == said and seen[3].kind == "retry"
    reply = seen[-1].reply
    assert [block.get("thinking") for block in reply.content] == ["Let me see.", None]
    assert (reply.id, reply.model) == ("r1", "m-2")


def test_thinking_that_came_as_content_is_not_sent_back(canned):
    client, seen = canned(
        stream({"content": [{"type": "thinking", "thinking": "Hm"}]}, {"content": "Hi"})
    )
    client([*HELLO, client(HELLO).message, *HELLO])
    assert bodies(seen)[1]["messages"][1] == {"role": "assistant", "content": "Hi"}


def marks(body):
    return [i for i, message in enumerate(body["messages"]) if "cache_control" in str(message)]


def test_claude_behind_a_gateway_is_cached(canned):
    two = stream(*(fragment('{"a": 1, "b": 2}', index=i) for i in (0, 1)))
    client, seen = canned(two, CALL, HI, model="anthropic/claude-sonnet-4.6")
    agent = Agent(client, tools=[multiply], system="Be exact.")
    agent.run("Go.")
    assert [marks(body) for body in bodies(seen)] == [[0, 1], [0, 1, 4], [0, 4, 6]]
    part = {"type": "text", "text": "42", "cache_control": {"type": "ephemeral"}}
    assert bodies(seen)[2]["messages"][6]["content"] == [part]
    assert "cache_control" not in str(agent.history)


@pytest.mark.parametrize(
    ("model", "options"),
    [("openai/gpt-4o", None), ("anthropic/claude-x", {"cache_control": {"type": "ephemeral"}})],
)
def test_no_marks_for_another_model_or_over_the_users_plan(canned, model, options):
    client, seen = canned(HI, model=model, options=options)
    client(HELLO, system="Be exact.")
    assert marks(bodies(seen)[0]) == []


def test_a_gateway_that_refuses_cache_marks_gets_none(sim):
    sim.script("", call("multiply", a=6, b=7), "{result}")
    with OpenAIClient("anthropic/claude-x", base_url=sim.url + "/v1", api_key="k") as client:
        assert Agent(client, tools=[multiply], system="Be exact.").run("Go.").text == "42"
    assert len(sim.rejected) == 1


def test_effort_has_another_name_at_openrouter():
    [quirk] = known_quirks("https://openrouter.ai/api/v1", "openai/gpt-5.6")
    assert quirk({"reasoning_effort": "low"}) == {"reasoning": {"effort": "low"}}


@pytest.mark.parametrize(
    ("reported", "prices", "cost"),
    [
        ({"cost": 0.25}, None, 0.25),
        ({"cost": 0.25}, Prices(10_000, 0), 1),
        (
            {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}},
            None,
            2.25,
        ),
        ({"cost": 0, "is_byok": True}, None, None),
        ({"cost": {"total_cost": 1}}, None, None),
        ({"cost": -1}, None, None),
    ],
)
def test_a_reported_cost_is_used(canned, reported, prices, cost):
    client, _ = canned(stream({"content": "Hi"}, usage=COUNTS | reported), prices=prices)
    assert Agent(client).run("Go.").cost == cost


@pytest.mark.parametrize(("prices", "cost"), [(None, 0.25), ((10_000, 0), 1)])
def test_the_course_is_charged_the_reported_cost(canned, prices, cost):
    client, seen = canned(stream({"content": "Hi"}, usage=COUNTS | {"cost": 0.25}))
    request = {"model": "m", "max_tokens": 9, "messages": HELLO, "output_config": {"effort": "low"}}
    bridge, charges = Bridge(client._connection.url, None, "m", prices), []
    reply = bridge.answer("POST", "/v1/messages", json.dumps(request).encode(), charges.append)
    assert charges == [cost] and reply.json()["id"] and b"effort" not in seen[0].body


def test_gemini_goes_on_without_the_signatures_that_it_gave(canned):
    real = {"google": {"thought_signature": "real"}}

    def gemini(request):
        calls = [m["tool_calls"] for m in json.loads(request.body)["messages"] if "tool_calls" in m]
        if not all("extra_content" in each[0] for each in calls):
            message = "Function call is missing a thought_signature in functionCall parts."
            return whole(400, [{"error": {"code": 400, "message": message}}])
        return HI if len(calls) == 2 else stream(fragment('{"a":6,"b":7}', extra_content=real))

    client, seen = canned(gemini)
    first = Agent(client, tools=[multiply], limits=Limits(max_steps=1))
    first.run("Go.")
    prompt, reply, results = first.history
    pruned = [prompt, reply | {"content": reply["content"][-1:]}, results]
    assert Agent(client, tools=[multiply], history=pruned).run("Go on.").text == "Hi"
    sent = [m["tool_calls"][0] for m in bodies(seen)[-1]["messages"] if "tool_calls" in m]
    signatures = [each["extra_content"]["google"]["thought_signature"] for each in sent]
    assert signatures == ["skip_thought_signature_validator", "real"] and len(seen) == 4


def test_mistral_takes_a_prompt_after_a_run_that_stopped_at_a_limit(canned):
    def mistral(request):
        if "tool user" in " ".join(m["role"] for m in json.loads(request.body)["messages"]):
            return whole(400, {"message": "Unexpected role 'user' after role 'tool'"})
        return HI

    client, seen = canned(CALL, mistral)
    agent = Agent(client, tools=[multiply], limits=Limits(max_steps=1))
    assert agent.run("Go.").stop == Stop.MAX_STEPS
    assert agent.run("Well?").text == agent.run("Again.").text == "Hi"
    assert len(seen) == 4 and "OK" not in str(agent.history)


def too_large(requested, status=413):
    said = f"on tokens per minute (TPM): Limit 8000, Requested {requested}, please reduce"
    return error(f"Request too large for model `m` {said}", status, code="rate_limit_exceeded")


@pytest.mark.parametrize("status", [413, 429])
def test_max_tokens_shrinks_to_fit_a_minutes_allowance(canned, status):
    def groq(request):
        limit = json.loads(request.body)["max_tokens"]
        if 6000 + limit > 8000:
            return too_large(6000 + limit, status)
        usage = {"prompt_tokens": 6000, "completion_tokens": limit}
        return stream({"content": "Hi"}, finish="length", usage=usage)

    client, seen = canned(groq)
    assert client(HELLO).stop_reason == client(HELLO).stop_reason == "max_tokens"
    assert [body["max_tokens"] for body in bodies(seen)] == [8000, 1800] * 2


@pytest.mark.parametrize(("requested", "requests"), [(15_900, 1), (8_001, 2)])
def test_a_prompt_over_a_minutes_allowance_is_context_full(canned, requested, requests):
    client, seen = canned(too_large(requested))
    assert Agent(client).run("Go.").stop == Stop.CONTEXT_FULL and len(seen) == requests


@pytest.mark.parametrize("in_stream", [False, True])
@pytest.mark.parametrize(
    ("written", "told"),
    [
        ('{"name": "multiply", "arguments": {"a": 6}}', "b"),
        ('<function=multiply{"a": 6}>', "Not run"),
        ("", "Not run"),
    ],
)
def test_the_model_tries_again_after_groq_rejects_its_call(canned, written, told, in_stream):
    body = {"error": {"message": "No.", "code": "tool_use_failed", "failed_generation": written}}
    client, seen = canned(events(body) if in_stream else whole(400, body), CALL, HI)
    agent = Agent(client, tools=[multiply])
    assert agent.run("Go.").text == "Hi" and lint(agent.history) == []
    failed, worked = [m["content"] for m in bodies(seen)[2]["messages"] if m["role"] == "tool"]
    assert failed.startswith("Error: ") and told in failed and worked == "42"


def test_a_model_whose_calls_are_always_rejected_is_stopped(canned):
    client, seen = canned(error("No.", code="tool_use_failed"))
    assert Agent(client, tools=[multiply]).run("Go.").stop == Stop.NO_ANSWER and len(seen) == 3


@pytest.mark.parametrize(
    "message",
    [
        "Your request exceeded model token limit: 262144 (requested: 291351)",
        "prompt too long; exceeded max context length by 100 tokens",
        "the input length exceeds the context length",
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "The input (516368 tokens) is longer than the model's context length (262144 tokens).",
        "invalid params, context window exceeds limit",
        "Prompt exceeds max length",
        "Please reduce the length of the messages or completion.",
    ],
)
def test_overflow_in_each_hosts_words(canned, message):
    with pytest.raises(ContextFull):
        canned(error(message))[0](HELLO)


@pytest.mark.parametrize(
    "message",
    [
        "Too many tokens, please wait before trying again.",
        "Rate limit reached on tokens per minute (TPM): Limit 5000, Used 5747, Requested 4251.",
        "max_tokens is too large: 99999. This model supports at most 16384 completion tokens.",
        "Invalid 'tools[0].function.name': string too long.",
    ],
)
def test_other_limits_are_not_overflow(message):
    assert not is_overflow(message)


@pytest.mark.parametrize(
    ("fields", "wait"),
    [
        ({"message": "Quota exceeded. Please retry in 34.5s."}, 34.5),
        ({"message": "Limit 5000, Used 5747, Requested 4251. Please try again in 7.5s."}, 7.5),
        ({"message": "Quota exceeded.", "details": [{"retryDelay": "21s"}]}, 21),
    ],
)
def test_a_wait_given_only_in_the_body(canned, waits, fields, wait):
    assert canned(whole(429, [{"error": fields}]), HI)[0](HELLO).text == "Hi"
    assert waits == [wait]


@pytest.mark.parametrize(
    ("choice", "category", "explanation"),
    [
        ({"delta": {"refusal": "I can't."}, "finish_reason": "stop"}, None, "I can't."),
        ({}, "content_filter", None),
        ({"native_finish_reason": "SAFETY"}, "SAFETY", None),
        ({"content_filter_results": {"hate": {"filtered": True}, "other": {}}}, "hate", None),
    ],
)
def test_a_refusal_keeps_its_reason(canned, choice, category, explanation):
    client, _ = canned(events({"choices": [{"finish_reason": "content_filter"} | choice]}))
    details = {"type": "refusal", "category": category, "explanation": explanation}
    assert client(HELLO).stop_details == details
    result = Agent(client).run("Go.")
    assert result.stop == Stop.REFUSAL and (category or explanation) in result.detail


def ollama(read, delta=None, fingerprint="fp_ollama"):
    usage = {"prompt_tokens": read, "completion_tokens": 1}
    return stream(delta or {"content": "Hi"}, usage=usage, system_fingerprint=fingerprint)


@pytest.mark.parametrize(
    "text", ["The fox jumps over the dog. " * 100, "今天天气很好。" * 200], ids=len
)
def test_a_prompt_that_ollama_cut_is_context_full(canned, text):
    result = Agent(canned(ollama(256))[0]).run(text)
    assert (result.stop, result.text) == (Stop.CONTEXT_FULL, "")
    assert "OLLAMA_CONTEXT_LENGTH" in result.detail


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("word " * 250, ollama(256)),
        ("Hi" + " " * 9000 + "-" * 9000, ollama(256)),
        ("word " * 900, ollama(256, fingerprint="another")),
        ("word " * 900, ollama(0)),
        ("भाषाएँ " * 250, ollama(256)),
        ("ありがとうございます。" * 125, ollama(256)),
    ],
    ids=["one-token-words", "long-tokens", "another-server", "no-count", "vowel-signs", "kana"],
)
def test_a_low_count_is_not_always_a_cut(canned, text, reply):
    assert Agent(canned(reply)[0]).run(text).stop == Stop.DONE


@pytest.mark.parametrize(
    ("counts", "stop"),
    [
        ([200, 230, 260], Stop.DONE),
        ([200, 60, 90], Stop.DONE),  # a template that lists the tools only after a prompt
        ([200, 230, 225], Stop.CONTEXT_FULL),
    ],
)
def test_a_conversation_that_grows_while_its_count_shrinks_was_cut(canned, counts, stop):
    asks = fragment('{"a": 6, "b": 7}')
    client, _ = canned(*map(ollama, counts, [asks, asks, None]))
    assert Agent(client, tools=[multiply]).run("Go.").stop == stop


def test_reasoning_that_a_template_drops_is_not_a_cut(canned):
    asks = fragment('{"a": 6, "b": 7}') | {"reasoning": "Hm. " * 200}
    client, _ = canned(ollama(20, asks), ollama(440), ollama(60))
    agent = Agent(client, tools=[multiply], limits=Limits(max_steps=1))
    assert [agent.run("Go.").stop for _ in range(3)][1:] == [Stop.DONE] * 2


def test_a_complaint_that_its_remedy_does_not_answer_is_raised(canned):
    client, seen = canned(error("stream_options is wrong"))
    with pytest.raises(ProviderError, match="stream_options"):
        client(HELLO)
    assert len(seen) == 2
