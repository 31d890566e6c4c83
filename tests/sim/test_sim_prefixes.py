"""What depends on everything before it: thinking signatures and the prompt cache."""

import pytest
from sim_helpers import MARK, MODEL, assistant, post, request, result, schema, text, user

from agentscratch.sim import Simulator, call, lint
from agentscratch.sim.prefixes import Prefix
from agentscratch.sim.serving.cache import Cache

THOUGHTS = [{"type": "thinking", "thinking": "One."}, {"type": "redacted_thinking"}]


def three_steps(simulator, model=MODEL):
    "A request whose messages 1, 3 and 5 each start with two thinking blocks."
    simulator.script("", *[[*THOUGHTS, "Next.", call("f", a=1, b=2)]] * 3)
    body = request(user("Go"), model=model, system="Be brief.", tools=[schema("f")])
    for _ in range(3):
        content = post(simulator, body).body["content"]
        body["messages"] += [assistant(*content), user(result(content[-1]["id"]))]
    return body


def blocks(body, index):
    return body["messages"][index]["content"]


def forget(body, *indexes):
    for index in indexes:
        del blocks(body, index)[:2]


@pytest.mark.parametrize(
    ("setting", "thinks"), [(None, False), ("between_tools", False), ("adaptive", True)]
)
def test_thinking_only_when_asked(simulator, setting, thinks):
    body = post(simulator, request(thinking=setting and {"type": setting})).body
    assert (body["content"][0]["type"] == "thinking") == thinks


@pytest.mark.parametrize(
    ("model", "setting", "thinks"),
    [
        ("claude-sonnet-5-5", None, True),
        ("claude-sonnet-5-5", "between_tools", False),
        ("claude-opus-5", None, True),
        ("claude-opus-5", "disabled", False),
        ("claude-opus-4-8", None, False),
        ("claude-opus-4-8", "adaptive", True),
        ("mine", None, False),
    ],
)
def test_thinking_as_the_model_would(simulator, model, setting, thinks):
    simulator.thinking = None
    body = post(simulator, request(model=model, thinking=setting and {"type": setting})).body
    assert (body["content"][0]["type"] == "thinking") == thinks


@pytest.mark.parametrize(
    "change",
    [
        lambda body: body.update(system="Be long."),
        lambda body: body["tools"].append(schema("g")),
        lambda body: body["messages"][0].update(content="Run"),
        lambda body: blocks(body, 2)[0].update(content="[cleared]"),
        lambda body: body["messages"].__delitem__(slice(1, 3)),
        lambda body: body.update(model="claude-opus-5-5"),
    ],
)
def test_a_change_unbinds_later_thinking_on_recent_models(simulator, change):
    body = three_steps(simulator)
    change(body)
    assert lint(body) == []
    assert "bound to a different conversation" in post(simulator, body).error
    lenient = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    assert post(simulator, body | {"thinking": lenient}).status == 200
    assert post(simulator, body | {"model": "claude-sonnet-4-6"}).status == 200
    forget(body, *range(1, len(body["messages"]), 2))
    assert post(simulator, body).status == 200


@pytest.mark.parametrize(
    "change",
    [
        lambda body: forget(body, 1),
        lambda body: forget(body, 5),
        lambda body: (blocks(body, 2)[0].update(content="[cleared]"), forget(body, 3, 5)),
        lambda body: body.update(system=[text("Be brief.", cache_control=MARK)], max_tokens=9),
        lambda body: blocks(body, 2)[0].update(content=[text("ok")], is_error=False),
        lambda body: blocks(body, 1)[3].update(input={"b": 2, "a": 1}, caller=None),
        lambda body: body["messages"].insert(2, assistant(blocks(body, 1).pop())),
    ],
)
def test_harmless_changes_even_on_another_server(simulator, change):
    body = three_steps(simulator)
    change(body)
    with Simulator() as other:
        assert post(other, body).status == 200


@pytest.mark.parametrize("model", [MODEL, "claude-sonnet-4-5"])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda latest: latest[0].update(thinking="Two."), "cannot be modified"),
        (lambda latest: latest.insert(0, latest.pop(1)), "cannot be modified"),
        (lambda latest: latest.pop(0), "cannot be modified"),
        (lambda latest: latest.pop(1), "cannot be modified"),
        (lambda latest: latest[0].update(signature=latest[0]["signature"][:-1]), "modified"),
        (lambda latest: latest[0].update(signature=""), "Invalid `signature`"),
    ],
)
def test_damaged_thinking(simulator, model, change, words):
    body = three_steps(simulator, model)
    change(blocks(body, 5))
    assert words in post(simulator, body).error


def test_empty_text_can_be_dropped_from_a_signed_reply(simulator):
    simulator.script("go", ["", *THOUGHTS, "Done."])
    content = post(simulator, request(user("Go"))).body["content"]
    assert post(simulator, request(user("Go"), assistant(*content[1:]), user("Hi"))).status == 200


def words(tokens, **more):
    "A block of exactly this many input tokens."
    return text("word" * (tokens - 3), **more)


def spent(simulator, body):
    usage = post(simulator, body).body["usage"]
    return tuple(usage[f"{kind}input_tokens"] for kind in ("cache_read_", "cache_creation_", ""))


def test_write_then_read_and_extend(simulator):
    first = request(user(words(10)), system=[words(600, cache_control=MARK)])
    assert spent(simulator, first) == (0, 600, 10)
    assert spent(simulator, first) == (600, 0, 10)
    second = request(user(words(10)), system=words(600)["text"], cache_control=MARK)
    assert spent(simulator, second) == (600, 10, 0)
    assert spent(simulator, second | {"cache_control": None}) == (0, 0, 610)
    assert spent(simulator, second | {"model": "claude-opus-5-5"}) == (0, 610, 0)
    assert spent(simulator, second | {"tools": [schema("f")]})[0] == 0
    simulator.reset()
    assert spent(simulator, second) == (0, 610, 0)


@pytest.mark.parametrize(("model", "minimum"), [(MODEL, 512), ("claude-haiku-4-5", 4096)])
def test_the_minimum(simulator, model, minimum):
    for size, written in [(minimum - 1, 0), (minimum, minimum)]:
        body = request(user(words(size)), model=model, cache_control=MARK)
        assert spent(simulator, body)[1] == written


@pytest.mark.parametrize(("added", "read"), [(19, 600), (20, 0)])
def test_the_lookback(simulator, added, read):
    spent(simulator, request(user(words(600)), cache_control=MARK))
    longer = request(user(words(600), *[words(4)] * added), cache_control=MARK)
    assert spent(simulator, longer)[0] == read


def test_an_outage_writes_nothing(simulator):
    body = request(user(words(600)), cache_control=MARK)
    simulator.fail("overloaded")
    post(simulator, body)
    assert spent(simulator, body) == (0, 600, 0)


@pytest.mark.parametrize(("ttl", "seconds"), [("5m", 300), ("1h", 3600)])
def test_entries_lapse_unless_they_are_read(ttl, seconds):
    now = 0
    cache = Cache(clock=lambda: now)
    body = request(user(words(600)), cache_control=MARK | {"ttl": ttl})
    written = cache.account(body, Prefix(body))["cache_creation"]
    assert written[f"ephemeral_{ttl}_input_tokens"] == 600
    for wait, read in [(seconds - 1, 600), (seconds - 1, 600), (seconds, 0)]:
        now += wait
        assert cache.account(body, Prefix(body))["cache_read_input_tokens"] == read


def test_a_picture_costs_the_same_at_any_size(simulator):
    source = {"type": "base64", "media_type": "image/png", "data": "AAAA" * 100_000}
    assert spent(simulator, request(user({"type": "image", "source": source}))) == (0, 0, 1603)
