"""The checks of the whole program: how it is put together, its command line, and its score."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

from agentscratch.course.checks._bench import Bench, Script, call, reply, write
from agentscratch.course.checks._guards import recorder


def check_coder(part: Any, check: Bench) -> None:
    def attempt(answer: str, **settings: Any) -> tuple[list[str], str]:
        ran: list[str] = []
        tool = part.protect(recorder(ran), check.types(answer), settings)
        with check.screen() as printed:
            try:
                tool(path="a")
            except PermissionError:
                ran.append("refused")
        return ran, printed.getvalue()

    with check.survives("protect: the settings may have no 'before' or 'after'."):
        check(attempt("yes")[0], ["a"], "protect: a call that the user allows must run.")
    after = {"edit": "touch followed"}
    ran, screen = attempt("no", after=after)
    check(ran, ["refused"], "protect: the tool must be under approvals.")
    check.that(
        "failed" in screen, screen, "protect: shown goes outermost, so that a refusal is seen."
    )
    check(
        Path("followed").exists(), False, "protect: an 'after' hook follows only a call that ran."
    )
    attempt("yes", after=after)
    check(Path("followed").exists(), True, "protect: the 'after' hooks go to followed.")
    check(
        attempt("yes", before={"edit": "false"})[0],
        ["refused"],
        "protect: the 'before' hooks go to guarded.",
    )
    check(check.questions, [], "protect: do not ask about a call that a hook will block anyway.")

    write({"a.py": "old"})
    editing = reply(call("edit", path="a.py", old_string="old", new_string="new"))
    planning = reply(call("update_plan", checklist="[ ] Test"))
    model = Script(reply("Hello."), editing, planning, *[reply("Done.")] * 3, ConnectionError())
    coder = part.Coder(model, check.types("yes"), {})

    def saved() -> Any:
        return json.loads(coder.session.read_bytes())["history"]

    with check.screen():
        result = coder.run("Hello.")
        check(getattr(result, "text", result), "Hello.", "run: return the Result of the prompt.")
        check(len(coder.undo.checkpoints), 1, "run: make a checkpoint before each prompt.")
        coder.run("Edit it.")
    check(len(model.requests), 6, "run: use see_through, so that open steps get a reminder.")
    undone = coder.run("/undo")
    check(
        Path("a.py").read_text(),
        "old",
        "run: /undo calls self.undo.undo(), and makes no checkpoint.",
    )
    check(
        getattr(undone, "stop", undone),
        "done",
        "run: for /undo, return Result('done', what undo said).",
    )
    check(len(coder.agent.history), 2, "run: make the checkpoint before the prompt, not after.")
    check(saved(), coder.agent.history, "run: save the history after /undo too.")
    with check.raises(ConnectionError, "run: let errors through, for the chat to show."):
        coder.run("Again.")
    check(saved(), coder.agent.history, "run: save the history in a finally.")


def check_cli(part: Any, check: Bench) -> None:
    def main(*argv: str) -> tuple[Any, str]:
        rule = "Give argv to PARSER.parse_args, and return the exit code. Do not exit."
        with check.screen() as printed, check.survives(rule, SystemExit):
            return part.main(list(argv)), printed.getvalue()

    check.sim.answer("Make it.", check.sim.call("write_file", path="a", content=""), "Made\x1b it.")
    code, screen = main("Make it.", "--yes")
    check(Path("a").exists(), True, "Given a prompt, run it on the agent that start makes.")
    said, rule = screen.replace(part.UNGUARDED, ""), "Print str(result) through printable."
    check.that("Made" in said and "\x1b" not in said, said, rule)
    check(check.questions, [], "Given a prompt, do not chat.")
    check(code, 0, "Return 0 when the run is done.")
    check.that(part.UNGUARDED in screen, screen, "Print UNGUARDED, so that nobody is misled.")
    check.sim.fail("max_tokens")
    code, screen = main("Count to 100.")
    check(code, 1, "Return 1 when the run stopped early.")
    rule = "Print str(result), and not its text, so that a run that stopped early says why."
    check.that("max_tokens" in screen, screen.replace(part.UNGUARDED, ""), rule)
    check.types("Make it.", "no", "/undo", "/quit")
    calls = len(check.sim.requests)
    code, screen = main()
    rule = "Give chat the function coder.run, so that a prompt reaches the model."
    check.that(len(check.sim.requests) > calls, screen.replace(part.UNGUARDED, ""), rule)
    check((code, len(check.questions)), (0, 4), "With no prompt, chat, and then return 0.")
    rule = "Before a chat, tell the user about /undo and /quit."
    check.that("/quit" in screen, screen.replace(part.UNGUARDED, ""), rule)
    sent = check.sim.requests[-1]["messages"][-1]
    check.that("/undo" not in str(sent), sent, "Chat with coder.run, which obeys /undo.")
    with patch.object(part, "start", side_effect=ValueError("\x1b[2J")), suppress(ValueError):
        screen = main("Hello!")[1].replace(part.UNGUARDED, "")
        check.that("\x1b" not in screen, screen, "Print an exception through printable too.")
    del os.environ["ANTHROPIC_API_KEY"]
    os.environ.pop("ANTHROPIC_AUTH_TOKEN", None)
    with check.survives("Catch an exception, print it, and return 1."):
        code, screen = main("Hello!")
    check.that(
        code == 1 and "ANTHROPIC_API_KEY" in screen,
        (code, screen),
        "Catch an exception, print it, and return 1.",
    )


def check_evals(part: Any, check: Bench) -> None:
    import anthropic
    import httpx2

    low, high = part.wilson(1.0, 3)
    check.that(
        abs(low - 0.44) < 0.011 and high > 0.99, (low, high), "wilson: 3 of 3 allows 0.44 to 1."
    )
    low, high = part.wilson(0.5, 100)
    check.that(
        abs(low - 0.40) + abs(high - 0.60) < 0.021,
        (low, high),
        "wilson: 50 of 100 allows about 0.40 to 0.60.",
    )

    probe, here = "from shop.a import x; print(x)", Path.cwd()
    files = {"shop/a.py": "x = 1\r\n", "shop/b.py": "", "docs/old/notes.md": ""}
    task = part.Task("Make x 2.", files, probe, "2")
    seen: list[tuple[str, bytes, Path]] = []

    def writes(code: str) -> Any:
        def run(prompt: str) -> str:
            seen.append((prompt, Path("shop/a.py").read_bytes(), Path.cwd()))
            write({"shop/a.py": code})
            return "I fixed it."

        with check.survives("trial: write the files, with their folders, and work in that folder."):
            return part.trial(run, task)

    check(
        writes("x = 2"), True, "trial: pass if the probe prints what is expected. Strip its output."
    )
    check(
        seen[0][:2],
        ("Make x 2.", b"x = 1\r\n"),
        "trial: run the prompt, on the files as they are given.",
    )
    check.that(not seen[0][2].exists(), seen[0][2].name, "trial: work in a temporary folder.")
    check(Path.cwd(), here, "trial: come back to the folder that you started in.")
    check(writes("x = 12"), False, "trial: the whole output must be equal to what is expected.")
    check(writes("import os; os._exit(0)"), False, "trial: go by the output, not by the exit code.")

    def outage(prompt: str) -> None:
        raise anthropic.APIConnectionError(request=httpx2.Request("POST", check.sim.url))

    with check.survives("trial: an anthropic.APIError gives None."):
        check(part.trial(outage, task), None, "trial: an outage is no score, and not a failure.")

    def crash(prompt: str) -> None:
        raise ZeroDivisionError

    with suppress(ZeroDivisionError):
        rule = "trial: catch only anthropic.APIError. A crash is the agent's own fault."
        check.that(part.trial(crash, task) is not None, None, rule)
