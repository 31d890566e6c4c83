from __future__ import annotations

import functools
import inspect
import sqlite3
from dataclasses import dataclass
from datetime import date
from enum import Enum
from typing import Annotated, Literal

import pytest
from library_helpers import add, user
from pydantic import BaseModel, Field

from agentscratch import ToolCall, tool
from agentscratch.sim import lint
from agentscratch.tools import Toolbox


class Colour(Enum):
    RED = "red"


@dataclass
class Point:
    x: int
    y: int = 0


class Tree(BaseModel):
    value: int
    children: list[Tree] = []


def run(function, **arguments):
    toolbox = Toolbox([function])
    request = {"messages": [user("Hi")], "tools": toolbox.schemas}
    assert lint(request) == []
    return toolbox.run(ToolCall("1", toolbox.schemas[0]["name"], arguments))


def received(annotation, value):
    got = []

    def keep(x):
        got.append(x)

    keep.__annotations__["x"] = annotation
    result = run(keep, x=value)
    return got[0] if got else result


def test_required_nullable_and_optional_are_three_things():
    def f(a: int | None, m: Literal["x", "y"], c: bool = False): ...

    assert tool(f).schema["input_schema"] == {
        "type": "object",
        "properties": {
            "a": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            "m": {"enum": ["x", "y"], "type": "string"},
            "c": {"type": "boolean", "default": False},
        },
        "required": ["a", "m"],
    }


@pytest.mark.parametrize(
    ("annotation", "sent", "expected"),
    [
        (int, "3", 3),
        (list[int], "[1,2]", [1, 2]),
        (str, '{"a":1}', '{"a":1}'),
        (str | None, "null", "null"),
        (str | list[int], "[1]", "[1]"),
        (bool, "false", False),
        (int | None, None, None),
        (Colour, "red", Colour.RED),
        (date, "2027-01-04", date(2027, 1, 4)),
        (Point, {"x": "1"}, Point(1)),
        (Point, '{"x": 1}', Point(1)),
        (list[Point], [{"x": 1, "y": 2}], [Point(1, 2)]),
        (tuple[int, str], [1, "a"], (1, "a")),
        (Tree, {"value": 1, "children": [{"value": 2}]}, Tree(value=1, children=[Tree(value=2)])),
    ],
)
def test_the_function_receives_real_values(annotation, sent, expected):
    value = received(annotation, sent)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        (int, "six"),
        (int, 1.5),
        (int, True),
        (float, "NaN"),
        (list[float], ["inf"]),
        (int, "true"),
        (list[int], [1, True]),
        (Point, {"x": False}),
        (str, 3),
        (bool, None),
        (Colour, "blue"),
        (Annotated[int, Field(gt=0)], 0),
    ],
)
def test_a_value_that_does_not_fit_is_refused(annotation, sent):
    result = received(annotation, sent)
    assert result.is_error and result.content.startswith("Invalid arguments. x")


def test_names_that_pydantic_reserves():
    def f(model_config: int, _id: int, schema: int, copy: int, json: int, self_: int = 0):
        return model_config + _id + schema + copy + json

    assert run(f, model_config=1, _id=2, schema=3, copy=4, json=5).content == "15"


def test_positional_only_parameters_and_field_defaults():
    def f(a: int, b: int = 5, /, *, c: int = Field(7, description="The third.", lt=10)):
        return [a, b, c]

    assert run(f, a=1).content == "[1, 5, 7]"
    assert run(f, a=1, c=10).is_error
    assert tool(f).schema["input_schema"]["properties"]["c"]["description"] == "The third."


def test_descriptions_come_from_the_docstring_and_annotations():
    def f(city: str, days: Annotated[int, "How far ahead."]):
        """Forecast the weather.

        Args:
            city: Where.

        Never guess the city.
        """

    schema = tool(f).schema
    assert schema["description"] == inspect.getdoc(f)
    described = [p["description"] for p in schema["input_schema"]["properties"].values()]
    assert described == ["Where.", "How far ahead."]


class Shop:
    def __init__(self, stock):
        self.stock = stock

    def plain(self, extra: int):
        return self.stock + extra

    @tool(read_only=True)
    def decorated(self, extra: int):
        return self.stock + extra

    def __call__(self, extra: int):
        "Count the stock."
        return self.stock + extra


def test_methods_and_callable_objects():
    for stock in (1, 2):
        shop = Shop(stock)
        for function in (shop.plain, shop.decorated, shop):
            assert run(function, extra="10").content == str(stock + 10)
    assert shop.decorated(1) == 3 and shop.decorated.read_only
    assert tool(shop).schema["description"] == "Count the stock."


def test_what_a_partial_fixes_is_hidden_and_cannot_be_overridden():
    fixed = functools.partial(tool(add, read_only=True, name="plus"), b=10)
    for function in (fixed, tool(tool(fixed), timeout=5)):
        made = tool(function)
        assert (made.name, made.read_only) == ("plus", True)
        assert made.schema["description"] == "Add two integers."
        assert list(made.schema["input_schema"]["properties"]) == ["a"]
        assert run(function, a=1).content == "11"
        assert "b: No such argument" in run(function, a=1, b=2).content


def test_a_decorated_function_is_still_a_function():
    made = tool(add)
    assert (made(1, b=2), made.__name__, made.__doc__) == (3, "add", add.__doc__)


def test_an_unresolvable_return_type_does_no_harm():
    def f(a: int) -> OnlyForTheTypeChecker:  # noqa: F821
        return a

    assert run(f, a=1).content == "1"


def starred(*culprit: int): ...
def double_starred(**culprit: int): ...
def bare(culprit): ...
def opaque(culprit: sqlite3.Connection): ...
def unknown(culprit: Nowhere): ...  # noqa: F821


@pytest.mark.parametrize("function", [starred, double_starred, bare, opaque, unknown])
def test_an_unsupported_signature_names_the_parameter(function):
    with pytest.raises(TypeError, match=f"'culprit' of {function.__name__}"):
        tool(function)


def generator():
    yield 1


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: tool(lambda: 1), "name="),
        (lambda: tool(add, name="a.b"), "a.b"),
        (lambda: tool(add, readonly=True), "readonly"),
        (lambda: tool(add, read_only="no"), "read_only"),
        (lambda: tool(add, timeout=0), "timeout"),
        (lambda: tool("add"), "function"),
        (lambda: tool(generator), "generator"),
        (lambda: Toolbox([add, add]), "Two tools"),
        (lambda: Toolbox(add), "list"),
        (lambda: tool(add, input_schema={"type": "array"}), "object"),
        (lambda: tool(add, input_schema={"type": "object", "anyOf": [{}]}), "anyOf"),
        (lambda: tool(add, input_schema={"type": "object", "required": "a"}), "required"),
        (lambda: tool(add, input_schema={"type": "object", "properties": {"a b": {}}}), "a b"),
    ],
)
def test_a_bad_definition_names_its_cause(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


def test_a_raw_schema_validates_and_converts():
    properties = {"n": {"type": "integer", "minimum": 1}, "s": {"type": "string"}}
    schema = {"type": "object", "properties": properties, "required": ["n"]}
    echo = tool(lambda **given: given, name="echo", input_schema=schema)
    assert run(echo, n="3", s="[1]").content == '{"n": 3, "s": "[1]"}'
    assert "minimum" in run(echo, n=0).content
    assert "'n' is a required" in run(echo).content


def test_a_raw_schema_cannot_override_a_partial_either():
    fixed = tool(functools.partial(add, b=10), input_schema={"type": "object"})
    assert run(fixed, a=1).content == "11"
    assert "b: No such argument" in run(fixed, a=1, b=2).content
