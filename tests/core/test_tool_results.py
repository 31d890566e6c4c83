import asyncio
import base64
import sqlite3
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest
from library_helpers import add, goes_on, results, text, use

from agentscratch import Agent, Limits, ProviderError, Reply, ToolResult, tool
from agentscratch.sim import call

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(50)).decode()


def image(data=PNG, media_type="image/png"):
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


@pytest.fixture
def outcome(sim, client):
    """The result that the model gets for one call, in a run that must reach its answer."""

    def outcome(function, asked=None, **options):
        sim.script("go", asked or call("it"), "Finished.")
        agent = Agent(client, tools=[tool(function, name="it")], **options)
        assert agent.run("go").stop == "done"
        (result,) = results(agent)
        goes_on(agent, sim)
        return result

    return outcome


@pytest.mark.parametrize(
    ("asked", "advice"),
    [
        (call("nope"), "The tools are: it"),
        (call("it", a=1), "b: Missing"),
        (call("it", a=1, b=2, c=3), "c: No such argument"),
        (call("it", a="x", b=2), "a: Input should be a valid integer"),
    ],
)
def test_a_wrong_call_is_told_how_to_correct_itself(outcome, asked, advice):
    result = outcome(add, asked)
    assert result["is_error"] and advice in result["content"]


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize("style", ["plain", "timed", "async"])
@pytest.mark.parametrize("error", [ValueError(), SystemExit(2), OSError("\udce9"), Unprintable()])
def test_an_exception_is_a_result(outcome, error, style, caplog):
    caplog.set_level("CRITICAL", "agentscratch")  # xdist cannot carry a surrogate in a report

    def fail():
        raise error

    async def fail_later():
        fail()

    limits = Limits(tool_seconds=30 if style == "timed" else None)
    result = outcome(fail_later if style == "async" else fail, limits=limits)
    assert result["is_error"] and type(error).__name__ in result["content"]


def test_an_async_tool_that_is_cancelled_is_a_result(outcome):
    async def cancelled():
        raise asyncio.CancelledError

    assert outcome(cancelled)["is_error"]


@dataclass
class Parcel:
    due: date


LOOPED = []
LOOPED.append(LOOPED)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, "(no output)"),
        (" \n", "(no output)"),
        (0, "0"),
        (False, "false"),
        ([], "[]"),
        ({"a": [1, None], (1, 2): "é"}, '{"a": [1, null], "[1, 2]": "é"}'),
        (Parcel(date(2027, 1, 4)), '{"due": "2027-01-04"}'),
        (b"caf\xe9", "caf\\xe9"),
        ("caf\udce9", "caf\ufffd"),
        ({"caf\udce9": {"\ud800"}}, '{"caf\ufffd": ["\ufffd"]}'),
        ({"x": float("nan"), "y": Decimal("1.10")}, '{"x": "nan", "y": "1.10"}'),
        ([text("data, not a block")], '[{"type": "text", "text": "data, not a block"}]'),
        (LOOPED, "[[[[[[[...]]]]]]]"),
    ],
    ids=ascii,
)
def test_any_return_value_is_valid_text(outcome, value, expected):
    result = outcome(lambda: value)
    assert (result["content"], "is_error" in result) == (expected, False)


def test_a_value_that_cannot_be_shown_is_not_reported_as_a_failed_call(outcome):
    result = outcome(lambda: 10 ** (sys.get_int_max_str_digits() + 1))
    assert "The tool ran" in result["content"]


def test_a_tool_may_hold_a_sqlite_connection(outcome):
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    assert outcome(lambda: database.execute("select 1 as n").fetchall())["content"] == '[{"n": 1}]'
    database.close()


def test_ten_megabytes_keep_their_head_and_tail(outcome):
    content = outcome(lambda: "HEAD" + "x" * (10_000_000 - 8) + "TAIL")["content"]
    assert content.startswith("HEAD") and content.endswith("TAIL")
    assert "9,900,000 characters cut" in content and len(content) < 100_100


def test_blocks_pass_through_and_their_text_is_clipped(outcome):
    made = ToolResult([text("a" * 900), text(""), image(), text("b" * 100)])
    first, picture, last = outcome(lambda: made, limits=Limits(result_chars=100))["content"]
    assert picture == image()
    assert "810 characters cut" in first["text"] and "90 characters cut" in last["text"]


@pytest.mark.parametrize(
    "block",
    [
        image("not base64"),
        image(media_type="image/jpeg"),
        image(media_type="image/bmp"),
        {"a": 1},
        {"type": "image", "source": {"type": "url"}},
    ],
)
def test_a_bad_block_never_reaches_the_history(outcome, block):
    result = outcome(lambda: ToolResult([block]))
    assert result["is_error"] and "ValueError" in result["content"]


def test_a_tool_cannot_change_the_history_through_its_arguments(outcome, sim):
    def drain(items):
        items.clear()

    made = tool(drain, input_schema={"type": "object"})
    assert "is_error" not in outcome(made, call("it", items=[1, 2]))
    assert sim.requests[-1]["messages"][1]["content"][-1]["input"] == {"items": [1, 2]}


def test_stray_fields_are_dropped_and_a_text_document_is_clipped(outcome):
    source = {"type": "text", "media_type": "text/plain", "data": "x" * 5000}
    made = [image() | {"alt": "A lamp"}, {"type": "document", "source": source, "filename": "a"}]
    picture, document = outcome(lambda: ToolResult(made), limits=Limits(result_chars=100))[
        "content"
    ]
    assert picture == image() and "4,900 characters cut" in document["source"]["data"]


@pytest.mark.parametrize("complaint", ["Could not process image", "Your credit is too low"])
def test_an_attachment_that_only_the_api_can_fault_is_taken_out(complaint):
    def model(messages, system, tools):
        if PNG in str(messages):
            raise ProviderError(complaint, status=400)
        return Reply([use("a", "look") if len(messages) == 1 else text("No picture, then.")])

    agent = Agent(model, tools=[tool(lambda: ToolResult([text("Taken."), image()]), name="look")])
    if "image" in complaint:
        assert agent.run("Look.").stop == "done"
        kept, note = results(agent)[0]["content"]
        assert kept == text("Taken.") and complaint in note["text"]
    else:
        with pytest.raises(ProviderError):
            agent.run("Look.")
        assert image() in results(agent)[0]["content"]
