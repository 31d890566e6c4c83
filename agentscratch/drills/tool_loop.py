"""The checks of the drill `tool-loop`.

Every case has the same four tools. `_Run` keeps a list of the calls that reach them.
"""

from typing import Any

from agentscratch.grader import MODEL, FakeModel, Trial, real_client, results, said_in, text_of
from agentscratch.sim import call

_INPUTS = {"lookup": {"key": "string"}, "subtract": {"a": "integer", "b": "integer"}}
_OTHER_MODEL = "claude-sonnet-5-6"  # the simulator has the same rules for it as for MODEL


def _schemas() -> list[dict[str, Any]]:
    schemas = []
    for name in ("lookup", "subtract", "stock", "crash"):
        fields = {key: {"type": kind} for key, kind in _INPUTS.get(name, _INPUTS["lookup"]).items()}
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        schemas.append({"name": name, "description": f"The {name} tool.", "input_schema": schema})
    return schemas


class _Run:
    def __init__(self, t: Trial, *replies: Any, then: Any = None) -> None:
        self.t, self.prompt = t, f"Find {t.word()}."
        self.model = FakeModel(t, *replies, then=then, check=False)  # the simulator checks
        self.ran: list[str] = []

    def go(self, raises: type[Exception] | None = None, model: str = MODEL, **options: int) -> Any:
        def lookup(key: str) -> str:
            self.ran.append(key)
            return key.upper()

        def subtract(a: int, b: int) -> int:
            return a - b

        def stock(key: str) -> dict[str, str]:
            return {"item": key.upper()}

        def crash(key: str) -> str:
            raise OSError(f"{key} is offline") if key else ValueError()

        t, tools = self.t, {each.__name__: each for each in (lookup, subtract, stock, crash)}
        schemas = t.alias(_schemas(), "schemas")
        with real_client(t, self.model) as client:
            arguments = (client, model, t.alias(tools, "tools"), schemas, self.prompt)
            if raises:
                return t.raises(raises, t.code.run_loop, *arguments, **options)
            return t.call(t.code.run_loop, *arguments, **options)

    def answered(self, *wanted: str | None, errors: bool = False) -> None:
        "Each call's result holds the text wanted. `None` stands for any error."
        calls = [b for reply in self.model.replies for b in reply["content"] if "input" in b]
        sent = {each["tool_use_id"]: each for each in results(self.model.sent)}
        for asked, text in zip(calls, wanted, strict=False):
            result = sent.get(asked["id"], {})
            right = bool(result.get("is_error")) == (errors or text is None)
            right &= (text or "") in text_of(result)
            expected = "an is_error result" if text is None else f"a result that holds {text!r}"
            self.t.require(right, expected=f"{expected} for {asked['name']}", actual=result or None)


# The happy paths come first, so that a first draft meets its faults in a helpful order.


def case_plain_answer(t: Trial) -> None:
    """Return the text of a reply that asks for no tool, wherever it is among the blocks.

    Hint: Every request needs `model`, `max_tokens` and `messages`. The reply's first block may be
    thinking, so choose blocks by their `type`.
    """
    run = _Run(t, answer := f"It is {t.word()}.")
    t.equal(run.go(), answer)
    t.equal(run.model.requests[0]["model"], MODEL, "Ask the model that you were given.")
    said = text_of(run.model.sent[0])
    t.require(run.prompt in said, "Send the prompt.", expected=repr(run.prompt), actual=said)


def case_rounds(t: Trial) -> None:
    """Run each call and send its result, with the whole history, until the model answers.

    Hint: The API remembers nothing, so every request needs the model, the tools and the prompt
    again. After each reply that calls a tool, the history grows by two messages: the reply's `role`
    and `content`, and then its results.
    """
    keys, answer = t.words(t.rng.randint(2, 3)), t.word()
    run = _Run(t, *(["Let me look.", call("lookup", key=key)] for key in keys), answer)
    rule = "Go on until a reply asks for no tool, and return only its text."
    t.equal(run.go(model=_OTHER_MODEL), answer, rule)
    run.answered(*map(str.upper, keys))
    t.equal(run.ran, keys, "Run each call exactly once.")
    for request in run.model.requests:
        first, rule = text_of(request["messages"][0]), "Keep the prompt as the first message."
        t.require(run.prompt in first, rule, expected=repr(run.prompt), actual=first)
        t.equal(request["model"], _OTHER_MODEL, "Ask the model that you were given.")
        offered = [
            {key: tool.get(key) for key in _schemas()[0]} for tool in request.get("tools", [])
        ]
        t.equal(offered, _schemas(), "Offer the tools in every request.")


def case_whole_replies(t: Trial) -> None:
    """Keep each reply whole in the history, with its text and thinking.

    Hint: Append the reply's `content` as it came, and not a list that you have filtered. The model
    needs its own words and reasoning back.
    """
    run = _Run(t, *([t.word(), call("lookup", key=key)] for key in t.words(2)), "Done.")
    t.note("the simulator puts a thinking block at the start of each reply")
    run.go()
    kept = [said_in(each) for each in run.model.sent if each["role"] == "assistant"]
    kinds = [[block["type"] for block in each] for each in kept]
    t.equal(kinds, [["thinking", "text", "tool_use"]] * 2)
    t.equal([each[1:] for each in kept], [said_in(each) for each in run.model.replies[:2]])


def case_several_calls(t: Trial) -> None:
    """Every call in a reply gets its own result, under its own id.

    Hint: One reply can hold several `tool_use` blocks. All of their results go back together, in
    one user message.
    """
    keys = t.words(t.rng.randint(2, 4))
    run = _Run(t, [call("lookup", key=key) for key in keys], "Done.")
    run.go()
    run.answered(*map(str.upper, keys))
    t.equal(sorted(run.ran), sorted(keys), "Run each call exactly once.")


def case_other_values(t: Trial) -> None:
    """Send a number, even 0, or a dict back as text.

    Hint: A result's `content` must be a string. When you convert the value, remember that 0 is
    false and is still an answer.
    """
    a, b, key = t.rng.randint(600, 900), t.rng.randint(100, 400), t.word()
    calls = [call("subtract", a=a, b=b), call("stock", key=key), call("subtract", a=a, b=a)]
    run = _Run(t, calls, "Done.")
    run.go()
    run.answered(str(a - b), key.upper(), "0")


def case_keywords(t: Trial) -> None:
    """Pass a call's input as keyword arguments, which may come in any order.

    Hint: The model writes the fields in any order that it likes. Unpack the dict with `**`.
    """
    a, b = t.rng.randint(100, 400), t.rng.randint(600, 900)
    run = _Run(t, call("subtract", b=b, a=a), "Done.")
    run.go()
    run.answered(str(a - b))


def case_split_answer(t: Trial) -> None:
    """Return all of the final reply's text, which may come in several blocks.

    Hint: Text can be spread over several blocks. Join them, and do not pick one.
    """
    parts = t.words(2)
    answer = _Run(t, parts).go()
    whole = isinstance(answer, str) and "".join(answer.split()) == "".join(parts)
    t.require(whole, expected=repr("".join(parts)), actual=answer)


def case_unknown_tool(t: Trial) -> None:
    """Answer an unknown tool with an is_error result, and go on.

    Hint: A model can make up a name. That call still needs a result, with `is_error` set, and so do
    the calls after it.
    """
    key, answer = t.words(2)
    run = _Run(t, [call(t.word()), call("lookup", key=key)], answer)
    t.equal(run.go(), answer)
    run.answered(None, key.upper())


def case_tool_raises(t: Trial) -> None:
    """Answer any exception from a tool with an is_error result, and still run the other calls.

    Hint: Catch `Exception` around each call, not around the batch. The API rejects an empty error,
    and `str(ValueError())` is empty.
    """
    key, answer = t.words(2)
    t.note("crash raises OSError, or ValueError() with no message if its key is empty")
    first = [call("crash", key=t.word()), call("lookup", key=key)]
    run = _Run(t, first, [call("lookup", wrong=key), call("crash", key="")], answer)
    t.equal(run.go(), answer)
    run.answered(None, key.upper(), None, None)


def case_error_cause(t: Trial) -> None:
    """An error result gives the cause: the unknown tool's name, or the exception's message.

    Hint: The result's text is all that the model learns about the failure. Could it put the call
    right from what you sent?
    """
    name, key = t.words(2)
    t.note(f"crash raises OSError('{key} is offline')")
    run = _Run(t, [call(name), call("crash", key=key)], "Done.")
    run.go()
    run.answered(name, f"{key} is offline", errors=True)


def _gives_up(t: Trial, options: dict[str, int]) -> None:
    rule = "Make exactly max_steps model calls before giving up; the default is 10."
    steps = options.get("max_steps", 10)

    def reply(request: Any) -> Any:
        if (count := len(run.model.requests)) > steps:
            t.fail(rule, expected=f"{steps} model calls", actual=f"call number {count}")
        return [call("lookup", key=key) for key in t.words(2)]

    run = _Run(t, then=reply)
    run.go(RuntimeError, MODEL, **options)
    t.equal(len(run.model.requests), steps, rule)


def case_step_limit(t: Trial) -> None:
    """Raise RuntimeError once max_steps model calls have brought no answer.

    Hint: Count calls to the model, not calls to tools, and raise when the count runs out.
    """
    for options in ({"max_steps": t.rng.randint(2, 4)}, {}):
        t.forget()
        _gives_up(t, options)


def case_last_step(t: Trial) -> None:
    """An answer on the last allowed model call still counts.

    Hint: Look at a reply for an answer before you decide that the steps have run out.
    """
    answer = t.word()
    t.equal(_Run(t, call("lookup", key=t.word()), answer).go(max_steps=2), answer)


def case_two_runs(t: Trial) -> None:
    """Each run is a new conversation.

    Hint: Where is your list of messages made? A global or a default argument outlives the run.
    """
    _Run(t, "First.").go()
    (second := _Run(t, "Second.")).go()
    t.require(len(second.model.sent) == 1, expected="only the new prompt", actual=second.model.sent)
