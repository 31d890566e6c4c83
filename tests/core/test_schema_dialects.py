"""Tools from schemas and annotations that were written for other tools than ours."""

import copy
import sys

import pytest

from agentscratch import ToolCall, tool
from agentscratch.sim import lint
from agentscratch.tools import Toolbox

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
PAIR = {"type": "array", "items": [{"type": "string"}, {"type": "integer"}]}


def made(part, **more):
    schema = {"$schema": DRAFT_7, "type": "object", "properties": {"x": part}, **more}
    before = copy.deepcopy(schema)
    it = tool(lambda **arguments: "ran", name="f", input_schema=schema)
    assert schema == before
    return it


def runs(it, value):
    return Toolbox([it]).run(ToolCall("1", "f", {"x": value})).content == "ran"


@pytest.mark.parametrize(
    ("part", "good", "bad"),
    [
        ({"pattern": r"^\p{L}+$"}, "Zoë", "R2"),
        ({"pattern": r"^(?<year>\d{4})-\k<year>$"}, "2030-2030", "2030-2031"),
        ({"pattern": r"^(?=.*\p{Lu})[\p{L}\_\-]+$"}, "é_É", "é_é"),
        ({"pattern": r"^\u{1F600}$"}, "😀", "u"),
        ({"pattern": r"^(?P<n>a)\Z"}, "a", "b"),
        ({"patternProperties": {r"^\p{Lu}": {"type": "integer"}}}, {"É": 1, "é": ""}, {"É": ""}),
        (
            {"patternProperties": {r"^\p{Lu}": {}}, "additionalProperties": False},
            {"É": 1},
            {"é": 1},
        ),
        (
            {"patternProperties": {r"^\p{Lu}": {}}, "unevaluatedProperties": False},
            {"É": 1},
            {"é": 1},
        ),
        (PAIR, ["a", 1, None], [1, "a"]),
        (PAIR | {"additionalItems": False}, ["a", 1], ["a", 1, 2]),
        ({"anyOf": [{"type": "array", "items": PAIR}]}, [["a", 1]], [["a", "b"]]),
        ({"items": [PAIR, {"$ref": "#/properties/x/items/0/items/1"}]}, [[], 1], [[], "a"]),
        ({"items": [], "additionalItems": {"type": "null"}}, [None], [1]),
        ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"maximum": 1, "exclusiveMaximum": False}, 1, 2),
        (
            {"anyOf": [{"type": "string", "pattern": r"\p{L}"}, {"$ref": "#"}]},
            {"x": "é"},
            {"x": "1"},
        ),
    ],
)
def test_the_tool_works_and_the_api_takes_it(part, good, bad):
    it = made(part)
    assert runs(it, good) and not runs(it, bad)
    assert lint({"messages": [], "tools": [it.schema]}) == []


def test_data_and_names_that_look_like_keywords_are_left_alone():
    part = {"properties": {"items": {"type": "array"}}, "default": {"items": [1, 2]}}
    schema = made(part).schema["input_schema"]
    assert schema["properties"]["x"] == part and schema["$schema"] == DRAFT_7
    assert "$schema" not in made(PAIR).schema["input_schema"]


def test_a_pattern_of_no_dialect_is_refused():
    with pytest.raises(ValueError, match=r"bad JSON Schema at \$.properties.x.pattern"):
        made({"pattern": "(unclosed"})


LAZY = """
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from decimal import Decimal

class Shop:
    def price(self, item: str, count: int = 1) -> Decimal:
        return f"{count} {item}"

def pay(amount: Decimal) -> None: ...
"""


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are lazy from Python 3.14")
def test_a_type_that_only_the_type_checker_imports():
    names = {"__name__": __name__}
    exec(LAZY, names)
    price = tool(names["Shop"]().price)
    assert Toolbox([price]).run(ToolCall("1", "price", {"item": "tea"})).content == "1 tea"
    with pytest.raises(TypeError, match="'amount' of pay .* 'Decimal' is not defined"):
        tool(names["pay"])
