"""The checks of the parts that are tools: files, search, the shell, skills and MCP."""

import json
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from subprocess import Popen
from typing import Any
from unittest.mock import patch

from agentscratch.course.checks._bench import Bench, text, write


def check_files(part: Any, check: Bench) -> None:
    write({"a.py": "x = 1\ny = 1\n", "../shop2/secret": "", "long": "line\n" * (part.PAGE + 5)})
    Path("link").symlink_to("../shop2")
    check(part.locate("new/../a.py"), Path.cwd() / "a.py", "locate: return the real, whole Path.")
    for path, rule in [
        ("../elsewhere", "refuse a path that climbs out."),
        ("../shop2/secret", "shop2 is not inside shop. Compare paths, not strings."),
        ("link/secret", "follow links before you judge."),
    ]:
        with check.raises(PermissionError, f"locate: {rule}"):
            part.locate(path)

    lines = [line.split() for line in part.read_file("a.py").splitlines()]
    check.that(len(lines) <= 2, lines, "read_file: this file has two lines. Use splitlines().")
    numbered = len(lines) == 2 and lines[1][0].startswith("2") and lines[1][-3:] == ["y", "=", "1"]
    check.that(numbered, lines, "read_file: start each line with its number, counting from 1.")
    *page, note = part.read_file("long").splitlines()
    check(len(page), part.PAGE, "read_file: give PAGE lines, and then one line about the rest.")
    check.that(
        str(part.PAGE + 1) in note and "start" in note, note, "read_file: name the next start."
    )
    rest = part.read_file("long", start=part.PAGE + 1).splitlines()
    check(len(rest), 5, "read_file: begin at line `start`. The last page needs no note.")
    check.that(str(part.PAGE + 1) in rest[0], rest[0], "read_file: number lines as in the file.")
    write({"long": "line\n" * (2 * part.PAGE + 2)})
    note = part.read_file("long", start=part.PAGE + 2).splitlines()[-1]
    rule = "read_file: if even one line is left, name the next start, which depends on this one."
    check.that(str(2 * part.PAGE + 2) in note and str(part.PAGE + 1) not in note, note, rule)
    write({"wide": "w" * 9 * part.WIDTH})
    wide = part.read_file("wide")
    check.that(
        len(wide) < 2 * part.WIDTH and "cut" in wide,
        wide,
        "read_file: cut at WIDTH, and say 'cut'.",
    )

    def content(name: str) -> bytes:
        return Path(name).read_bytes()

    messages = set()
    for old, rule in [("z = 1", "is not there"), ("= 1", "occurs twice")]:
        with check.raises(ValueError, f"edit: raise ValueError if the quotation {rule}."):
            try:
                part.edit("a.py", old, "= 2")
            except ValueError as error:
                messages.add(str(error).replace(old, ""))
                raise
        check(content("a.py"), b"x = 1\ny = 1\n", "edit: a refused edit changes nothing.")
    rule = "edit: the model cures those two faults differently, so tell it which it was."
    check.that(len(messages) == 2, messages, rule)
    said = part.edit("a.py", "y = 1", "y = 2")
    check(content("a.py"), b"x = 1\ny = 2\n", "edit: replace the quotation, and save the file.")
    check.that(isinstance(said, str) and said, said, "edit: return a few words for the model.")
    write({"unix": "a\n", "dos": "a\r\nb\r\nc\r\n"})
    part.edit("unix", "a", "a\nb")
    check(content("unix"), b"a\nb\n", "edit: use \\r\\n only in a file that has it.")
    with check.survives("edit: in a file with \\r\\n endings, the model's \\n must match them."):
        part.edit("dos", "a\nb", "a\nnew\nb")
    check(content("dos"), b"a\r\nnew\r\nb\r\nc\r\n", "edit: keep \\r\\n, in the new text too.")
    with check.raises(UnicodeEncodeError, "edit: let a failure to save be seen."):
        part.edit("a.py", "x", "\ud83d")
    check(
        content("a.py"), b"x = 1\ny = 2\n", "edit: use save, so that a failed write loses nothing."
    )
    Path("alias").symlink_to("a.py")
    part.edit("alias", "x = 1", "x = 3")
    check(content("a.py"), b"x = 3\ny = 2\n", "edit: save to locate(path), where a link leads.")
    with check.raises(PermissionError, "read_file: go through text_in, which calls locate."):
        part.read_file("link/secret")


def check_search(part: Any, check: Bench) -> None:
    write(
        {
            "shop/cart.py": "import os\n    def total():\n",
            "README.md": "total\n",
            "a.png": b"\xff total",
            ".env": "total",
            "node_modules/x.js": "total",
            "node_modules/deep/x.js": "total",
            "../outside/y.py": "total",
        }
    )
    Path("link.py").symlink_to("../outside/y.py")
    found = part.project_files()
    check.that(
        not any("node_modules" in str(f) for f in found),
        found,
        "project_files: do not enter a folder that is not worth seeing.",
    )
    wanted = ["README.md", "a.png", "shop/cart.py"]
    check(found, wanted, "project_files: the files worth seeing, as sorted strings with no './'.")
    Path("shop/notes.txt").symlink_to("../.env")
    rule = "project_files: shop/notes.txt is a link. Give worth_seeing Path(folder, name)."
    check(part.project_files(), wanted, rule)

    check(part.capped(["a", "b"]), "a\nb", "capped: join the lines.")
    check(part.capped([]), part.NOTHING, "capped: with no lines, say NOTHING.")
    check(
        part.capped(["a"] * part.MOST).count("\n"),
        part.MOST - 1,
        "capped: MOST lines need no note.",
    )
    *kept, note = part.capped(["a"] * (part.MOST + 37)).splitlines()
    check(len(kept), part.MOST, "capped: keep MOST lines, and add one line about the rest.")
    check.that(re.search(r"\b37\b", note), note, "capped: say how many more there are.")

    with check.survives("grep: pass over a file that is not text."):
        answer = part.grep("tot.l")
    check.that(isinstance(answer, str), answer, "grep: return one string, which capped makes.")
    lines = answer.splitlines()
    rule = "grep: pass over a file that cannot be opened, which is an OSError."
    with patch.object(part, "text_in", side_effect=PermissionError), check.survives(rule):
        part.grep("total")
    places = [line.split(":")[:2] for line in lines]
    check(
        places,
        [["README.md", "1"], ["shop/cart.py", "2"]],
        "grep: give path:line: for each line where re.search finds the pattern, here 'tot.l'.",
    )
    check.that("def total():" in lines[1], lines[1], "grep: show the text of the line.")
    write({"many": "x\n" * 500, "wide": "y" * 9000 + "z"})
    check(len(part.grep("^x").splitlines()), part.MOST + 1, "grep: pass the answer through capped.")
    check.that(
        len(part.grep("yy")) < 300,
        len(part.grep("yy")),
        "grep: show 200 characters of a line at most.",
    )
    far = part.grep("yz")
    check.that("wide:1" in far, far, "grep: search the whole line, and cut only what you show.")


@contextmanager
def _keyboard_as_input() -> Iterator[None]:
    "Make our own input a pipe, since it may be /dev/null already, which would hide a mistake."
    ours, (pipe, writer) = os.dup(0), os.pipe()
    os.dup2(pipe, 0)
    try:
        yield
    finally:
        os.dup2(ours, 0)
        for descriptor in (ours, pipe, writer):
            os.close(descriptor)


@contextmanager
def _ctrl_c_while_waiting() -> Iterator[None]:
    "Interrupt this thread's first wait for a process, whichever way it is written."
    waiting = {threading.get_ident()}

    class Pressed(KeyboardInterrupt):
        "Ours, so that a real Ctrl-C still gets out."

    def once(method: Any) -> Any:
        def interrupted(*args: Any, **options: Any) -> Any:
            if threading.get_ident() in waiting:
                waiting.clear()
                raise Pressed
            return method(*args, **options)

        return interrupted

    with patch.multiple(Popen, poll=once(Popen.poll), wait=once(Popen.wait)), suppress(Pressed):
        yield


def check_shell(part: Any, check: Bench) -> None:
    check(part.clip("short", 10), "short", "clip: leave a text that fits.")
    clipped = part.clip("HEAD" + "-" * 992 + "TAIL", 100)
    ends = clipped.startswith("HEAD" + "-" * 46) and clipped.endswith("-" * 46 + "TAIL")
    ends = ends and len(clipped) < 200
    check.that(ends, clipped, "clip: keep half of `limit` from each end.")
    check.that("900" in clipped, clipped, "clip: say how many characters were cut.")

    os.environ |= {"SHOP_API_KEY": "1", "db_password": "2", "SHOP_NAME": "3"}
    names = [n for n in ("SHOP_API_KEY", "db_password", "SHOP_NAME") if n in part.clean_env()]
    check(
        names, ["SHOP_NAME"], "clean_env: drop the names that hold one of SECRETS, in either case."
    )

    def run(command: str, seconds: float = 10, **variables: str) -> Any:
        return part.execute(["bash", "-c", command], seconds, **variables)

    began = time.monotonic()
    check(run("true")[0], 0, "execute: 0 is an exit code too. Only a stopped command gives None.")
    rule = "execute: stop waiting once the program has exited."
    check.that(time.monotonic() - began < 10, "it waited for the deadline", rule)
    both = run("echo out; echo err >&2; exit 3")
    check(both, (3, "out\nerr\n"), "execute: give the exit code, and both streams as one string.")
    seen = run('echo "$SHOP_API_KEY/$SHOP_NAME/$EXTRA"', EXTRA="4")[1]
    check(seen, "/3/4\n", "execute: the environment is clean_env(), plus `variables`.")
    with _keyboard_as_input():
        shared = run("test -p /dev/stdin")[0] == 0
    check.that(not shared, "it can wait for the keyboard", "execute: give it DEVNULL as its input.")
    with check.survives("execute: output may not be valid text. Decode with errors='replace'."):
        run(r"printf '\xff'")
    long = run("seq 20000")[1]
    check.that(len(long) < 11_000, len(long), "execute: clip the output.")
    slow = run("(sleep 0.7; touch late) & echo so far; sleep 3", 0.3)
    check(slow, (None, "so far\n"), "execute: at the deadline, give None and the output so far.")
    run("(sleep 0.4; touch late) &")
    with _ctrl_c_while_waiting():
        run("sleep 0.4; touch later")
    flood = f"head -c {2 * part.FLOOD} /dev/zero; sleep 2"
    check(run(flood)[0], None, "execute: stop a command once it has written FLOOD bytes.")
    time.sleep(0.6)
    rule = "execute: start a new session, and kill_group however the command ended."
    check.that(not Path("late").exists(), "a child outlived its command", rule)
    rule = "execute: Ctrl-C may come while you wait, so call kill_group in a `finally`."
    check.that(not Path("later").exists(), "the command ran on after Ctrl-C", rule)


def check_skills(part: Any, check: Bench) -> None:
    check(part.skill_files(), {}, "skill_files: a project may have no skills.")
    write(
        {
            ".agents/skills/release/SKILL.md": "---\ndescription: Ship a version.\n---\nTag it.\n",
            ".agents/skills/log/SKILL.md": "---\ndescription: Write the log.\n---\nBe brief.\n",
            ".agents/skills/log/notes.md": "",
            ".agents/SKILL.md": "Not a skill.",
        }
    )
    wanted = [(name, f".agents/skills/{name}/SKILL.md") for name in ("log", "release")]
    check(
        list(part.skill_files().items()),
        wanted,
        "skill_files: each folder's name, and its SKILL.md as a string, sorted.",
    )

    write({".agents/skills/broken\x1b/SKILL.md": "No front matter."})
    found, rule = list(part.skill_files()), "skill_files: list a skill even if it is faulty."
    check.that(found == ["broken\x1b", "log", "release"], found, rule)
    with check.screen() as printed:
        listed = part.skill_list()
    rule = "skill_list: two skills here are sound. Give description_of the text, and not the path."
    check.that(listed, listed, rule)
    check.that(listed.startswith(part.HEADING), listed, "skill_list: start with HEADING.")
    named = any("release" in line and "Ship a version." in line for line in listed.splitlines())
    check.that(named, listed, "skill_list: give each skill's name and description.")
    check.that("Tag it" not in listed, listed, "skill_list: leave the instructions out.")
    check.that("broken" not in listed, listed, "skill_list: leave out a skill with no description.")
    check.that(
        "broken" in printed.getvalue() and "\x1b" not in printed.getvalue(),
        printed.getvalue(),
        "skill_list: print which skill was left out, through printable.",
    )

    loaded = part.use_skill("release")
    check.that("Tag it." in loaded, loaded, "use_skill: return the skill's text.")
    check.that(
        ".agents/skills/release" in loaded,
        loaded,
        "use_skill: say where the skill is, so that its other files can be found.",
    )
    rule = "use_skill: look the name up, and list those that there are. Never build a path from it."
    with check.raises(ValueError, rule, saying="release"):
        part.use_skill("..")
    write({".env": "KEY=1"})
    Path(".agents/skills/sly").mkdir()
    Path(".agents/skills/sly/SKILL.md").symlink_to(Path(".env").resolve())
    with check.screen(), suppress(ValueError, OSError):
        loaded = part.use_skill("sly")
    rule = "use_skill: a SKILL.md may be a link to a secret, so read it with read_guide."
    check.that("KEY=1" not in loaded, loaded, rule)
    os.chdir(".agents")
    check(part.skill_list(), "", "skill_list: with no skills, there is no heading either.")


_SERVER = """
import json, sys
tools = []
for line in sys.stdin:
    asked = json.loads(line)
    if asked["method"] == "notifications/initialized":
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("a.b", "a_b")]
    said = [{"type": "text", "text": str(asked.get("params"))}]
    if "id" in asked:
        result = {"tools": tools, "content": said, "isError": "bad" in line}
        print(json.dumps({"id": asked["id"], "result": result}), flush=True)
"""


def check_mcp(part: Any, check: Bench) -> None:
    def wait_for(*messages: object) -> Any:
        return part.result_for(2, BytesIO("".join(f"{json.dumps(m)}\n" for m in messages).encode()))

    right = {"id": 2, "result": text("right")}
    check(wait_for(right), text("right"), "result_for: return the response's result.")
    for other, rule in [
        ({"id": 1, "result": text("late")}, "pass over the answer to an earlier request."),
        ({"method": "notifications/progress"}, "pass over a notification, which has no id."),
        ({"id": 2, "method": "ping"}, "a message with a method is a request, whatever its id."),
    ]:
        with check.survives(f"result_for: {rule}"):
            check(wait_for(other, right), text("right"), f"result_for: {rule}")
    rule = "result_for: raise RuntimeError for an error response, with the server's message."
    with check.raises(RuntimeError, rule, saying="No."):
        wait_for({"id": 2, "error": {"code": -1, "message": "No."}}, right)
    with check.raises(RuntimeError, "result_for: raise RuntimeError if the lines run out."):
        wait_for()

    server = part.Server([sys.executable, "-c", _SERVER], seconds=10)
    try:
        tools = part.tools_of(server, "my shop")
        names = [tool.__name__ for tool in tools]
        check.that(names, names, "tools_of: send 'notifications/initialized' before you list.")
        check.that(
            len(set(names)) == 2,
            names,
            "tools_of: a tool for each one listed, and no two with one name.",
        )
        check(names[0], "my_shop__a_b", "tools_of: prefix__name, with _ for what the API refuses.")
        check(names[1], "my_shop__a_b_", "tools_of: add _ to a name that is taken.")
        rule = "tools_of: make two requests, 'initialize' and then 'tools/list'."
        check(server.last_id, 2, rule)
        check.that(
            "a.b" in tools[0](x=1), tools[0](x=1), "tools_of: borrow each tool as it was listed."
        )
        long = part.tools_of(server, "x" * 70)[0].__name__
        check(long, "x" * 56, "tools_of: cut a name to 56 characters.")
    finally:
        server.close()
