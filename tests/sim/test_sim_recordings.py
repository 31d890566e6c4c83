"""Requests that were sent to the real API, with what it answered."""

import json
from pathlib import Path

import pytest
from sim_helpers import post

from agentscratch.sim import lint

RECORDINGS = Path(__file__).parents[3] / "shared" / "wire" / "exchanges.jsonl"
# These turn on beta headers or a file's content, which no rule here covers.
UNCOVERED = ("container:", "Input tag 'file'", "file format is invalid")


@pytest.fixture(scope="module")
def exchanges():
    if not RECORDINGS.exists():
        pytest.skip("the recorded API traffic is not in ../shared/wire")
    with RECORDINGS.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def test_what_the_api_accepted_is_accepted(exchanges, simulator):
    accepted = [exchange for exchange in exchanges if exchange["status"] == 200]
    assert accepted
    for exchange in accepted:
        errors = [p for p in lint(exchange["request"]) if p.severity == "error"]
        assert errors == [], exchange["source"]
        assert post(simulator, exchange["request"]).status == 200, exchange["source"]


def test_what_the_api_refused_is_refused_in_its_words(exchanges, simulator):
    refused = [exchange for exchange in exchanges if exchange["status"] in (400, 404)]
    covered = [e for e in refused if not any(words in str(e["response"]) for words in UNCOVERED)]
    assert covered
    for exchange in covered:
        answer, real = post(simulator, exchange["request"]), exchange["response"]["error"]
        assert (answer.status, answer.body["error"]["type"]) == (exchange["status"], real["type"])
        assert real["message"].startswith(answer.error)
