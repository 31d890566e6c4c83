"""Real replies from ten OpenAI-compatible hosts, replayed through `OpenAIClient`."""

import json
from pathlib import Path

import pytest
from canned_replies import USE_RESPONSES, whole

from agentscratch import ProviderError
from agentscratch.sim import lint
from agentscratch.sim.serving.transport import Response

WIRE = Path(__file__).parents[3] / "shared" / "wire" / "openai.jsonl"
pytestmark = pytest.mark.skipif(not WIRE.exists(), reason="no recordings in ../shared/wire")
HELLO = [{"role": "user", "content": "Hello"}]


def accepted(route):
    records = map(json.loads, WIRE.read_text(encoding="utf-8").splitlines())
    return [record for record in records if (record["route"], record["status"]) == (route, 200)]


def served(record):
    if "sse_text" not in record:
        return whole(200, record["response"])
    return Response(200, [record["sse_text"].encode()], {"content-type": "text/event-stream"})


def objects(record):
    if "sse_text" not in record:
        return [record["response"]]
    lines = record["sse_text"].split("\n")
    return [json.loads(line[5:]) for line in lines if line.startswith("data:") and "{" in line]


def calls_in(reply):
    return [(block["name"], block["input"]) for block in reply.content if "input" in block]


def next_request(reply):
    ids = [block["id"] for block in reply.content if block["type"] == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": each, "content": "ok"} for each in ids]
    return [*HELLO, reply.message, {"role": "user", "content": results or "Go on."}]


def chat_contents(chunks):
    "The text and the calls, read in the plainest way."
    text, calls = "", {}
    for chunk in chunks:
        if written := chunk.get("error", {}).get("failed_generation"):
            calls[0] = [json.loads(written)["name"], json.dumps(json.loads(written)["arguments"])]
        for choice in chunk.get("choices", []):
            said = choice.get("message") or choice["delta"]
            content = said.get("content") or ""
            text += "".join(p if isinstance(p, str) else p.get("text", "") for p in content)
            for place, entry in enumerate(said.get("tool_calls") or []):
                call = calls.setdefault(place if "message" in choice else entry["index"], ["", ""])
                call[0] += entry["function"].get("name") or ""
                call[1] += entry["function"].get("arguments") or ""
    return text, [(name, json.loads(arguments or "{}") or {}) for name, arguments in calls.values()]


def test_every_chat_completion_comes_through_whole(canned):
    records = accepted("chat/completions")
    client, _ = canned(*map(served, records), max_retries=0)
    for record in records:
        reply, chunks = client(HELLO), objects(record)
        if chunks[-1].get("error", {}).get("failed_generation") == "":
            assert reply.stop_reason == "schema_enforcement_failed"
            continue
        assert (reply.text, calls_in(reply)) == chat_contents(chunks), record["source"]
        assert (reply.id, reply.model) == (chunks[0]["id"], chunks[0]["model"]), record["source"]
        if "cost" in (usage := chunks[-1].get("usage") or {}):
            assert reply.cost >= usage["cost"], record["source"]
        assert not reply.message["content"] or lint(next_request(reply)) == [], record["source"]
    assert len(records) == 431


def test_every_response_comes_through_whole_and_its_reasoning_goes_back(canned):
    records, now, carried = accepted("responses"), {}, 0
    client, seen = canned(USE_RESPONSES, lambda request: served(now["record"]), max_retries=0)
    for record in records:
        now["record"], last = record, objects(record)[-1]
        response = last.get("response", last)
        if response["status"] == "queued":  # a receipt for background work, with no reply in it
            with pytest.raises(ProviderError, match="queued"):
                client(HELLO)
            continue
        reply, output = client(HELLO), response["output"]
        texts = ["".join(p["text"] for p in i["content"]) for i in output if i["type"] == "message"]
        calls = [(i["name"], json.loads(i["arguments"])) for i in output if "call_id" in i]
        assert (reply.text, calls_in(reply)) == ("\n\n".join(texts), calls), record["source"]
        counts = response["usage"]["input_tokens"], response["usage"]["output_tokens"]
        assert counts in ((0, 0), (reply.usage.total_input_tokens, reply.usage.output_tokens))
        assert reply.stop_reason == ("tool_use" if calls else "end_turn")
        assert lint(next_request(reply)) == [], record["source"]
        if calls and any(item.get("encrypted_content") for item in output):
            client(next_request(reply))
            sent = json.loads(seen[-1].body)["input"][1 : -len(calls)]
            assert [(i["id"], "encrypted_content" in i) for i in sent] == [
                (i["id"], "encrypted_content" in i) for i in output
            ]
            carried += 1
    assert len(records) == 187 and carried > 20
