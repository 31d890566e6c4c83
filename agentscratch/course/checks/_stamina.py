"""The checks of the parts for long jobs: plan, memory, context, sessions, undo and sub-agents."""

import json
from copy import deepcopy
from pathlib import Path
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
    user,
    write,
)
from agentscratch.course.checks._guards import recorder, same_face
from agentscratch.course.exercises import Wrong


def check_plan(part: Any, check: Bench) -> None:
    plan, steps = part.Plan(), ["[x] Read", "[ ] Fix", "[-] Rest"]
    plan.update_plan("[ ] Old")
    with check.survives("update_plan: ignore blank lines, and spaces around a line."):
        said = plan.update_plan("[x] Read\n\n \n  [ ] Fix\n[-] Rest\n")
    check(plan.steps, steps, "update_plan: the new lines replace self.steps.")
    check.that(all(each in said for each in steps), said, "update_plan: return the whole list.")
    with check.raises(ValueError, "update_plan: refuse a line that starts with none of MARKS."):
        plan.update_plan("[ ] Fix\n2. Test")
    check(plan.steps, steps, "update_plan: a refused call leaves the plan as it was.")

    def prompts(*runs: tuple[str, str], **options: int) -> list[str]:
        "Each run gives a stop, and the plan that it leaves."
        heard: list[str] = []
        results = [SimpleNamespace(stop=stop, number=n) for n, (stop, _) in enumerate(runs)]

        def run(prompt: str) -> object:
            check.that(len(heard) < len(runs), [*heard, prompt], rule)
            if checklist := runs[len(heard)][1]:
                plan.update_plan(checklist)
            heard.append(prompt)
            return results[len(heard) - 1]

        last = part.see_through(SimpleNamespace(run=run), plan, "Go.", **options)
        check(len(heard), len(runs), rule)
        check(last, results[-1], "see_through: return the last result.")
        return heard

    rule = "see_through: empty the plan first, so that an old job earns no reminder."
    prompts(("done", ""))
    rule = "see_through: remind an agent that is done with steps open, and only then."
    heard = prompts(("done", "[ ] Fix"), ("done", "[x] Fix"))
    check.that("[ ] Fix" in heard[1], heard, "see_through: the new prompt is plan.reminder().")
    rule = "see_through: do not remind an agent that reached a limit."
    prompts(("budget", "[ ] Fix"))
    rule = "see_through: send `reminders` reminders at most."
    prompts(*[("done", "[ ] Fix")] * 4, reminders=3)


def check_memory(part: Any, check: Bench) -> None:
    file = part.data_folder() / "notes.md"
    with check.survives("recall: with no file, return ''."):
        check(part.recall(), "", "recall: with no file, return ''.")
    file.write_bytes("Typed by hand, café".encode())
    notes = part.recall()
    check.that("Typed by hand, café" in notes, notes, "recall: return the text of notes.md.")
    check.that(
        not notes.startswith("Typed"), notes, "recall: put a heading first, to say what these are."
    )

    said = part.remember("Use tabs.")
    check.that(isinstance(said, str), said, "remember: return a word for the model.")
    part.remember("Two\nlines.")
    lines = [line.lstrip("- ") for line in file.read_text("utf-8").splitlines() if line]
    check(
        lines[:2],
        ["Typed by hand, café", "Use tabs."],
        "remember: append, and start a new line first.",
    )
    check(lines[2:], ["Two lines."], "remember: keep each note on one line.")
    before = file.read_bytes()
    with check.raises(ValueError, "remember: refuse a note that would take the notes past ROOM."):
        part.remember("x" * (part.ROOM - 10))
    check(file.read_bytes(), before, "remember: a refused note changes nothing.")


def _outline(history: list[Any]) -> list[Any]:
    "Each prompt, and the types of the other messages' blocks."
    contents = [message["content"] for message in history]
    return [each if isinstance(each, str) else [b["type"] for b in each] for each in contents]


def check_context(part: Any, check: Bench) -> None:
    first, second = user("Never restart a build."), user("Go on.")
    latest = step(last := call("read", n=3), "NEWEST", THINKING)
    history = [first, *step(call("read", n=1), "OLDEST", THINKING), second]
    history += [*step(call("read", n=2), "x" * 3000), *latest]
    before, model = deepcopy(history), Script(reply("Read two logs."))
    short = part.compact(model, history)
    check(history, before, "compact: return a new list, and leave the old one alone.")
    check(len(model.requests), 1, "compact: ask the model for a summary.")
    asked = model.requests[0]
    check(asked["system"], part.SUMMARISE, "compact: the system prompt is SUMMARISE.")
    one = len(asked["messages"]) == 1 and "OLDEST" in str(asked["messages"])
    check.that(one, asked["messages"], "compact: send the old turns as JSON, in one user message.")
    messages = isinstance(short, list) and all(isinstance(each, dict) for each in short)
    check.that(messages, short, "compact: return a flat list of messages. as_step gives a list.")
    shape = _outline(short)
    check.that(
        short[:2] == [first, second], shape, "compact: start with the prompts, word for word."
    )
    check(short[2:4], part.as_step("Read two logs."), "compact: then the summary, through as_step.")
    check.that(
        "thinking" not in str(short), shape, "compact: drop the thinking. Its past has changed."
    )
    check(short[4:], step(last, "NEWEST"), "compact: end with the latest reply and its results.")
    third = user("And then?")
    short = part.compact(Script(reply("All read.")), [*history, third])
    wanted = [first, second, *part.as_step("All read."), third]
    rule = "compact: if the history ends with a prompt, that alone is the latest turn."
    check(_outline(short), _outline(wanted), rule)
    check(short, wanted, rule)
    for bad in (reply("Half a", stop="max_tokens"), reply(), reply("\n")):
        with check.raises(RuntimeError, "compact: raise RuntimeError for a cut or empty summary."):
            part.compact(Script(bad), history)

    model = Script(answer := reply("Yes."))
    options = {"system": "Be brief.", "tools": [{"name": "read"}]}
    got = part.compacting(model, window=50_000)(history, **options)
    check(got, answer, "compacting: under 80% of the window, just return the model's reply.")
    check(model.requests, [{"messages": before, **options}], "compacting: pass the options on.")
    model = Script(reply("Read two logs."), answer)
    part.compacting(model, window=5000)(list(history), system="Be brief. " * 1000)
    rule = "compacting: count the options too. This system prompt is long."
    check.that(len(model.requests) == 2, "it did not compact", rule)
    window = int(part.guess_tokens(history) / 0.9)
    model = Script(reply("Read two logs."), answer)
    got = part.compacting(model, window)(history, **options)
    check(got, answer, "compacting: over 80% of the window, compact and then call the model.")
    check.that(
        "OLDEST" not in str(history),
        f"the caller's list still has {len(history)} messages",
        "compacting: change the list in place, with messages[:] = ...",
    )
    check(model.requests[1]["messages"], history, "compacting: send the compacted history.")
    model = Script(answer, answer)
    part.compacting(model, window=10)([first, *step(last, "NEWEST")], **options)
    rule = "compacting: with three messages or fewer, there is nothing to summarise."
    check.that(len(model.requests) == 1, "it asked for a summary", rule)


def check_sessions(part: Any, check: Bench) -> None:
    file, history = Path("session.json"), [user("Pay the bills.")]

    def saved() -> Any:
        return json.loads(file.read_bytes())["history"] if file.exists() else None

    with check.raises(ConnectionError, "saving: let the model's errors through."):
        part.saving(Script(ConnectionError()), file)(history)
    check(saved(), history, "saving: save before the call, which may never come back.")
    model = Script(asking := reply(THINKING, call("pay", bill="gas"), call("pay", bill="water")))
    got = part.saving(model, file)(history, system="Be brief.")
    check(got, asking, "saving: return the reply.")
    check(model.requests[0]["system"], "Be brief.", "saving: pass the options on.")
    check(len(history), 1, "saving: do not add to `messages`. The loop does that.")
    check(
        saved(),
        [*history, asking.message],
        "saving: save again with the reply, before its tools run.",
    )

    loaded = part.load_history(file)
    check.that("thinking" not in str(loaded), loaded, "load_history: drop the thinking.")
    sendable(loaded, "load_history: give each of the last reply's calls a result.")
    told = [result["content"] for message in loaded[2:] for result in message["content"]]
    check(
        told, [part.INTERRUPTED] * 2, "load_history: keep the calls, and answer them INTERRUPTED."
    )
    stand_in = loaded[2]["content"][0]
    check.that(stand_in.get("is_error"), stand_in, "load_history: a stand-in has is_error=True.")
    for whole in ([], history, [*history, reply("Paid.").message], loaded):
        part.save_history(file, whole)
        with check.survives(
            "load_history: a history may be empty, or end with any kind of message."
        ):
            check(
                part.load_history(file), whole, "load_history: a sound history comes back the same."
            )


def check_undo(part: Any, check: Bench) -> None:
    history = [user("Hello."), reply("Hello.").message]
    undo, start = part.Undo(history), list(history)
    same_face(undo.watched(recorder([])), "watched", check)

    def put(path: str, text: str) -> str:
        write({path: text})
        return "Saved."

    put_watched, a, b = undo.watched(put), Path.cwd() / "a", Path.cwd() / "b"
    write({"a": "1\r\n"})
    undo.checkpoint()
    history.append(user("Change it."))
    check(put_watched(path="a", text="2"), "Saved.", "watched: return the tool's result.")
    put_watched(path="a", text="3"), put_watched(path="b", text="new")
    changes = [(a, b"1\r\n", b"2"), (a, b"2", b"3"), (b, None, b"new")]
    check(
        undo.checkpoints[-1][1], changes, "watched: add (real path, before, after) for each call."
    )

    said = undo.undo()
    check(history, start, "undo: put the history back in place, with self.history[:] = ...")
    check(a.read_bytes(), b"1\r\n", "undo: take the changes back, the latest first.")
    check(b.exists(), False, "undo: delete a file that the agent made.")
    check.that(isinstance(said, str), said, "undo: return what to tell the user.")
    with check.survives("undo: with no checkpoint left, just say so."):
        undo.undo()
    check(undo.checkpoints, [], "undo: remove the checkpoint that you went back to.")
    undo.checkpoint()
    put_watched(path="cart.py", text="agent's"), put_watched(path="a", text="4")
    write({"cart.py": "mine"})
    said = undo.undo()
    check(
        part.content_of(Path("cart.py")),
        b"mine",
        "undo: leave a file that is not as the agent left it.",
    )
    check.that("cart.py" in said, said, "undo: name the file that you left.")
    check(a.read_bytes(), b"1\r\n", "undo: still restore the other files.")
    write({"__init__.py": ""})
    undo.checkpoint()
    put_watched(path="__init__.py", text="agent's")
    undo.undo()
    rule = "undo: an empty file is still a file. Delete only if `before` is None."
    check(part.content_of(Path("__init__.py")), b"", rule)


def check_subagents(part: Any, check: Bench) -> None:
    def look(place: int) -> str:
        "Look somewhere."
        return "Nothing here."

    unused = Script(Wrong("The child calls `model`, and not the parent's."))
    parent = part.Agent(unused, [recorder([])], history=[user("PRIVATE")], budget=9000, spent=100)
    model = Script(
        reply(call("look", place=1), tokens=300), reply("Line 7.", tokens=400), reply("No.")
    )
    tool = part.investigator(parent, model, [look])
    check(tool(question="Where?"), "Line 7.", "Return the child's answer.")
    first = model.requests[0]
    check(first["messages"], [user("Where?")], "The child's history holds the question alone.")
    check(first["system"], part.BRIEF, "The child's system prompt is BRIEF.")
    check(
        [each["name"] for each in first["tools"]],
        ["look"],
        "The child gets `tools`, and no others.",
    )
    check(parent.spent, 800, "Add what the child spent to what the parent has.")
    tool(question="And?")
    check(model.requests[-1]["messages"], [user("And?")], "Make a new child for each question.")

    endless = [reply(call("look", place=n), tokens=3000) for n in range(9)]
    parent.spent, model = 0, Script(*endless)
    rule = "Raise RuntimeError, with the reason, if the child stops without being done."
    with check.raises(RuntimeError, rule, saying="max_steps"):
        part.investigator(parent, model, [look], max_steps=2)(question="Where?")
    check(len(model.requests), 2, "Give the child max_steps.")
    check(parent.spent, 6000, "A child that did not finish has still spent its tokens.")
    with check.raises(RuntimeError, "A child that meets its budget is not done."):
        part.investigator(parent, model := Script(*endless), [look], max_steps=5)(question="Where?")
    rule = "The child's budget is what the parent has left, which here pays for one model call."
    check(len(model.requests), 1, rule)
    parent.spent, model = 0, Script(endless[0], ConnectionError())
    with check.raises(ConnectionError, "Let the model's errors through."):
        part.investigator(parent, model, [look])(question="Where?")
    check(parent.spent, 3000, "Count the child's tokens even if it raises. Use finally.")
