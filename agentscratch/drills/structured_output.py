"""The checks of the drill `structured-output`.

The validator wants a positive `age`, and makes up a new message each time that it refuses one.
"""

from typing import Any

from agentscratch.grader import FakeModel, Trial, results, text_of
from agentscratch.sim import call, say


class _Run:
    def __init__(self, t: Trial, *replies: Any, then: Any = None) -> None:
        t.forget()
        self.t, self.model, self.prompt = (
            t,
            FakeModel(t, *replies, then=then),
            f"Age of {t.word()}?",
        )
        self.schema = {"type": "object", "properties": {"age": {"description": t.word()}}}
        self.refusals: list[str] = []

        def validate(data: dict[str, Any]) -> Any:
            if data["age"] is not None and data["age"] < 0:
                self.refusals.append(f"age must be positive (rule {t.word()})")
                raise ValueError(self.refusals[-1])
            return data["age"]

        schema = t.alias(dict(self.schema), "schema")
        self.arguments = (t.code.extract, self.model, self.prompt, schema, validate)

    def gives(self, value: Any, errors: int = 0) -> None:
        t = self.t
        t.equal(t.call(*self.arguments), value)
        flags = [bool(result.get("is_error")) for result in results(self.model.sent)]
        t.equal(flags, [True] * errors, "Answer each failed call with an is_error result.")
        for request in self.model.requests:
            offered = [(s.get("name"), s.get("input_schema")) for s in request.get("tools", [])]
            t.equal(offered, [("submit", self.schema)], "Offer the submit tool in every request.")
            first = text_of(request["messages"][0])
            t.require(self.prompt in first, "Send the prompt.", expected=self.prompt, actual=first)


def case_first_try(t: Trial) -> None:
    "Return what validate returns, whatever that is."
    for age in (t.rng.randint(1, 99), 0, None):
        _Run(t, ["Here it is.", call("submit", age=age)]).gives(age)


def case_correction(t: Trial) -> None:
    "Send the validator's message back as the call's result, and ask again."
    age = t.rng.randint(1, 99)
    run = _Run(t, call("submit", age=-1), call("submit", age=-2), call("submit", age=age))
    run.gives(age, errors=2)
    for why, result in zip(run.refusals, results(run.model.sent), strict=False):
        t.require(why in text_of(result), expected=f"a result with {why!r}", actual=result)


def case_only_text(t: Trial) -> None:
    "Keep a reply that has only text, and ask for submit by name."
    age, said = t.rng.randint(1, 99), f"I think that it is {t.word()}."
    (run := _Run(t, said, call("submit", age=age))).gives(age)
    sent = run.model.sent
    right = [m["role"] for m in sent[-2:]] == ["assistant", "user"] and text_of(sent[-2]) == said
    t.require(right and "submit" in text_of(sent[-1]), expected="it, then a reminder", actual=sent)


def case_several_calls(t: Trial) -> None:
    "Take the first call that validates, and if none does, answer them all."
    age = t.rng.randint(1, 99)
    bad = [call("submit", age=-1), call("submit", age=-2)]
    _Run(t, bad, [call("submit", age=n) for n in (-3, age, age + 1)]).gives(age, errors=2)


def case_other_tool(t: Trial) -> None:
    "A call to another tool never counts."
    age = t.rng.randint(1, 99)
    _Run(t, call(t.word(), age=age + 1), call("submit", age=age)).gives(age, errors=1)


def case_cut_off(t: Trial) -> None:
    "A call in a reply that hit max_tokens never counts, even if it would validate."
    age = t.rng.randint(10, 99)
    cut = say(call("submit", age=age // 10), stop_reason="max_tokens")
    run = _Run(t, cut, call("submit", age=age))
    t.note("reply 1 has the stop_reason max_tokens")
    run.gives(age, errors=1)


def case_gives_up(t: Trial) -> None:
    "After max_attempts model calls, raise RuntimeError with the latest ValueError's message."
    attempts = t.rng.randint(4, 6)
    for then in (lambda request: call("submit", age=-1), "I would rather not."):
        run = _Run(t, call("submit", age=-1), call("submit", age=-2), then=then)
        error = t.raises(RuntimeError, *run.arguments, max_attempts=attempts)
        t.equal(len(run.model.requests), attempts)
        t.require(run.refusals[-1] in str(error), expected=run.refusals[-1], actual=str(error))


def case_bug(t: Trial) -> None:
    "Let any other exception from validate out."
    run = _Run(t, then=lambda request: call("submit"))
    t.note("validate raises KeyError")
    t.raises(KeyError, *run.arguments)
