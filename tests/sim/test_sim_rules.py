"""Each rule, through `lint` and through the server."""

import marshal
import random

import pytest
from jsonschema import Draft202012Validator
from sim_helpers import MARK, assistant, post, request, result, schema, text, use, user

from agentscratch.sim import lint
from agentscratch.sim.rules.problems import ADVICE
from agentscratch.sim.rules.request import _is_plain

OLD = "claude-sonnet-4-5"
MANUAL = {"type": "enabled", "budget_tokens": 1024}
ASKED = [user("Go"), assistant(use())]


def answered(*blocks, **more):
    return request(*ASKED, user(*blocks), **more)


def with_schema(**fields):
    return request(tools=[{"name": "f", "input_schema": fields}])


REJECTED = [
    ("unanswered-call", "messages.1: `tool_use` ids were found without", answered("And?")),
    ("unanswered-call", "immediately after: a.", answered(text("Here"), result())),
    (
        "unanswered-call",
        "immediately after: b.",
        request(user("Go"), assistant(use(), use("b")), user(result())),
    ),
    ("unanswered-call", "immediately after: a.", request(*ASKED, model=OLD)),
    (
        "orphan-result",
        "messages.2.content.1: unexpected `tool_use_id`",
        answered(result(), result("b")),
    ),
    (
        "orphan-result",
        "blocks: a.",
        request(*ASKED, user(result()), assistant("Ok"), user(result())),
    ),
    ("duplicate-call", "ids must be unique", request(*ASKED, assistant(use()), user(result()))),
    ("duplicate-result", "must have a single result", answered(result(), result())),
    (
        "bad-id",
        "should match pattern",
        request(user("Go"), assistant(use("f:0")), user(result("f:0"))),
    ),
    (
        "bad-id",
        "should match pattern",
        request(user("Go"), assistant(use("a\n")), user(result("a\n"))),
    ),
    (
        "empty-text",
        "messages: text content blocks must be non-empty",
        request(user(text(""), text("x"))),
    ),
    ("empty-text", "system: text content blocks must be non-empty", request(system=[text("")])),
    ("blank-text", "non-whitespace text", request(user(" \n"))),
    ("blank-text", "non-whitespace text", request(system=" ")),
    ("empty-content", "non-empty content", request(user(""))),
    ("empty-content", "non-empty content", request(user())),
    ("empty-content", "at least one message", request() | {"messages": []}),
    ("empty-error", "cannot be empty", answered(result(content="", is_error=True))),
    ("empty-error", "cannot be empty", answered(result(content=[text("")], is_error=True))),
    (
        "unknown-field",
        "messages.2.content.0.tool_result.id: Extra inputs",
        answered(result(id="a")),
    ),
    ("unknown-field", "parsed_output: Extra inputs", request(user(text("x", parsed_output=None)))),
    ("unknown-field", "functions: Extra inputs", request(functions=[])),
    ("missing-field", "max_tokens: Field required", {"model": OLD, "messages": [user("x")]}),
    ("missing-field", "input_schema: Field required", request(tools=[{"name": "f"}])),
    ("missing-field", "input_schema.type: Field required", with_schema(properties={})),
    ("wrong-type", "content: Input should be a valid list", answered(result(content=42))),
    ("wrong-type", "content: Input should be a valid list", answered(result(content={"a": 1}))),
    ("wrong-type", "valid dictionary", answered(result(content=["ok"]))),
    ("wrong-type", "Input tag 'x' found using 'type'", request(user({"type": "x"}))),
    ("wrong-type", "Input tag 'function'", request(tools=[{"type": "function"}])),
    ("wrong-type", "valid integer", request(max_tokens=True)),
    ("wrong-type", "valid string", request(model=None)),
    ("wrong-type", "can only be in `assistant`", request(user(use()))),
    ("wrong-type", 'Unexpected role "tool"', request({"role": "tool", "content": "x"})),
    (
        "wrong-type",
        'Unexpected role "system"',
        request({"role": "system", "content": "x"}, user("x"), model=OLD),
    ),
    ("invalid-json", "no low surrogate", answered(result(content="caf\udce9"))),
    ("invalid-json", "not valid JSON", request(metadata={"user_id": float("nan")})),
    ("tool-name", "should match pattern", request(tools=[schema("a.b")])),
    ("tool-name", "should match pattern", request(tools=[schema("a" * 129)])),
    ("tool-name", "must be unique", request(tools=[schema("f"), schema("f")])),
    ("schema-root", "at the top level", with_schema(type="object", anyOf=[{}])),
    ("invalid-schema", "JSON schema is invalid", request(tools=[schema("f", a="int")])),
    ("invalid-schema", "Property keys", with_schema(type="object", properties={"a b": {}})),
    (
        "cache-marks",
        "Found 5",
        request(user(*[text("x", cache_control=MARK)] * 4), cache_control=MARK),
    ),
    ("cache-marks", "Found 5", answered(result(content=[text("x", cache_control=MARK)] * 5))),
    ("too-long", "200003 tokens > 200000 maximum", request(user("word" * 200_000), model=OLD)),
    ("prefill", "does not support assistant message prefill", request(user("x"), assistant("{"))),
    ("forced-tool", "not supported", request(tools=[schema("f")], tool_choice={"type": "any"})),
    (
        "forced-tool",
        "not supported",
        request(model=OLD, thinking=MANUAL, tool_choice={"type": "any"}),
    ),
    ("parameter", "temperature", request(temperature=0)),
    ("parameter", "thinking.type.enabled", request(thinking=MANUAL)),
    ("parameter", "top_p", request(top_p=0.5)),
    ("parameter", "top_k", request(top_k=5)),
    ("parameter", '"between_tools"', request(thinking={"type": "disabled"})),
    ("parameter", "between_tools", request(model=OLD, thinking={"type": "between_tools"})),
    ("parameter", "type.adaptive", request(model=OLD, thinking={"type": "adaptive"})),
    ("parameter", "max_tokens: 128001 > 128000", request(max_tokens=128_001)),
    ("parameter", "max_tokens: 64001 > 64000", request(model=OLD, max_tokens=64_001)),
    ("parameter", "effort level 'hard'", request(output_config={"effort": "hard"})),
    ("parameter", "the effort parameter", request(model=OLD, output_config={"effort": "low"})),
    ("parameter", "1024", request(model=OLD, thinking=MANUAL | {"budget_tokens": 1023})),
    ("parameter", "must be greater than", request(model=OLD, thinking=MANUAL, max_tokens=1024)),
]
WARNED = {
    "reused-id": request(*ASKED, user(result()), assistant(use()), user(result())),
    "text-after-call": request(user("Go"), assistant(use(), text("Done")), user(result())),
    "empty-reply": request(user("Go"), assistant(), user("Well?")),
    "empty-result-text": answered(result(content=[text("")])),
    "long-tool-name": request(tools=[schema("a" * 65)]),
    "system-first": request({"role": "system", "content": "Be brief."}, user("Go")),
}
ACCEPTED = {
    "neighbours": request(
        user("Go"), assistant(use(), use("b")), user(result("b")), user(result())
    ),
    "assistant first": request(assistant("Hi"), user("Hi")),
    "white space beside text": request(user(text(" "), text("x"))),
    "text after results": answered(result(), text("Go on")),
    "empty result": answered(result(content="")),
    "bare tool": with_schema(type="object"),
    "a pattern that Python lacks": with_schema(
        type="object", properties={"a": {"type": "string", "pattern": r"\p{L}"}}
    ),
    "dumped fields": request(
        user("Go"), assistant(text("x", citations=None), use(caller=None)), user(result())
    ),
    "four marks": request(user(*[text("x", cache_control=MARK)] * 3), cache_control=MARK),
    "system message": request(user("Go"), {"role": "system", "content": "Be brief."}),
    "old prefill": request(user("x"), assistant("{"), model=OLD, temperature=0),
    "paused turn": request(user("x"), assistant(use(type="server_tool_use"))),
    "effort and the longest reply": request(output_config={"effort": "max"}, max_tokens=128_000),
    "thinking off": request(model="claude-haiku-5-5", thinking={"type": "disabled"}),
    "default temperature": request(temperature=1.0),
    "unknown model": request(model="mine", temperature=0, tool_choice={"type": "any"}),
    "running call": request(
        *ASKED, user(result(status="running")), assistant("Ok"), user(result())
    ),
}


@pytest.mark.parametrize(("rule", "words", "body"), REJECTED, ids=[case[0] for case in REJECTED])
def test_rejected(simulator, rule, words, body):
    problems = lint(body)
    assert {(problem.rule, problem.severity) for problem in problems} == {(rule, "error")}
    assert words in problems[0].message
    answer = post(simulator, body)
    assert answer.status == 400
    assert answer.body == {
        "type": "error",
        "error": {"type": "invalid_request_error", "message": problems[0].message},
        "request_id": answer.headers["request-id"],
    }
    assert simulator.rejected == [problems[0].message]
    assert len(simulator.requests) == 1


@pytest.mark.parametrize("rule", WARNED)
def test_warned_and_served(simulator, rule):
    assert [(p.rule, p.severity) for p in lint(WARNED[rule])] == [(rule, "warning")]
    assert post(simulator, WARNED[rule]).status == 200


@pytest.mark.parametrize("case", ACCEPTED)
def test_accepted(simulator, case):
    assert lint(ACCEPTED[case]) == []
    assert post(simulator, ACCEPTED[case]).status == 200


@pytest.mark.parametrize("name", ["temperature", "top_p", "top_k"])
@pytest.mark.parametrize(("version", "status"), [("2023-06-01", 200), ("2026-10-21", 400)])
def test_the_newer_version_has_no_sampling_parameters(simulator, name, version, status):
    headers = {"x-api-key": "k", "anthropic-version": version}
    assert post(simulator, request(model=OLD, **{name: 1}), headers=headers).status == status
    assert simulator.rejected == [f"{name}: Extra inputs are not permitted"] * (status == 400)


def test_every_rule_has_a_case_and_advice():
    assert {case[0] for case in REJECTED} | set(WARNED) == set(ADVICE)


def test_path_is_as_written_and_message_as_merged():
    [problem] = lint([user("Go"), user(result())])
    assert problem.path == "messages.1.content.0"
    assert problem.message.startswith("messages.0.content.1: ")


def test_a_bare_history_may_end_with_text_but_not_with_a_call():
    history = [user("Hi"), assistant("Hello.")]
    assert lint(history) == lint({"messages": history}) == lint([]) == []
    assert [problem.rule for problem in lint(ASKED)] == ["unanswered-call"]


def test_a_fault_of_form_does_not_hide_the_others():
    history = [user(""), assistant(use(), use("b")), user(result(content=5))]
    assert {p.rule for p in lint(history)} == {"wrong-type", "empty-content", "unanswered-call"}


def test_what_json_cannot_hold():
    loop, deep = [], []
    loop.append(loop)
    for _ in range(100_000):
        deep = [deep]
    for value in (loop, deep, [user({1, 2})], request(system=b"bytes")):
        assert [problem.rule for problem in lint(value)] == ["invalid-json"]


JUNK = [
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    "",
    " ",
    "text",
    "tool_use",
    "thinking",
    "user",
    "assistant",
]
JUNK += ["\ud800", [], [[]], [None], {}, {"type": []}, {"type": "text"}, use(), [result()], MARK]


def copied(value):
    """A deep copy, many times faster than `copy.deepcopy`. Version 2 shares no parts."""
    return marshal.loads(marshal.dumps(value, 2))


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutants(seed, count):
    chance = random.Random(seed)
    thought = {"type": "thinking", "thinking": "Hm", "signature": "A" * 120}
    picture = {"type": "image", "source": {"type": "url", "url": "x"}}
    rich = request(
        user(text("What is 2 + 3?", cache_control=MARK), picture),
        assistant(thought, use(name="add", input={"a": 2, "b": 3})),
        user(result(content=[text("5")], is_error=False)),
        tools=[schema("add", a="number", b="number"), {"type": "bash_20250124", "name": "bash"}],
        system=[text("word" * 600)],
        thinking={"type": "adaptive", "block_binding": {}},
        tool_choice={"type": "auto"},
        stop_sequences=["x"],
        cache_control=MARK,
        stream=True,
    )
    for _ in range(count):
        holder = [copied(chance.choice([*ACCEPTED.values(), *[rich] * 20]))]
        for _ in range(chance.randint(1, 3)):
            parent, key = chance.choice(list(places(holder)))
            if parent is not holder and chance.random() < 0.25:
                del parent[key]
            else:
                parent[key] = copied(chance.choice(JUNK))
        yield holder[0]


def test_lint_never_raises_and_changes_nothing():
    rules = set()
    for body in mutants(seed=1, count=3000):
        before = copied(body)
        rules |= {problem.rule for problem in lint(body)}
        assert body == before
    assert len(rules) > 10 and rules <= set(ADVICE)


def test_only_valid_schemas_are_spared_the_full_check():
    fields = {"a": {"type": "string", "description": "A."}, "b": {"type": "integer"}}
    plain = {"type": "object", "properties": fields, "required": ["b", "a"]}
    checker = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    assert _is_plain(plain)
    for index in range(len(list(places([plain])))):
        for junk in (*JUNK, "a", "int", ["a", "a"], {"type": "string", "minLength": "1"}):
            parent, key = list(places(holder := [copied(plain)]))[index]
            parent[key] = junk
            assert not _is_plain(holder[0]) or checker.is_valid(holder[0]), holder


def test_the_server_agrees_with_lint_on_damaged_requests(simulator):
    for body in mutants(seed=2, count=600):
        answer = post(simulator, body)
        if any(problem.severity == "error" for problem in lint(body)):
            assert answer.status == 400, body
        elif isinstance(body, dict) and "model" in body:
            assert answer.status == 200 or "signature" in answer.error, body
