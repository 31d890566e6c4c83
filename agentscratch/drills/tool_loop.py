"""The checks of the drill `tool-loop`.

Every case has the same four tools. `_Run` keeps a list of the calls that reach them.
"""

from typing import Any

from agentscratch.grader import MODEL, FakeModel, Trial, real_client, results, text_of
from agentscratch.sim import call

_INPUTS = {"lookup": {"key": "string"}, "add": {"a": "integer", "b": "integer"}}


def _schemas() -> list[dict[str, Any]]:
    schemas = []
    for name in ("lookup", "add", "stock", "crash"):
        fields = {key: {"type": kind} for key, kind in _INPUTS.get(name, _INPUTS["lookup"]).items()}
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        schemas.append({"name": name, "description": f"The {name} tool.", "input_schema": schema})
    return schemas


class _Run:
    def __init__(self, t: Trial, *replies: Any, then: Any = None) -> None:
        self.t, self.model, self.prompt = t, FakeModel(t, *replies, then=then), f"Find {t.word()}."
        self.ran: list[str] = []

    def go(self, raises: type[Exception] | None = None, **options: int) -> Any:
        def lookup(key: str) -> str:
            self.ran.append(key)
            return key.upper()

        def add(a: int, b: int) -> int:
            return a + b

        def stock(key: str) -> dict[str, str]:
            return {"item": key.upper()}

        def crash(key: str) -> str:
            raise OSError(f"{key} is offline") if key else ValueError()

        t, tools = self.t, {each.__name__: each for each in (lookup, add, stock, crash)}
        schemas = t.alias(_schemas(), "schemas")
        with real_client(t, self.model) as client:
            arguments = (client, MODEL, t.alias(tools, "tools"), schemas, self.prompt)
            if raises:
                return t.raises(raises, t.code.run_loop, *arguments, **options)
            return t.call(t.code.run_loop, *arguments, **options)

    def answered(self, *wanted: str | None) -> None:
        "Each call's result holds the text wanted. `None` stands for an error."
        calls = [b for reply in self.model.replies for b in reply["content"] if "input" in b]
        sent = {each["tool_use_id"]: each for each in results(self.model.sent)}
        for asked, text in zip(calls, wanted, strict=False):
            result = sent.get(asked["id"], {})
            right = bool(result.get("is_error")) == (text is None) and (text or "") in text_of(
                result
            )
            expected = "an is_error result" if text is None else f"a result that holds {text!r}"
            self.t.require(right, expected=f"{expected} for {asked['name']}", actual=result or None)


# The happy paths come first, so that a first draft meets its faults in a helpful order.


def case_plain_answer(t: Trial) -> None:
    "Return the text of a reply that asks for no tool, wherever it is among the blocks."
    run = _Run(t, answer := f"It is {t.word()}.")
    t.equal(run.go(), answer)
    t.equal(run.model.requests[0]["model"], MODEL, "Ask the model that you were given.")
    said = text_of(run.model.sent[0])
    t.require(run.prompt in said, "Send the prompt.", expected=repr(run.prompt), actual=said)


def case_rounds(t: Trial) -> None:
    "Run each call and send its result, with the whole history, until the model answers."
    keys, answer = t.words(t.rng.randint(2, 3)), t.word()
    run = _Run(t, *(["Let me look.", call("lookup", key=key)] for key in keys), answer)
    t.equal(run.go(), answer, "Go on until a reply asks for no tool, and return only its text.")
    run.answered(*map(str.upper, keys))
    t.equal(run.ran, keys, "Run each call exactly once.")
    for request in run.model.requests:
        offered = [each["name"] for each in request.get("tools", [])]
        t.equal(offered, [each["name"] for each in _schemas()], "Offer the tools in every request.")


def case_several_calls(t: Trial) -> None:
    "Every call in a reply gets its own result, under its own id."
    keys = t.words(t.rng.randint(2, 4))
    run = _Run(t, [call("lookup", key=key) for key in keys], "Done.")
    run.go()
    run.answered(*map(str.upper, keys))
    t.equal(sorted(run.ran), sorted(keys), "Run each call exactly once.")


def case_other_values(t: Trial) -> None:
    "Send a number, even 0, or a dict back as text."
    a, b, key = t.rng.randint(100, 400), t.rng.randint(100, 400), t.word()
    run = _Run(t, [call("add", b=b, a=a), call("stock", key=key), call("add", a=a, b=-a)], "Done.")
    run.go()
    run.answered(str(a + b), key.upper(), "0")


def case_split_answer(t: Trial) -> None:
    "Return all of the final reply's text, which may come in several blocks."
    parts = t.words(2)
    answer = _Run(t, parts).go()
    whole = isinstance(answer, str) and "".join(answer.split()) == "".join(parts)
    t.require(whole, expected=repr("".join(parts)), actual=answer)


def case_unknown_tool(t: Trial) -> None:
    "Answer an unknown tool with an is_error result, and go on."
    key, answer = t.words(2)
    run = _Run(t, [call(t.word()), call("lookup", key=key)], answer)
    t.equal(run.go(), answer)
    run.answered(None, key.upper())


def case_tool_raises(t: Trial) -> None:
    "Answer any exception from a tool with an is_error result, and still run the other calls."
    key, answer = t.words(2)
    t.note("crash raises OSError, or ValueError() with no message if its key is empty")
    first = [call("crash", key=t.word()), call("lookup", key=key)]
    run = _Run(t, first, [call("lookup", wrong=key), call("crash", key="")], answer)
    t.equal(run.go(), answer)
    run.answered(None, key.upper(), None, None)


def case_step_limit(t: Trial) -> None:
    "Raise RuntimeError once max_steps model calls have brought no answer."
    for options in ({"max_steps": t.rng.randint(2, 4)}, {}):
        run = _Run(t, then=lambda request: [call("lookup", key=key) for key in t.words(2)])
        run.go(RuntimeError, **options)
        rule = "Make exactly max_steps model calls before giving up; the default is 10."
        t.equal(len(run.model.requests), options.get("max_steps", 10), rule)


def case_last_step(t: Trial) -> None:
    "An answer on the last allowed model call still counts."
    answer = t.word()
    t.equal(_Run(t, call("lookup", key=t.word()), answer).go(max_steps=2), answer)


def case_two_runs(t: Trial) -> None:
    "Each run is a new conversation."
    _Run(t, "First.").go()
    (second := _Run(t, "Second.")).go()
    t.require(len(second.model.sent) == 1, expected="only the new prompt", actual=second.model.sent)
