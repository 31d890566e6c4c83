"""Real replies and histories, recorded by public projects, come through the library sound."""

import json
from pathlib import Path

import pytest

from agentscratch import Reply, repair
from agentscratch._wire.stream import ReplyBuilder
from agentscratch.loop import Step
from agentscratch.sim import lint

WIRE = Path(__file__).parents[3] / "shared" / "wire" / "exchanges.jsonl"
pytestmark = pytest.mark.skipif(not WIRE.exists(), reason="no recordings in ../shared/wire")


@pytest.fixture(scope="module")
def accepted():
    with WIRE.open(encoding="utf-8") as lines:
        return [each for each in map(json.loads, lines) if each["status"] == 200]


def reply_of(exchange):
    if "sse_text" not in exchange:
        return Reply(exchange["response"]["content"], exchange["response"]["stop_reason"])
    builder = ReplyBuilder()
    for line in exchange["sse_text"].split("\n"):
        if line.startswith("data:"):
            builder.add(json.loads(line[5:]))
    return Reply(*builder.finish())


def resumed_calls(exchange, reply):
    """The calls to server tools in the request that get their results in the reply."""
    answered = {block["tool_use_id"] for block in reply["content"] if "tool_use_id" in block}
    contents = [message["content"] for message in exchange["request"]["messages"]]
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    calls = [block for block in blocks if block.get("id") in answered]
    return [Reply(calls).message] if calls else []


def test_every_reply_becomes_a_history_that_lint_passes(accepted):
    assert len(accepted) == 379
    for exchange in accepted:
        history = [{"role": "user", "content": "Go."}]
        message = reply_of(exchange).message
        history += resumed_calls(exchange, message)
        history += Step(message, history).messages()
        assert lint({"messages": history}) == [], exchange["source"]
        assert repair(history) == history, exchange["source"]


def test_repair_keeps_every_accepted_history_valid(accepted):
    checked = 0
    for exchange in accepted:
        messages = exchange["request"]["messages"]
        if not exchange["source"].get("elided") and all(m["role"] != "system" for m in messages):
            repaired = repair(messages)
            assert lint({"messages": repaired}) == [], exchange["source"]
            assert "outcome unknown" not in json.dumps(repaired), exchange["source"]
            checked += 1
    assert checked > 300
