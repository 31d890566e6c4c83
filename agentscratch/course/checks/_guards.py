"""The checks of what steers or restrains the model: approvals, sandbox, prompt and hooks."""

import inspect
import os
import platform
from datetime import date
from pathlib import Path
from typing import Any

from agentscratch.course.checks._bench import Bench, write


def recorder(ran: list[str]) -> Any:
    def edit(path: str) -> str:
        "Edit a file."
        ran.append(path)
        return "Edited."

    return edit


def same_face(wrapped: Any, name: str, check: Bench) -> None:
    face = callable(wrapped) and (wrapped.__name__, list(inspect.signature(wrapped).parameters))
    rule = (
        f"{name}: return a wrapper that has @functools.wraps(tool), so that its schema is the same."
    )
    check(face, ("edit", ["path"]), rule)


def check_approvals(part: Any, check: Bench) -> None:
    write({"cart.py": "", ".env": "", ".git/config": ""})
    Path("notes.txt").symlink_to(".env")
    for name, path, wanted, rule in [
        ("grep", "", False, "the search tool 'grep' needs no question."),
        ("find_files", "", False, "the search tool 'find_files' needs no question."),
        ("read_file", "./cart.py", False, "reading an ordinary file needs no question."),
        ("edit", "cart.py", True, "an edit needs a yes."),
        ("launch_rocket", "", True, "a tool that you have never heard of needs a yes."),
        ("read_file", ".env", True, "reading a hidden file needs a yes."),
        ("read_file", ".git/config", True, "so does a file in a hidden folder."),
        ("read_file", "notes.txt", True, "notes.txt is a link to .env. Judge the real path."),
    ]:
        check(bool(part.needs_yes(name, {"path": path})), wanted, f"needs_yes: {rule}")

    ran: list[str] = []
    edit = part.approved(recorder(ran), check.keyboard)
    same_face(edit, "approved", check)
    for answer in ("yes", "y", " Yes "):
        check.types(answer)
        with check.survives(f"approved: {answer!r} allows the call."):
            check(edit(path="a"), "Edited.", "approved: return the tool's result.")
        check(len(check.questions), 1, "approved: ask once for each call. A yes is for one call.")
    check(
        check.questions,
        [part.question_for("edit", {"path": "a"})],
        "approved: ask question_for's question.",
    )
    ran.clear()
    for answer in ("no", "", "yesterday's version, please"):
        check.types(answer)
        with check.raises(PermissionError, f"approved: {answer!r} is not a yes."):
            edit(path="a")
    check(ran, [], "approved: a refused call must not run.")
    check.types("Use tabs.")
    try:
        edit(path="a")
    except PermissionError as error:
        check.that("Use tabs." in str(error), str(error), "approved: pass on the user's reason.")
    for answer in ("always", " A"):
        edit = part.approved(recorder(ran), check.types(answer, "yes"))
        with check.survives(f"approved: {answer!r} means always, and allows the call."):
            both = [edit(path="a"), edit(path="a")]
        check(both, ["Edited."] * 2, "approved: the call that gets 'always' must run too.")
        check(len(check.questions), 1, "approved: after 'always', the same call needs no question.")
    edit(path="b")
    check(len(check.questions), 2, "approved: 'always' covers those arguments and no others.")
    reader = recorder(ran)
    reader.__name__ = "read_file"
    with check.survives("approved: ask only if needs_yes says so. Give it tool.__name__."):
        part.approved(reader, check.types())(path="cart.py")


def access(words: list[str], path: Path) -> str:
    "What a command could do with `path`. The last mount that covers it decides."
    verdict = "missing"
    for index, word in enumerate(words):
        if word == "--tmpfs" and path.is_relative_to(words[index + 1]):
            verdict = "hidden"
        elif word in ("--bind", "--ro-bind") and path.is_relative_to(words[index + 2]):
            verdict = "writable" if word == "--bind" else "read-only"
            if Path(source := words[index + 1]) != Path(words[index + 2]):
                verdict = "hidden" if source == "/dev/null" else f"replaced by {source!r}"
    return verdict


def check_sandbox(part: Any, check: Bench) -> None:
    root = Path.cwd()
    os.environ["HOME"] = str(root)  # as when the agent is started in your home folder

    def walls() -> Any:
        words = part.walls(root)
        check.that(isinstance(words, list), words, "Return the list of words.")
        nested = [word for word in words if isinstance(word, list | tuple)]
        check(nested, [], "Add several words with +=. `append` adds their list as one word.")
        odd = [word for word in words if type(word) is not str]
        check(odd, [], "Every word is a string, so put str() round a Path.")
        return words

    words = walls()
    check(words[:1], ["bwrap"], "The first word is the program.")
    for option, why in [
        ("--unshare-all", "takes the network away"),
        ("--cap-drop ALL", "takes root's powers away"),
        ("--dev /dev", "gives it /dev/null"),
        ("--proc /proc", "hides our processes"),
    ]:
        check.that(f" {option} " in f"{' '.join(words)} ", words, f"{option} {why}.")
    absent = [word for word in words if word.endswith((".git", ".env", ".ssh"))]
    check(absent, [], "Mount .git, .env and .ssh only if they exist.")
    write({".git/config": "", ".env": "", ".ssh/id": ""})
    words = walls()
    for path, wanted, rule in [
        (
            Path("/usr/bin"),
            "read-only",
            "It needs the system's programs, and must not change them.",
        ),
        (Path("/tmp/socket"), "hidden", "Cover /tmp with --tmpfs."),
        (Path("/run/socket"), "hidden", "Cover /run with --tmpfs."),
        (root / "cart.py", "writable", "Bind the project. Later mounts cover earlier ones."),
        (root / ".git/config", "read-only", "Mount .git read-only, after the project."),
        (root / ".env", "hidden", "Cover .env with /dev/null, after the project."),
        (root / ".ssh/id", "hidden", "Cover ~/.ssh with --tmpfs, last: it may be in the project."),
    ]:
        check(access(words, path), wanted, rule)


def check_prompt(part: Any, check: Bench) -> None:
    with check.screen() as printed, check.survives("read_guide: a missing file gives ''."):
        missing = part.read_guide("AGENTS.md")
    check((missing, printed.getvalue()), ("", ""), "read_guide: a missing file gives '', quietly.")
    write({"AGENTS.md": "\ufeffUse tabs.", "big.md": "x" * 90_000, "old.md": b"caf\xe9"})
    write({".env": "KEY=1", "../secret.md": "KEY=2"})
    Path("out.md").symlink_to("../secret.md")
    Path("in.md").symlink_to(".env")
    check(
        part.read_guide("AGENTS.md"),
        "Use tabs.",
        "read_guide: return the text, read as 'utf-8-sig'.",
    )
    big = part.read_guide("big.md")
    check.that(
        19_000 < len(big) < 21_000,
        len(big),
        "read_guide: give `clip` a limit of 20,000, which is not its default.",
    )
    check.that("70" in big, big, "read_guide: use `clip`, since a cap must announce itself.")
    reasons = set()
    for name, what in [
        ("out.md", "a link out of the project"),
        ("in.md", "a link to a file that is not .md"),
        ("old.md", "a file that is not UTF-8"),
    ]:
        with check.screen() as printed, check.survives(f"read_guide: {what} gives ''."):
            check(part.read_guide(name), "", f"read_guide: {what} gives ''.")
        check.that(
            name in printed.getvalue(), printed.getvalue(), f"read_guide: print the path of {what}."
        )
        reasons.add(printed.getvalue().replace(name, ""))
    check.that(len(reasons) > 1, reasons, "read_guide: print the reason as well as the path.")
    Path("\x1b.md").symlink_to(".env")
    with check.screen() as printed:
        part.read_guide("\x1b.md")
    rule = "read_guide: a stranger may have chosen the path, so print it through printable."
    check.that("\x1b" not in printed.getvalue(), printed.getvalue(), rule)

    prompt = part.system_prompt("First.", "", "Second.")
    check.that(prompt.startswith(part.RULES), prompt, "system_prompt: start with RULES.")
    for wanted, what in [
        (str(Path.cwd()), "the current folder"),
        (platform.system(), "the name of the system"),
        (str(date.today()), "today's date"),
        ("Use tabs.", "AGENTS.md"),
        ("First.\n\nSecond.", "the sections that are not empty, with a blank line between them"),
    ]:
        check.that(wanted in prompt, prompt, f"system_prompt: include {what}.")
    again = part.system_prompt("First.", "", "Second.")
    check(again, prompt, "system_prompt: nothing in it may change from one moment to the next.")
    Path("AGENTS.md").rename("style.md")
    Path("AGENTS.md").symlink_to("style.md")
    prompt = part.system_prompt()
    check.that("Use tabs." in prompt, prompt, "system_prompt: read AGENTS.md even if it is a link.")


def check_hooks(part: Any, check: Bench) -> None:
    sly = "$(touch owned)"
    echo = 'echo "$TOOL_PATH|$TOOL_COMMAND"; exit 2'
    said = part.run_hook(echo, {"path": sly, "command": "ls"})
    check(said, (2, f"{sly}|ls\n"), "run_hook: give execute's answer, with the facts as variables.")
    with check.survives("run_hook: a call may have no path or command. Use '' then."):
        check(part.run_hook(echo, {})[1], "|\n", "run_hook: use '' for what the call lacks.")

    ran: list[str] = []
    same_face(part.guarded(recorder(ran), {"edit": "true"}), "guarded", check)
    for hooks, rule in [
        ({"edit": "true"}, "exit code 0 allows"),
        ({"shell": "false"}, "no hook allows"),
    ]:
        with check.survives(f"guarded: {rule} the call."):
            check(
                part.guarded(recorder(ran), hooks)(path="a"),
                "Edited.",
                "guarded: return the result.",
            )
    ran.clear()
    for command in ("exit 1", "no_such_program", "yes # for ever, so the code is None"):
        with check.raises(
            PermissionError, f"guarded: fail closed. `{command}` must block the call."
        ):
            part.guarded(recorder(ran), {"edit": command})(path="a")
    check(ran, [], "guarded: a blocked call must not run.")
    try:
        part.guarded(recorder(ran), {"edit": "echo Generated.; exit 1"})(path="a")
    except PermissionError as error:
        check.that(
            "Generated." in str(error), str(error), "guarded: tell the model what the hook said."
        )

    def after(hooks: dict[str, str]) -> Any:
        with check.survives("followed: the call has happened, so raise nothing."):
            return part.followed(recorder(ran), hooks)(path="a")

    same_face(part.followed(recorder(ran), {"edit": "true"}), "followed", check)
    for hooks in ({}, {"edit": "true"}):
        check(
            after(hooks),
            "Edited.",
            "followed: with no hook or a quiet one, the result is as it was.",
        )
    for command, wanted in [("echo Too long.", "Too long."), ("exit 7", "7")]:
        both = after({"edit": command})
        check.that(
            "Edited." in both and wanted in both,
            both,
            "followed: add the hook's report to the result.",
        )

    def edit(path: str) -> str:
        return str(Path(path).write_text("new"))

    check.that(
        "new" in part.followed(edit, {"edit": "cat b"})(path="b"),
        "it ran first",
        "followed: run the hook after the tool.",
    )
