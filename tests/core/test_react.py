"""The ready-made calculator and search."""

import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from library_helpers import goes_on, results

from agentscratch import Agent, ToolError
from agentscratch.react import calculator, passages_in, search_tool
from agentscratch.sim import call


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("79900 * 3 * 0.9", 215730.0),
        (" 2+2", 4),
        ("\t1 +\r\n 2\n", 3),
        ("7%3", 1),
        ("7 % -3", -2),
        ("-2**2", -4),
        ("2**-2", 0.25),
        ("(-8)**2.0", 64.0),
        ("10**999", 10**999),
        ("(-1)**(10**999)", 1),
        ("0**(10**999)", 0),
        ("0.5**5000", 0.0),
        ("1.0000000000000002**2", 1.0000000000000004),
        ("+".join(["1"] * 200), 200),
    ],
    ids=lambda value: str(value)[:24],
)
def test_arithmetic(expression, value):
    assert repr(calculator(expression)) == repr(value)


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("(((9**99)**99)**99)**99", "too large"),
        ("9**9**9**9", "too large"),
        ("(-2)**(10**999)", "too large"),
        ("10**1000", "too large"),
        ("10**600 * 10**600 * 0", "too large"),
        ("9" * 1001, "too large"),
        ("1e308*10", "too large"),
        ("1e999 - 1e999", "too large"),
        ("2.0**1024", "too large"),
        ("10**400 / 3", "too large"),
        ("(-8)**0.5", "not a real number"),
        ("2j", "not a real number"),
        ("True+1", "True is not a number"),
        ("'a' * 10**9", "not a number"),
        ("1/0", "Division by zero"),
        ("1 % 0", "Division by zero"),
        ("0**-5000", "Division by zero"),
        ("price * 3", "no names"),
        ("__import__('os')", "no names"),
        ("round(1.55, 1)", "functions"),
        ("(1).real", "Use only"),
        ("1 << 10**9", "Use only"),
        ("~1", "Use only"),
        ("2 # 3", "Use only"),
        ("2^3", r"Write \*\*"),
        ("79,900*3", "without commas"),
        ("1,050", "without commas"),
        ("100 - 10% + 5", "write 0.1"),
        ("100 - 10 % + 5", "write 0.1"),
        ("100 - 10 % - 5", "write 0.1"),
        ("100-10%-5", "write 0.1"),
        ("200 * 10%", "write 0.1"),
        ("10% of 200", "write 0.1"),
        ("", "could not be read"),
        ("3 × 4", "could not be read"),
        ("1\0", "could not be read"),
        ("\ud800", "could not be read"),
        ("1+" * 1000 + "1", "2,000 characters"),
        ("-" * 300 + "1", "too deeply"),
        ("-" * 1999 + "1", "too deeply|could not be read"),
        ("(" * 900 + "1" + ")" * 900, "could not be read"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_what_is_refused_says_why(expression, advice):
    with pytest.raises(ToolError, match=advice):
        calculator(expression)


def random_expression(rng, depth, numbers, operators):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(numbers)
    left, right = (random_expression(rng, depth - 1, numbers, operators) for _ in "lr")
    return rng.choice(["{}", "({})", "-({})"]).format(f"{left} {rng.choice(operators)} {right}")


def test_it_agrees_with_python():
    rng, agreed = random.Random(4), 0
    numbers = ["0", "1", "7", "-3", "79900", "0.1", "2.5e3", "2 ** 10", "9 ** 0.5", "4 ** -2"]
    for _ in range(2000):
        expression = random_expression(rng, 4, numbers, ["+", "-", "*", "/", "//", "%"])
        try:
            expected = eval(expression)
        except ZeroDivisionError:
            with pytest.raises(ToolError, match="Division by zero"):
                calculator(expression)
        else:
            assert repr(calculator(expression)) == repr(expected), expression
            agreed += 1
    assert agreed > 1000


def test_towers_of_powers_end_in_a_bounded_number_or_a_refusal():
    rng, refused = random.Random(4), 0
    numbers = ["0", "1", "-1", "2", "9", "99", "0.5", "1e308", "9" * 60]
    for _ in range(2000):
        expression = random_expression(rng, 4, numbers, ["**", "**", "*", "-", "//"])
        try:
            value = calculator(expression)
        except ToolError:
            refused += 1
        else:
            assert type(value) in (int, float) and abs(value) < 10**1000, expression
    assert 200 < refused < 1800


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.text("0123456789.e+-*/%() ,^j_'[]\n", max_size=12) | st.text(max_size=12))
def test_any_text_gives_a_number_or_a_tool_error(expression):
    try:
        value = calculator(expression)
    except ToolError as error:
        assert str(error)
    else:
        assert type(value) is int or math.isfinite(value)


PAGES = {
    "Nimbus 12": "A phone with a 6-inch screen. Price: 79,900.",
    "Delivery": "The price of the delivery is part of the price of the order.",
    "Warranty": "The warranty covers the battery for two years.",
    "Straße": "Unsere Adresse.",
    "保証": "電池の保証は二年です。",
}


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("NIMBUS prices?", "Nimbus 12"),
        ("phones", "Nimbus 12"),
        ("the the the battery", "Warranty"),
        ("strasse", "Straße"),
        ("電池", "保証"),
    ],
)
def test_the_best_passage_comes_first(query, title):
    assert search_tool(PAGES)(query).startswith(f"[{title}] ")


@pytest.mark.parametrize("query", ["zebra", "", "?!", ".*"])
def test_no_match_says_so(query):
    assert search_tool(PAGES)(query).startswith("No passage")
    assert search_tool({"?": "!"})(query).startswith("No passage")


def test_options_and_a_snapshot_of_the_documents():
    pages = dict(PAGES)
    search = search_tool(pages, name="shop", description="Our pages.", max_results=1)
    pages.clear()
    assert search("price") == f"[Delivery] {PAGES['Delivery']}"
    assert (search.name, search.schema["description"]) == ("shop", "Our pages.")
    assert search.read_only and calculator.read_only


def test_a_long_document_gives_only_the_passage_that_matches():
    filler = "Nothing of note is said here. " * 500
    found = search_tool({"Manual": f"{filler}The fuse is 5 amps. {filler}"})("fuse")
    assert "The fuse is 5 amps." in found and len(found) < 1020


@pytest.mark.parametrize("unit", ["x", "word ", "A sentence. ", "A paragraph.\r\n\r\n", "電"])
def test_passages_lose_nothing(unit):
    pieces = [each.removeprefix("[t] ") for each in passages_in({"t": unit * 2501})]
    assert "".join("".join(pieces).split()) == "".join(unit.split()) * 2501
    assert all(len(piece) <= 1001 and piece.endswith(unit.strip()) for piece in pieces)


@pytest.mark.parametrize(
    ("documents", "options", "error", "cause"),
    [
        (["a text"], {}, TypeError, "dict from titles"),
        ({"a": b"bytes"}, {}, TypeError, "'a' must be a string"),
        ({}, {}, ValueError, "nothing to search"),
        ({"a": " \n"}, {}, ValueError, "nothing to search"),
        (PAGES, {"max_results": 0}, ValueError, "max_results"),
        (PAGES, {"name": "my search"}, ValueError, "name"),
    ],
)
def test_bad_settings_are_named(documents, options, error, cause):
    with pytest.raises(error, match=cause):
        search_tool(documents, **options)


def test_an_agent_uses_both_and_reads_the_advice(sim, client):
    sums = [call("calculator", expression=f"{price} * 3 * 0.9") for price in ("79,900", "79900")]
    sim.script("three", call("search", query="Nimbus"), *sums, "{result}")
    agent = Agent(client, tools=[search_tool(PAGES), calculator], mask_errors=True)
    assert agent.run("Price three phones.").text == "215730.0"
    found, refused, _ = results(agent)
    assert "79,900" in found["content"]
    assert refused["is_error"] and refused["content"].startswith("Write numbers without commas")
    goes_on(agent, sim)
