import codecs
import errno
import io
import json
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from file_helpers import Desk, snapshot
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from agentscratch import Agent, Client, Plugin, ToolCall, ToolError, attachment
from agentscratch.coder.files import Workspace, _alignment
from agentscratch.coder.files.textfiles import decode
from agentscratch.coder.files.tools import paths_of, preview
from agentscratch.sim import call


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "ws")


def creating(name):
    return f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+new\n"


def results_of(agent):
    return [block for message in agent.history[2::2] for block in message["content"]]


def test_the_model_sees_only_the_documented_parameters(desk):
    found = {
        schema["name"]: (
            list(schema["input_schema"]["properties"]),
            schema["input_schema"]["required"],
        )
        for schema in desk.tools.schemas
    }
    strings = ["path", "old_string", "new_string"]
    assert found == {
        "read_file": (["path", "offset", "limit"], ["path"]),
        "write_file": (["path", "content"], ["path", "content"]),
        "edit": ([*strings, "replace_all"], strings),
        "apply_patch": (["patch"], ["patch"]),
        "list_dir": (["path", "include_hidden"], []),
        "glob": (["pattern", "path"], ["pattern"]),
        "grep": (
            ["pattern", "path", "case_insensitive", "glob", "context", "files_only"],
            ["pattern"],
        ),
    }
    assert [t.name for t in desk.tools if t.read_only] == ["read_file", "list_dir", "glob", "grep"]


def test_paging_reaches_every_line_once(desk):
    lines = [f"{'語' * 40} {n}" for n in range(3000)]
    desk.put("big", "\n".join(lines))
    seen, offset = [], 1
    while offset:
        text = desk.ok("read_file", path="big", offset=offset)
        assert len(text.encode()) < 75_200
        seen += [row for row in text.split("\n") if row[0] != "["]
        offset = int(text.split("offset=")[1][:-2]) if "offset=" in text else None
    assert seen == [f"{n}\t{line}" for n, line in enumerate(lines, 1)]


def test_only_line_endings_end_a_line(desk):
    desk.put("a", "a\fb\u2028c\nd")
    assert desk.ok("read_file", path="a") == "1\ta\fb\u2028c\n2\td"


def test_one_enormous_line_is_cut_and_says_how_to_see_more(desk):
    desk.put("min.js", b"x" * 50_000_000)
    text = desk.ok("read_file", path="min.js")
    assert len(text) < 2100 and "49,998,000 more characters. Read offset=1, limit=1" in text
    desk.put("min.js", "x" * 10_000)
    assert desk.ok("read_file", path="min.js", limit=1) == "1\t" + "x" * 10_000


def test_what_cannot_be_read_gets_a_clear_answer(tmp_path):
    desk = Desk(tmp_path / "ws", confined=False)
    os.mkfifo(desk.root / "pipe")
    desk.put("dir/binary", b"\x89PNG\0\0")
    desk.put("one", "1\n")
    (desk.root / "loop").symlink_to("loop")
    causes = {
        "pipe": "not an ordinary file",
        "/dev/zero": "not an ordinary file",
        "dir/binary": "binary",
        "dir": "is a folder",
        "missing": "does not exist",
        "one/two": "Not a directory",
        "loop": "loop",
        "a\0b": "NUL",
        "x" * 300: "too long",
    }
    for path, cause in causes.items():
        assert cause in desk.refused("read_file", path=path)
        assert cause in desk.refused("edit", path=path, old_string="a", new_string="b")
        if path != "missing":
            assert cause in desk.refused("write_file", path=path, content="b")
    assert "ends at line 1" in desk.refused("read_file", path="one", offset=2)
    assert "1 or more" in desk.refused("read_file", path="one", offset=0)
    os.truncate(desk.put("huge", ""), 10**10)
    with pytest.raises(ToolError, match="over 64 MB"):
        desk.tools.get("read_file")("huge")
    (desk.root / "huge").unlink()


FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace("one\n", "one\r\n").replace("end\n", "end\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1"),
    "no final newline": lambda text: text.encode()[:-1],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("how", ["edit", "apply_patch", "write_file"])
def test_a_change_in_lf_text_keeps_every_other_byte_the_mode_and_a_link(desk, form, how):
    file = desk.put("real", FORMS[form]("one\ncafé\nend\n"))
    file.chmod(0o751)
    (desk.root / "link").symlink_to("real")
    assert desk.ok("read_file", path="link").startswith("1\tone\n2\tcafé\n3\tend")
    arguments = {
        "edit": {"path": "link", "old_string": "one\ncafé\n", "new_string": "one\nthé\nà\n"},
        "apply_patch": {
            "patch": "--- link\n+++ link\n@@ -1,3 +1,4 @@\n one\n-café\n+thé\n+à\n end"
        },
        "write_file": {"path": "link", "content": "one\nthé\nà\nend" + "\n" * ("no " not in form)},
    }
    assert desk.ok(how, **arguments[how]).startswith("Updated real (+2 -1).\n--- a/real\n")
    assert file.read_bytes() == FORMS[form]("one\nthé\nà\nend\n")
    assert file.stat().st_mode & 0o777 == 0o751 and (desk.root / "link").is_symlink()


def test_a_stray_byte_in_utf8_survives_being_quoted(desk):
    file = desk.put("a", "é é ".encode() + b"\xff old\n")
    assert desk.ok("read_file", path="a") == "1\té é \ufffd old"
    desk.ok("edit", path="a", old_string="\ufffd old", new_string="\ufffd née")
    assert file.read_bytes() == "é é ".encode() + b"\xff" + " née\n".encode()


def test_text_that_the_file_cannot_hold_is_refused(desk):
    desk.put("a", b"caf\xe9\n")
    assert "'語'" in desk.refused("edit", path="a", old_string="caf", new_string="語")
    assert "NUL" in desk.refused("write_file", path="b", content="a\0")


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.sampled_from([b"", codecs.BOM_UTF8, b"\xff\xfe", b"\xfe\xff"]), st.binary(max_size=20))
def test_any_text_decodes_and_encodes_to_the_same_bytes(bom, data):
    try:
        text = decode(bom + data)
    except ToolError:
        assert b"\0" in data or len(data) % 2
    else:
        assert text.encode(text.content) == bom + data


def test_an_edit_changes_only_the_quoted_bytes_whatever_surrounds_them(desk):
    rng = random.Random(0)
    noise = [
        b"\r\n",
        b"\n",
        b"\r",
        b"\xe9",
        b"\x81",
        "é語".encode(),
        b"\t",
        b" ",
        b"a",
        b"\\1",
        b"\f",
    ]
    for _ in range(300):
        head, tail = (b"".join(rng.choices(noise, k=rng.randrange(12))) for _ in "ht")
        ending, new = rng.choice([b"\n", b"\r\n"]), rng.choice(["", r"\1\g<0>", "x\ny", "<(\n"])
        file = desk.put("a", head + b"<(" + ending + b"*>" + tail)
        desk.ok("edit", path="a", old_string="<(\n*>", new_string=new)
        assert file.read_bytes() == head + new.encode().replace(b"\n", ending) + tail


def test_a_quotation_must_occur_once(desk):
    file = desk.put("a", "x = 1\n\tvalue = 2\nx = 1\naaa\n")

    def error(old):
        return desk.refused("edit", path="a", old_string=old, new_string="y")

    assert "2 times (lines 1, 3)" in error("x = 1")
    assert "2 times" in error("aa")
    assert error("    value = 2").endswith("nearest lines are:\n2\t\tvalue = 2")
    assert "line numbers" in error("1\tx = 1")
    assert "already exists" in error("")
    assert "the same" in error("y")
    desk.ok("edit", path="a", old_string="x = 1", new_string="y", replace_all=True)
    assert file.read_text() == "y\n\tvalue = 2\ny\naaa\n"


def test_a_miss_does_not_quote_a_secret_file(desk):
    desk.put(".env", "TOKEN=abc123\n")
    assert "abc123" not in desk.refused("edit", path=".env", old_string="TOKEN=abd", new_string="")
    patch = "--- .env\n+++ .env\n@@ -1 +1 @@\n-TOKEN=abd\n+x\n"
    assert "abc123" not in desk.refused("apply_patch", patch=patch)


def test_new_files_get_their_folders_and_the_usual_mode(desk):
    assert desk.ok("write_file", path="a/b/c", content="x\r\n").startswith("Created a/b/c (+1 -0).")
    desk.ok("edit", path="d/e", old_string="", new_string="y")
    desk.ok("write_file", path="empty", content="")
    files = {name: data for name, data in snapshot(desk.root).items() if data is not False}
    assert files == {"a/b/c": b"x\r\n", "d/e": b"y", "empty": b""}
    assert (desk.root / "d/e").stat().st_mode == desk.put("plain", "").stat().st_mode
    assert "names a folder" in desk.refused("write_file", path="new/", content="")


def test_a_long_diff_is_cut_for_the_model_but_not_in_a_preview(desk):
    arguments = {"path": "a", "content": "line\n" * 10_000}
    assert preview(ToolCall("id", "write_file", arguments), desk.workspace).count("+line") == 10_000
    assert desk.ok("write_file", **arguments) == "Created a (+10000 -0)."
    text = desk.ok("write_file", path="a", content="other\n")
    assert len(text) < 12_200 and "(+1 -10000)" in text and "rest of the diff" in text


def test_a_file_must_be_read_before_it_is_overwritten_and_again_if_it_changes(desk):
    file = desk.put("a", "one\ntwo\n")
    desk.ok("edit", path="a", old_string="two", new_string="2")
    assert "Read it first" in desk.refused("write_file", path="a", content="")
    desk.ok("read_file", path="./a")
    times = file.stat()
    file.write_text("ONE\n2\n")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "Read it first" in desk.refused("write_file", path="a", content="")
    assert "Read it first" in desk.refused("edit", path="a", old_string="one", new_string="1")
    assert "Read it first" in desk.refused("apply_patch", patch="--- a\n+++ a\n@@\n-2\n+3\n")
    desk.ok("read_file", path="a")
    os.utime(file)
    desk.ok("write_file", path="a", content="mine")
    desk.ok("write_file", path="a", content="mine again")
    desk.workspace.forget()
    assert "Read it first" in desk.refused("write_file", path="a", content="")


def test_two_edits_in_one_reply_land_in_order(desk, simulator):
    file = desk.put("a", "one\n")
    edits = [
        call("edit", path="a", old_string=a, new_string=b) for a, b in [("one", "2"), ("2", "3")]
    ]
    simulator.script("Go", [call("read_file", path="a"), *edits], "Done.")
    Agent(Client(base_url=simulator.url, api_key="simulated"), tools=desk.tools).run("Go")
    assert file.read_text() == "3\n"


def test_a_sub_agents_reading_is_not_its_parents(desk, simulator):
    file, client, previews = (
        desk.put("a", "one\n"),
        Client(base_url=simulator.url, api_key="simulated"),
        [],
    )

    class Looks(Plugin):
        def around_tool(self, run, call, proceed):
            if call.name == "write_file":
                previews.append(preview(call, desk.workspace))
            return proceed(call)

    def delegate() -> str:
        return Agent(client, tools=desk.tools).run("Child").text

    read, write = call("read_file", path="a"), call("write_file", path="a", content="two\n")
    simulator.script("Child", read, "Read.")
    simulator.script("Parent", call("delegate"), write, "Done.")
    simulator.script("Again", read, write, "Done.")
    parent = Agent(client, tools=[*desk.tools, delegate])
    parent.run("Parent")
    assert "Read it first" in results_of(parent)[1]["content"] and file.read_text() == "one\n"
    parent.plugins = [Looks()]
    parent.run("Again")
    assert file.read_text() == "two\n" and previews[0].endswith("-one\n+two\n")


def test_edits_from_several_threads_are_made_or_refused_but_never_lost(desk):
    file = desk.put("a", "".join(f"<{n}>\n" for n in range(24)))

    def attempt(n):
        arguments = {"path": "a", "old_string": f"<{n}>", "new_string": f"[{n}]"}
        return not desk.tools.run(ToolCall("id", "edit", arguments)).is_error

    with ThreadPoolExecutor(6) as pool:
        made = list(pool.map(attempt, range(24)))
    assert any(made) and made == [line[0] == "[" for line in file.read_text().split()]


@pytest.mark.parametrize("where", ["vendor", "../outside", "../ws2", "loop/../vendor", "~", "ABS"])
def test_every_tool_judges_by_the_real_path(desk, tmp_path, monkeypatch, where):
    monkeypatch.setenv("HOME", str(tmp_path / "outside"))
    desk.put("../outside/old", "private\n")
    desk.put("../ws2/old", "private\n")
    (desk.root / "vendor").symlink_to("../outside")
    (desk.root / "loop").symlink_to("loop")
    where = where.replace("ABS", str(tmp_path / "outside"))
    errors = [
        desk.refused("read_file", path=f"{where}/old"),
        desk.refused("write_file", path=f"{where}/deep/new", content="x"),
        desk.refused("edit", path=f"{where}/old", old_string="private", new_string="x"),
        desk.refused("edit", path=f"{where}/new", old_string="", new_string="x"),
        desk.refused("apply_patch", patch=creating("fine") + creating(f"{where}/new")),
        desk.refused("list_dir", path=where),
        desk.refused("glob", pattern="*", path=where),
        desk.refused("grep", pattern="private", path=where),
    ]
    assert all("outside the workspace" in error or "loop of links" in error for error in errors)


def test_a_dangling_link_is_judged_by_its_target(desk):
    (desk.root / "link").symlink_to("../new")
    assert "outside" in desk.refused("write_file", path="link", content="x")
    free = Desk(desk.root, confined=False)
    free.ok("write_file", path="link", content="x")
    assert (desk.root.parent / "new").read_text() == "x"


def test_a_workspace_is_a_real_folder(tmp_path):
    (tmp_path / "link").symlink_to(".")
    assert Workspace(tmp_path / "link").root == tmp_path.resolve()
    with pytest.raises(NotADirectoryError):
        Workspace(tmp_path / "missing")


def test_which_names_are_secret(desk):
    secret = ".env .ENV a/.env.local .env-prod prod.env .envrc id_rsa a.pem .netrc .aws/credentials"
    public = ".env.example .env.sample id_rsa.pub secrets.py credentials.ts env.py .environment.md"
    is_secret, resolve = desk.workspace.is_secret, desk.workspace.resolve
    assert [
        name for name in (secret + " " + public).split() if is_secret(resolve(name))
    ] == secret.split()
    (desk.root / ".env").symlink_to("settings")
    assert is_secret(resolve(".env"))


def test_a_read_only_file_is_not_replaced(desk):
    desk.put("a", "one").chmod(0o444)
    assert "read-only" in desk.refused("edit", path="a", old_string="one", new_string="two")


THREE = "--- a\n+++ a\n@@\n-1\n+2\n" + creating("new/deep/b") + "--- c\n+++ /dev/null\n@@\n-3\n"


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("nth", [1, 2])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_crash_in_mid_write_changes_no_file(desk, monkeypatch, step, nth, error):
    desk.put("a", "1\n").chmod(0o750)
    desk.put("c", "3\n")
    before, real, calls = snapshot(desk.root), getattr(os, step), []

    def failing(*arguments):
        real(*arguments)
        calls.append(arguments)
        if len(calls) == nth:
            raise error

    monkeypatch.setattr(os, step, failing)
    with pytest.raises(ToolError if isinstance(error, OSError) else KeyboardInterrupt):
        desk.tools.get("apply_patch")(THREE)
    assert snapshot(desk.root) == before and (desk.root / "a").stat().st_mode & 0o777 == 0o750


def test_callbacks_surround_each_change(desk):
    desk.put("a", "1\n")
    desk.put("c", "3\n")
    log = []
    for callbacks in desk.workspace.before_change, desk.workspace.after_change:
        callbacks.append(lambda real: log.append((real.name, real.exists() and real.read_text())))
    patch = ToolCall("id", "apply_patch", {"patch": THREE})
    diff = preview(patch, desk.workspace)
    assert log == [] and not (desk.root / "new").exists()
    assert desk.ok("apply_patch", patch=THREE).partition("\n")[2] + "\n" == diff
    assert log[:3] == [("a", "1\n"), ("b", False), ("c", "3\n")]
    assert log[3:] == [("a", "2\n"), ("b", "new\n"), ("c", False)]


def test_a_failing_callback_stops_a_write_only_if_it_comes_before(desk):
    def fail(real):
        if real.name == "second":
            raise ToolError("No checkpoint.")

    patch = creating("first") + creating("second")
    desk.workspace.before_change.append(fail)
    assert desk.refused("apply_patch", patch=patch) == "No checkpoint."
    desk.workspace.after_change.append(desk.workspace.before_change.pop())
    assert "The change was made" in desk.ok("apply_patch", patch=patch)


def test_a_save_by_the_user_at_the_last_moment_is_kept(desk):
    file = desk.put("a", "one")
    desk.workspace.before_change.append(lambda real: real.write_text("the user's"))
    with pytest.raises(ToolError, match="Read it first"):
        desk.tools.get("edit")("a", "one", "two")
    assert file.read_text() == "the user's"


def test_paths_of_reads_arguments_as_the_tools_do(desk):
    def paths(name, **arguments):
        return paths_of(ToolCall("id", name, arguments), desk.workspace)

    (desk.root / "link").symlink_to("../outside")
    assert paths("read_file", path="link/x", limit="3") == [desk.root.parent / "outside/x"]
    assert paths("apply_patch", patch=THREE) == [desk.root / n for n in ("a", "new/deep/b", "c")]
    rename = 'diff --git a/x b/y\nrename from x\nrename to "caf\\303\\251"\n'
    assert paths("apply_patch", patch=rename) == [desk.root / "x", desk.root / "café"]
    for name, arguments in [
        ("read_file", {"path": ["a"]}),
        ("read_file", {"path": "a\0"}),
        ("read_file", {"path": "a", "workspace": "/"}),
        ("write_file", {"path": "a"}),
        ("apply_patch", {"patch": "nonsense"}),
        ("shell", {"command": "ls"}),
    ]:
        with pytest.raises(ValueError):
            paths(name, **arguments)


def test_a_preview_fails_as_the_call_would_and_is_not_a_reading(desk):
    desk.put("a", "one")
    assert preview(ToolCall("id", "read_file", {"path": "a"}), desk.workspace) == ""
    for arguments, cause in [({"path": "a", "content": ""}, "Read it first"), ({}, "Missing")]:
        with pytest.raises(ToolError, match=cause):
            preview(ToolCall("id", "write_file", arguments), desk.workspace)


def test_a_save_made_while_the_new_bytes_go_to_disk_is_kept(desk, monkeypatch):
    file = desk.put("f.txt", "a\n")
    monkeypatch.setattr(os, "fsync", lambda descriptor: file.write_bytes(b"mine\n"))
    result = desk.tools.run(
        ToolCall("id", "edit", dict(path="f.txt", old_string="a", new_string="b"))
    )
    assert result.is_error and "has just changed" in result.content
    assert snapshot(desk.root) == {"f.txt": b"mine\n"}


def test_of_two_workspaces_that_save_at_once_one_is_refused(desk, monkeypatch):
    file, replace = desk.put("f.txt", "a\nb\n"), os.replace
    staged, renaming = threading.Barrier(2), threading.Barrier(2)

    def meet_then_replace(*paths):
        with suppress(threading.BrokenBarrierError):  # only without a lock do both get here
            renaming.wait(0.3)
        replace(*paths)

    def shout(word):
        arguments = {"path": "f.txt", "old_string": word, "new_string": word.upper()}
        return Desk(desk.root).tools.run(ToolCall("id", "edit", arguments)).is_error

    monkeypatch.setattr(os, "fsync", lambda descriptor: staged.wait(30))
    monkeypatch.setattr(os, "replace", meet_then_replace)
    with ThreadPoolExecutor(2) as pool:
        refused = list(pool.map(shout, "ab"))
    assert (refused, file.read_bytes()) in [([False, True], b"A\nb\n"), ([True, False], b"a\nB\n")]


def test_a_file_can_be_replaced_only_once_every_page_has_been_read(desk):
    desk.put("f.txt", "a\nb\nc\n")
    desk.ok("read_file", path="f.txt", limit=1)
    desk.ok("read_file", path="f.txt", offset=3)
    assert "from line 2" in desk.refused("write_file", path="f.txt", content="x\n")
    desk.ok("read_file", path="f.txt", offset=2, limit=1)
    desk.ok("write_file", path="f.txt", content="x\ny\n")
    desk.ok("read_file", path="f.txt", limit=1)  # it still knows what it wrote
    desk.ok("write_file", path="f.txt", content="z\n")


def test_a_line_that_was_cut_has_not_been_read(desk):
    desk.put("f.txt", "a\n" + "b" * 3000 + "\n")
    desk.ok("read_file", path="f.txt")
    assert "from line 2" in desk.refused("write_file", path="f.txt", content="x\n")
    desk.ok("read_file", path="f.txt", offset=2, limit=1)
    desk.ok("write_file", path="f.txt", content="x\n")


def test_an_edit_does_not_make_a_part_read_file_a_read_one(desk):
    desk.put("f.txt", "a\nb\n")
    desk.ok("read_file", path="f.txt", limit=1)
    desk.ok("edit", path="f.txt", old_string="a", new_string="A")
    assert "not seen all" in desk.refused("write_file", path="f.txt", content="x\n")
    desk.ok("read_file", path="f.txt")
    desk.ok("write_file", path="f.txt", content="x\n")


@pytest.mark.parametrize(
    "path, advice",
    [
        ("docs/versions.md", "Did you mean docs/VERSIONS.md?"),
        ("docs/VERSION.md", "Did you mean docs/VERSIONS.md?"),
        ("docs/guide.md", "Look for it with glob"),
        ("elsewhere/VERSIONS.md", "Look for it with glob"),
        ("../VERSIONS.md", "Give a path relative to it"),
    ],
)
def test_a_wrong_path_gets_a_way_on(desk, path, advice):
    desk.put("docs/VERSIONS.md", "1.10")
    assert advice in desk.refused("read_file", path=path)


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ('"open": true', '"open": false', "(+1250 -1250)"),
        ('"size": 1', '"size": 1,\n  "unit": "m"', "(+10000 -5000)"),
        ('  "open": true,\n', "", "(+0 -1250)"),
    ],
)
@pytest.mark.parametrize("ids", [7, 5000])
def test_a_large_edit_of_similar_records_has_true_counts(desk, old, new, counts, ids):
    records = [{"id": n % ids, "open": n % 4 == 0, "size": 1} for n in range(5000)]
    desk.put("a.json", json.dumps(records, indent=1))
    result = desk.ok("edit", path="a.json", old_string=old, new_string=new, replace_all=True)
    assert result.startswith(f"Updated a.json {counts}.")


@given(*[st.lists(st.sampled_from("abcdefgh"), max_size=30)] * 2, st.sampled_from([3, 100]))
@settings(deadline=None)
def test_lines_are_paired_validly_and_a_short_stretch_as_well_as_can_be(old, new, exact):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_alignment, "EXACT", exact)
        opcodes = _alignment.Alignment(old, new).get_opcodes()
    pieces = [old[i:k] if kind == "equal" else new[j:m] for kind, i, k, j, m in opcodes]
    assert [line for piece in pieces for line in piece] == new
    best = [0] * (len(new) + 1)
    for line in old:
        above, best = best, [0]
        for j, other in enumerate(new):
            best.append(above[j] + 1 if line == other else max(above[j + 1], best[j]))
    assert exact == 3 or sum(k - i for kind, i, k, _, _ in opcodes if kind == "equal") == best[-1]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_an_image_is_shown_as_one(desk, kind):
    Image.new("RGB", (4, 4)).save(data := io.BytesIO(), kind)
    desk.put("shot", data.getvalue())
    words, image = desk.ok("read_file", path="shot")
    assert "shot is an image" in words["text"] and image == attachment(data.getvalue())


def test_an_image_past_the_limit_is_refused_and_text_is_not_taken_for_one(desk):
    Image.new("1", (9000, 1)).save(desk.root / "wide.png")
    assert desk.refused("read_file", path="wide.png").startswith("wide.png is 9,000 pixels")
    desk.put("a.gif", "GIF89a is a format")
    assert desk.ok("read_file", path="a.gif") == "1\tGIF89a is a format"


def test_splitting_a_hard_link_is_reported(desk):
    os.link(desk.put("a", "one"), desk.root / "b")
    assert "one of 2 hard links" in desk.ok("edit", path="a", old_string="one", new_string="1")
    assert "hard link" not in desk.ok("edit", path="b", old_string="one", new_string="2")


@pytest.mark.parametrize(
    ("stored", "typed"),
    [("cafe\u0301", "caf\xe9"), ("caf\xe9", "cafe\u0301"), ("1\u202fPM", "1 PM")],
)
def test_a_name_that_looks_the_same_is_the_same_file(desk, stored, typed):
    desk.put(f"{stored}/{stored}", "one")
    assert "Read it first" in desk.refused("write_file", path=f"{typed}/{typed}", content="2")
    desk.ok("edit", path=f"{typed}/{typed}", old_string="one", new_string="1")
    desk.ok("write_file", path=f"{typed}/new", content="2")
    assert snapshot(desk.root) == {stored: False, f"{stored}/{stored}": b"1", f"{stored}/new": b"2"}
    assert desk.ok("glob", pattern=f"*/{typed}") == f"{stored}/{stored}"


def test_a_name_that_exists_is_taken_as_it_stands(desk):
    for name in (names := ["a b", "a\u3000b", "a\tb", "'a\\tb'"]):
        desk.put(name, name)
    assert [desk.ok("read_file", path=name) for name in names] == [f"1\t{x}" for x in names]


@pytest.mark.parametrize("name", ["1\u202fPM", "a\u3000b", "a\u200cb", "it's\n", "a\\\tb"])
def test_whatever_one_tool_prints_the_others_accept(desk, name):
    file = desk.put(f"{name}/{name}", "one\n")
    folder = desk.ok("list_dir")
    path = desk.ok("glob", pattern="**")
    assert desk.ok("read_file", path=folder + desk.ok("list_dir", path=folder)) == "1\tone"
    assert desk.ok("glob", pattern=path) == path
    assert desk.ok("grep", pattern="one", path=path) == f"{path}:1:one"
    change = ToolCall("id", "edit", {"path": path, "old_string": "one", "new_string": "1"})
    assert paths_of(change, desk.workspace) == [file]
    desk.ok("apply_patch", patch=preview(change, desk.workspace))
    assert file.read_text() == "1\n"
