"""The checks of lessons 0 to 4: the model, tools, the loop, the agent and its chat."""

from types import SimpleNamespace
from typing import Any

from agentscratch.course.checks._bench import (
    THINKING,
    Bench,
    Script,
    call,
    reply,
    sendable,
    step,
    text,
    user,
)
from agentscratch.course.exercises import Wrong
from agentscratch.sim import say


def divide(a: float, b: int = 1) -> float:
    "Divide a by b."
    return a / b


def interrupt() -> None:
    "Press Ctrl-C."
    raise KeyboardInterrupt


DIVIDE = {
    "name": "divide",
    "description": "Divide a by b.",
    "input_schema": {
        "type": "object",
        "properties": {"a": {"type": "number"}, "b": {"type": "integer"}},
        "required": ["a"],
    },
}


def check_model(part: Any, check: Bench) -> None:
    with check.survives("text_of: `content` is the list of blocks itself."):
        part.text_of([text("One.")])
    with check.survives("text_of: choose blocks by their type. Not all of them are text."):
        joined = part.text_of([THINKING, text("One. "), call("f"), text("Two.")])
    check(joined, "One. Two.", "text_of: join every text block, with nothing between them.")

    def usage(written: int | None, read: int | None) -> SimpleNamespace:
        counts = {"cache_creation_input_tokens": written, "cache_read_input_tokens": read}
        return SimpleNamespace(input_tokens=3, output_tokens=5000, **counts)

    check(part.tokens_in(usage(20, 100)), 123, "tokens_in: add the three input counts.")
    with check.survives("tokens_in: a cache count may be None, which means 0."):
        check(part.tokens_in(usage(None, None)), 3, "tokens_in: None means 0.")

    check.sim.answer("Divide.", say("On it.", check.sim.call("divide", a=1)))
    messages = [user("Divide.")]
    got = part.ask(messages, system="Be brief.", tools=[DIVIDE])
    check.that(isinstance(got, part.Reply), got, "ask: return a Reply.")
    check.that(all(type(b) is dict for b in got.content), got.content, "ask: blocks must be dicts.")
    check([b["type"] for b in got.content], ["text", "tool_use"], "ask: keep every block.")
    check(got.stop_reason, "tool_use", "ask: pass on the stop reason.")
    check.that(hasattr(got.usage, "input_tokens"), got.usage, "ask: keep the SDK's usage object.")
    sent = check.sim.requests[-1]
    check(sent["model"], part.MODEL, "ask: call MODEL.")
    check(sent.get("system"), "Be brief.", "ask: send the system prompt.")
    check(sent.get("tools"), [DIVIDE], "ask: send the tools.")
    check.that("cache_control" in str(sent), list(sent), "ask: switch caching on.")
    check(messages, [user("Divide.")], "ask: leave the caller's list of messages as it was.")
    part.ask([user("Hello!")])
    extra = [name for name in ("system", "tools") if name in check.sim.requests[-1]]
    check(extra, [], "ask: leave out an empty system prompt, and an empty list of tools.")
    with Bench() as other:
        part.ask([user("Hello!")], base_url=other.sim.url)
    rule = "ask: hand base_url to anthropic.Anthropic."
    check(f"{len(other.sim.requests)} sent there", "1 sent there", rule)


def check_tools(part: Any, check: Bench) -> None:
    schema = part.schema_of(divide)
    required = schema.get("input_schema", {}).get("required")
    check(required, ["a"], "schema_of: input_schema requires the parameters with no default.")
    check(schema, DIVIDE, "schema_of: give the name, the docstring and each parameter's type.")

    def special(**arguments: object) -> None: ...

    vars(special)["schema"] = DIVIDE
    with check.survives("schema_of: if the function has a `schema` attribute, return that."):
        check(part.schema_of(special), DIVIDE, "schema_of: return the `schema` attribute.")
    about = part.schema_of(lambda: None).get("description", "")
    check(about, "", "schema_of: with no docstring, the description is '', since None is refused.")

    def silent() -> None:
        raise ValueError

    def run(name: str, rule: str, **arguments: object) -> Any:
        asked = call(name, **arguments)
        with check.survives(f"run_tool: no Exception may get out, of any kind, and {rule}"):
            result = part.run_tool(asked, [silent, divide, interrupt])
        check.that(isinstance(result, dict), result, "run_tool: return the block from result_of.")
        check(result.get("tool_use_id"), asked["id"], "run_tool: quote the call's id.")
        check(type(result.get("content")), str, "run_tool: the content is a string.")
        return result

    good = run("divide", "pass the arguments by name.", b=4, a=1)
    check(good["content"], "0.25", "run_tool: pass the arguments by name, and report the output.")
    check(good.get("is_error", False), False, "run_tool: a call that worked is not an error.")
    for name, arguments, rule in [
        ("print", {}, "a name that is not among `tools` gets an error result."),
        ("divide", {"a": 1, "b": 0}, "an exception becomes an error result."),
        ("divide", {"a": 1, "b": True}, "call check_types, and report what it raises."),
        ("silent", {}, "an error result needs some text, even if the exception has none."),
    ]:
        bad = run(name, rule, **arguments)
        check.that(bad.get("is_error") and bad["content"].strip(), bad, f"run_tool: {rule}")
    said = run("divide", "", a=1, b=0)["content"]
    check.that("by zero" in said, said, "run_tool: tell the model the exception's message.")
    with check.raises(KeyboardInterrupt, "run_tool: let Ctrl-C through. Catch only Exception."):
        part.run_tool(call("interrupt"), [interrupt])


def check_loop(part: Any, check: Bench) -> None:
    def run(*replies: Any, **options: Any) -> tuple[Any, list[Any], Script]:
        history, model = [user("Go.")], Script(*replies)
        return part.loop(model, [divide], history, **options), history, model

    stop, history, model = run(answer := reply(THINKING, "Hello."))
    check(stop, "done", "Return 'done' when a reply has an answer and no calls.")
    check(list(model.requests[0]["tools"]), [DIVIDE], "Send the tools' schemas.")
    check(history[1:], [answer.message], "Add the whole answer to the caller's history.")

    asking = reply(THINKING, "Two sums.", call("divide", a=6, b=2), call("divide", a=1, b=0))
    stop, history, model = run(asking, reply(call("divide", a=8)), answer)
    check(stop, "done", "Go round again after running the calls.")
    rule = "Change the caller's list in place, with += or append. `history = ...` makes a new one."
    check.that(history[1:], history, rule)
    check(len(history), 6, "Each step adds two messages to the caller's list, and the answer one.")
    check(
        history[1]["content"], asking.content, "Add each reply whole, with its thinking and text."
    )
    told = [result["content"] for result in history[2]["content"]]
    rule = "Swap each real result into the very list that the history holds: results[index] = ..."
    check.that(part.INTERRUPTED not in told, told, rule)
    check(told[0], "3.0", "Answer every call with run_tool's result, in order.")

    endless = [reply(call("divide", a=n)) for n in range(9)]
    rule = "Stop after max_steps model calls."
    stop, history, model = run(*endless, Wrong(rule), max_steps=3)
    check((stop, len(model.requests)), ("max_steps", 3), rule)
    reasons = iter(["", "", "tired", "tired"])
    stop, history, model = run(*endless, should_stop=lambda: next(reasons, "asked too often"))
    check((stop, len(model.requests)), ("tired", 2), "Ask should_stop once before each model call.")

    for cut in (
        reply("Half an ans", stop="max_tokens"),
        reply(call("divide", a=1), stop="refusal"),
    ):
        stop, history, _ = run(cut, answer)
        rule = "A reply that is not whole: run nothing, keep nothing, and return its stop reason."
        check((stop, history[1:]), (cut.stop_reason, []), rule)
    for empty in (reply(), reply("\n ")):
        stop, history, _ = run(empty)
        rule = "A reply that is empty, or only white space, is 'no_answer', and is not kept."
        check((stop, history[1:]), ("no_answer", []), rule)

    history = [user("Go.")]
    asking = reply(call("divide", a=4), call("interrupt"), call("divide", a=5))
    with check.raises(KeyboardInterrupt, "Let Ctrl-C through."):
        part.loop(Script(asking), [divide, interrupt], history)
    sendable(history, "After Ctrl-C in a tool, every call in the history must have a result.")
    kept = [result["content"] for message in history[2:] for result in message["content"]]
    wanted = ["4.0", part.INTERRUPTED, part.INTERRUPTED]
    check(kept, wanted, "After Ctrl-C, keep the results so far, and INTERRUPTED for the others.")
    stand_in = history[2]["content"][-1]
    check.that(stand_in.get("is_error"), stand_in, "A stand-in is an error result: is_error=True.")


def check_agent(part: Any, check: Bench) -> None:
    def stuck(*steps: str) -> bool:
        "Each step is two letters: its call's argument and its result."
        history = [user("Go.")]
        for letters in steps:
            history += step(call("f", x=letters[0]), letters[1]) if letters else [user("Again.")]
        return bool(part.is_stuck(history))

    rule = "is_stuck: three equal steps. A step is two messages, so compare the gists in pairs."
    check(stuck("aa", "aa", "aa"), True, rule)
    check(stuck("ba", "aa", "aa", "aa"), True, "is_stuck: look at the last three steps only.")
    check(stuck(), False, "is_stuck: a new conversation is not stuck.")
    check(stuck("aa", "aa"), False, "is_stuck: two equal steps are not enough.")
    check(stuck("ba", "aa", "aa"), False, "is_stuck: all three must have the same calls.")
    check(stuck("aa", "ab", "ac"), False, "is_stuck: new results are progress.")
    check(stuck("aa", "aa", "aa", ""), False, "is_stuck: a new prompt is a fresh start.")
    talk = [user("Hello."), reply("Hello.").message] * 3 + [user("Hello.")]
    check(
        bool(part.is_stuck(talk)), False, "is_stuck: plain talk has empty gists, and is not stuck."
    )

    model = Script(answer := reply("Yes.", tokens=700), reply("No.", tokens=50))
    agent = part.Agent(model, [divide], system="Be brief.")
    check(agent.call_model([user("Go.")], tools=[DIVIDE]), answer, "call_model: return the reply.")
    check(model.requests[0]["system"], "Be brief.", "call_model: send the system prompt.")
    check(model.requests[0]["tools"], [DIVIDE], "call_model: send the tools that you are given.")
    agent.call_model([user("Go.")], tools=[])
    check(agent.spent, 750, "call_model: add each request's tokens to spent, cached ones too.")

    agent = part.Agent(Script(), [], budget=1000, history=[user("x" * 900)], spent=500)
    check(agent.should_stop(), "", "should_stop: '' while the next call fits in the budget.")
    agent.spent = 800
    rule = (
        "should_stop: look ahead. 800 spent, plus a guess of 300 for the next call, is over 1000."
    )
    check(agent.should_stop(), "budget", rule)
    agent.spent, agent.system = 500, "x" * 900
    check(agent.should_stop(), "budget", "should_stop: the system prompt is sent too, so count it.")
    same = [reply(call("divide", a=1)) for _ in range(4)]
    result = part.Agent(Script(*same), [divide]).run("Go.")
    check(result.stop, "stuck", "should_stop: 'stuck' when is_stuck says so.")


def check_chat(part: Any, check: Bench) -> None:
    heard: list[str] = []
    asked: list[str] = []

    def run(prompt: str) -> object:
        heard.append(prompt)
        check.that(len(heard) < 10, heard, "Read a new line each time round the loop.")
        if prompt == "fail":
            raise ConnectionError("The line is down.\x1b[2J")
        if prompt == "slow":
            raise KeyboardInterrupt
        return 42 if prompt == "number" else f"<{prompt}\x1b[2J>"

    def read(*words: str) -> str:
        check(len(words), 1, 'Give `read` one argument, the words to show, such as "you> ".')
        asked.append(words[0])
        return check.keyboard(words[0])

    def chat(rule: str, *lines: str | BaseException) -> str:
        heard.clear()
        asked.clear()
        with (
            check.screen() as printed,
            check.survives(rule),
            check.survives(rule, KeyboardInterrupt),
        ):
            check.types(*lines)
            part.chat(run, read=read)
        check.that(
            len(asked) == len(check.questions), "input(...)", "Call `read`, and not `input`."
        )
        return printed.getvalue()

    screen = chat("Return when the user types /quit.", "one", "two", "/quit", "three")
    check(heard, ["one", "two"], "Pass each prompt to run, until the user types /quit.")
    check.that("<one" in screen and "<two" in screen, screen, "Print what run returns.")
    check.that("\x1b" not in screen, screen, "Print it through printable, since a model wrote it.")
    chat("What run returns may not be a string, so use str.", "number", "/quit")
    chat("Ctrl-D makes read raise EOFError. Return when it does.", "one")
    chat("Ctrl-C at the prompt means leave.", KeyboardInterrupt(), "one")
    check(heard, [], "Ctrl-C at the prompt means leave.")
    chat("Skip a blank line.", "", "  ", "one")
    check(heard, ["one"], "Skip a line that is blank or only spaces. The API would refuse it.")
    screen = chat("An exception in run must not end the chat.", "fail", "one")
    check(heard, ["fail", "one"], "After an exception in run, ask for the next prompt.")
    check.that("The line is down." in screen, screen, "Show the user the exception's message.")
    check.that("\x1b" not in screen, screen, "An exception may quote the model, so use printable.")
    quiet = chat("", "one")
    screen = chat("Ctrl-C during run stops that run, and not the chat.", "slow", "one")
    check.that(screen.split() != quiet.split(), screen, "Say that the run was interrupted.")
    check(heard, ["slow", "one"], "Ctrl-C during run stops that run, and not the chat.")
    check.that("42" in chat("", "number"), "", "What run returns may not be a string, so use str.")
