"""The checks of the drill `validating-dispatch`.

`_Tool` has a made-up name for each parameter, and keeps the arguments that reach it.
"""

import copy
import datetime
import json
from typing import Any

from agentscratch.grader import Trial, text_of


class _Tool:
    def __init__(self, t: Trial, fields: Any, required: Any = (), outcome: Any = "ok") -> None:
        self.t, self.name = t, t.word()
        self.ran: list[dict[str, Any]] = []
        schema = {"type": "object", "properties": fields}
        schema |= {"required": list(required)} if required else {}

        def function(**arguments: Any) -> Any:
            self.ran.append(arguments)
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome

        self.tools = {self.name: (function, schema), t.word(): (function, {"properties": {}})}

    def send(self, given: Any, *, error: bool = False, name: str = "") -> str:
        t = self.t
        use = {"type": "tool_use", "id": t.word(), "name": name or self.name, "input": given}
        try:
            result = t.call(t.code.dispatch, sent := copy.deepcopy(use), self.tools)
        except SystemExit as escaped:
            t.fail(expected="a tool_result", actual=f"raised {escaped!r}")
        t.equal(sent, use, "Leave the call unchanged: it is part of the history.")
        whole = isinstance(result, dict) and isinstance(result.get("content"), str | list)
        whole = whole and (result.get("type"), result.get("tool_use_id")) == (
            "tool_result",
            use["id"],
        )
        rule = "Return a tool_result with the call's id, and text as its content."
        t.require(whole, rule, expected=f"a tool_result for {use['id']}", actual=result)
        wanted = "an is_error result" if error else "a result that is no error"
        t.require(bool(result.get("is_error")) == error, expected=wanted, actual=result)
        return text_of(result)

    def refuses(self, given: Any, *mentions: str, name: str = "") -> None:
        text = self.send(given, error=True, name=name)
        for each in mentions:
            self.t.require(each in text, expected=f"an error with {each!r}", actual=text)


def _receives(t: Trial, kind: str, given: Any, wanted: Any) -> None:
    tool = _Tool(t, {(key := t.word()): {"type": kind}}, [key])
    tool.send({key: given})
    t.equal(tool.ran, [{key: wanted}])


def case_valid(t: Trial) -> None:
    "Run a valid call once, with just the arguments given."
    for kind, value in (("string", ""), ("integer", 0), ("boolean", False), ("array", [])):
        _receives(t, kind, value, value)
    for number in (t.rng.randint(2, 99), t.rng.random()):
        _receives(t, "number", number, number)
    (tool := _Tool(t, {t.word(): {"type": "string"}})).send({})
    t.equal(tool.ran, [{}])


def case_values(t: Trial) -> None:
    "Send a string as it is, and anything else as JSON, with str for what JSON lacks."
    word, day = t.word(), datetime.date(2025, 3, t.rng.randint(1, 28))
    t.equal(_Tool(t, {}, outcome=word).send({}), word)
    for value in (None, 0, {word: [True, None]}, {word: day}):
        wanted, text = json.dumps(value, default=str), _Tool(t, {}, outcome=value).send({})
        t.require("".join(text.split()) == "".join(wanted.split()), expected=wanted, actual=text)


def case_quoted(t: Trial) -> None:
    "Parse a string given for another type as JSON, and leave a string parameter alone."
    n, key = t.rng.randint(2, 99), t.word()
    for kind, value in (("integer", n), ("number", n / 8), ("boolean", False), ("array", [n])):
        _receives(t, kind, json.dumps(value), value)
        _receives(t, "string", json.dumps(value), json.dumps(value))
    _Tool(t, {key: {"type": "integer", "enum": [n]}}).send({key: str(n)})


def case_wrong_type(t: Trial) -> None:
    "Refuse a value of the wrong type: a boolean is no number, and only strings are converted."
    wrong: dict[str, list[Any]] = {
        "integer": [t.word(), 2.5, "2.5", True, "true", None],
        "number": [False, [1]],
        "boolean": [1, "no"],
        "string": [7, None],
        "array": [t.word(), "{}"],
    }
    for kind, values in wrong.items():
        for value in values:
            tool = _Tool(t, {(key := t.word()): {"type": kind}})
            tool.refuses({key: value}, key)
            t.equal(tool.ran, [], "Do not run the function with bad arguments.")


def case_every_problem(t: Trial) -> None:
    "Name every argument that is missing, unknown, mistyped or outside its enum, in one error."
    a, b, c, d = t.words(4)
    fields = {a: {"type": "string"}, b: {"type": "integer"}, c: {"type": "string", "enum": ["on"]}}
    tool = _Tool(t, fields, [a])
    tool.refuses({}, a)
    tool.refuses({a: "x", d: 1}, d)
    tool.refuses({a: "x", c: "off"}, c)
    tool.refuses({b: [], c: "off", d: 1}, a, b, c, d)
    t.equal(tool.ran, [], "Do not run the function with bad arguments.")


def case_unknown_tool(t: Trial) -> None:
    "For an unknown tool, give an error that lists the real ones."
    tool = _Tool(t, {})
    tool.refuses({}, *tool.tools, name=t.word())


def case_exceptions(t: Trial) -> None:
    "Any exception, even SystemExit, becomes an error with its type and message."
    for error in (OSError(t.word()), KeyError(t.word()), ValueError(), SystemExit(t.word())):
        t.forget()
        t.note(f"the function raises {error!r}")
        _Tool(t, {}, outcome=error).refuses({}, type(error).__name__, *error.args)


def case_interrupt(t: Trial) -> None:
    "Let KeyboardInterrupt out."
    tool = _Tool(t, {}, outcome=KeyboardInterrupt())
    use = {"type": "tool_use", "id": t.word(), "name": tool.name, "input": {}}
    t.raises(KeyboardInterrupt, t.code.dispatch, use, tool.tools)
