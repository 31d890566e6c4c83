"""The checks of the drill `standalone-loop`.

The fake and the loop are tried apart, so that a fault in one cannot hide a fault in the other, and
then together.
"""

import copy
import inspect
from typing import Any

from agentscratch.grader import FakeModel, Trial, results, text_of
from agentscratch.sim import call


def _reply(*texts: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text} for text in texts]}


def _asks(*ids: str) -> dict[str, Any]:
    uses = [{"type": "tool_use", "id": i, "name": "shout", "input": {"word": i}} for i in ids]
    return {"role": "assistant", "content": uses}


def _answers(*ids: str) -> dict[str, Any]:
    content = [{"type": "tool_result", "tool_use_id": i, "content": "ok"} for i in ids]
    return {"role": "user", "content": content}


def _prompt() -> dict[str, Any]:
    return {"role": "user", "content": "Hello."}


def case_script(t: Trial) -> None:
    "The fake gives its replies in order, then raises RuntimeError."
    script = [_reply(word) for word in t.words(3)]
    given = copy.deepcopy(script)
    model = t.call(t.code.ScriptedModel, given)
    for reply in script:
        t.equal(t.call(model.create, [_prompt()]), reply)
    t.raises(RuntimeError, model.create, [_prompt()])
    t.equal(given, script, "Leave the caller's list of replies unchanged.")


def case_record(t: Trial) -> None:
    "A model's .requests holds its own requests as they were, whatever the caller changes later."
    for word in t.words(2):
        model = t.call(t.code.ScriptedModel, [_reply("Hi.")])
        messages = [{"role": "user", **_reply(word)}]
        before = copy.deepcopy(messages)
        t.call(model.create, messages)
        t.note("the caller then edits the message's text, and appends another message")
        messages[0]["content"][0]["text"] = "edited"
        messages.append(_prompt())
        t.equal(model.requests, [before])


def case_good_history(t: Trial) -> None:
    "Accept results in any order."
    a, b, c = t.words(3)
    history = [_prompt(), _asks(a, b), _answers(b, a), _asks(c), _answers(c)]
    t.equal(t.call(t.code.ScriptedModel([_reply(a)]).create, history), _reply(a))


def case_bad_history(t: Trial) -> None:
    "Raise ValueError unless every call is answered exactly once, in the very next message."
    a, b = t.words(2)
    for rest in (
        [_asks(a, b), _answers(a)],
        [_asks(a), _answers(b)],
        [_answers(a)],
        [_asks(a)],
        [_asks(a), _answers(a, a)],
        [_asks(a), _prompt(), _asks(b), _answers(b)],
        [_asks(a, b), _answers(a), _answers(b)],
    ):
        t.raises(ValueError, t.code.ScriptedModel([_reply(a)]).create, [_prompt(), *rest])


def case_loop(t: Trial) -> None:
    "Send the prompt, answer every call, and return all the text of the final reply."
    a, b, prompt = t.rng.randint(100, 400), t.rng.randint(100, 400), t.word()
    first = ["Adding.", call("add", a=a, b=b), call("add", a=a, b=a)]
    model = FakeModel(t, first, call("add", a=b, b=b), parts := t.words(2))
    answer = t.call(t.code.run_agent, model, {"add": lambda a, b: a + b}, prompt, max_steps=3)
    t.require("".join(str(answer).split()) == "".join(parts), expected=str(parts), actual=answer)
    t.require(prompt in text_of(model.sent[0]), expected=prompt, actual=model.sent[0])
    t.equal(sorted(map(text_of, results(model.sent))), sorted(map(str, [a + b, a + a, b + b])))


def case_zero(t: Trial) -> None:
    "A result of 0 is still a result."
    model = FakeModel(t, call("count"), "There are none.")
    t.call(t.code.run_agent, model, {"count": lambda: 0}, "Go.")
    t.equal([text_of(each) for each in results(model.sent)], ["0"])


def case_errors(t: Trial) -> None:
    "An unknown tool or an exception gets an is_error result, and the run goes on."

    def crash() -> None:
        raise OSError

    model = FakeModel(t, call(t.word()), call("crash"), call("ping"), answer := t.word())
    t.equal(t.call(t.code.run_agent, model, {"crash": crash, "ping": lambda: "up"}, "Go."), answer)
    t.equal([bool(each.get("is_error")) for each in results(model.sent)], [True, True, False])


def case_step_limit(t: Trial) -> None:
    "Raise RuntimeError after exactly max_steps model calls."
    model, steps = FakeModel(t, then=lambda request: call("ping")), t.rng.randint(2, 6)
    t.raises(RuntimeError, t.code.run_agent, model, {"ping": lambda: "up"}, "Go.", max_steps=steps)
    t.equal(len(model.requests), steps)


def case_together(t: Trial) -> None:
    "Your loop works with your fake."
    a, b, answer = t.words(3)
    model = t.code.ScriptedModel([{"content": _asks(a, b)["content"]}, _reply(answer)])
    t.equal(t.call(t.code.run_agent, model, {"shout": lambda word: word.upper()}, "Go."), answer)
    t.equal([len(request) for request in model.requests], [1, 3])


def case_stands_alone(t: Trial) -> None:
    "Import nothing from agentscratch."
    names = getattr(inspect.unwrap(t.code.run_agent), "__globals__", {})
    for value in (t.code.run_agent, *t.code.ScriptedModel.__mro__, *names.values()):
        home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
        t.require(str(home).split(".")[0] != "agentscratch", expected="your own code", actual=value)
