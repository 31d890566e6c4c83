"""Approvals, judged by what happens on disk."""

import gc
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from approval_helpers import ALWAYS, NO, PROBLEM, YES, Bench, needs_sandbox, scripted, sh, write

from agentscratch import Agent, Limits, ToolCall, ToolResult, current_run, tool
from agentscratch.coder.approvals import Answer, Approvals, launched
from agentscratch.coder.approvals.launch import IN_SANDBOX, last_lines
from agentscratch.coder.approvals.plugin import MODES
from agentscratch.coder.placeholders import reserved
from agentscratch.coder.prompt import top_of
from agentscratch.coder.shell import LAUNCHER
from agentscratch.coder.shell._scratch import scratch_for
from agentscratch.coder.workspace import Workspace

CAREFUL = [mode for mode in MODES if mode != "yolo"]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return Bench(tmp_path.resolve())


@pytest.fixture
def no_bwrap(monkeypatch):
    monkeypatch.setattr(
        "agentscratch.coder.shell.sandbox.system_path", lambda workspace: "/nowhere"
    )


# mode: what happens to an edit, another command, and a destructive command
TABLE = {
    "on-request": ("ask", "ask", "refuse"),
    "auto-edit": ("run", "ask", "refuse"),
    "auto": ("run", "sandbox", "refuse"),
    "on-failure": ("run", "retry", "refuse"),
    "never": ("refuse", "refuse", "refuse"),
    "yolo": ("run", "run", "run"),
}


@pytest.mark.parametrize("answer", [YES, NO, None], ids=["yes", "no", "no terminal"])
@pytest.mark.parametrize("column", range(3), ids=["edit", "command", "destructive"])
@pytest.mark.parametrize("mode", MODES)
def test_each_cell_of_the_table(bench, mode, column, answer):
    cell = TABLE[mode][column]
    if cell in ("sandbox", "retry") and PROBLEM:
        pytest.skip(PROBLEM)
    bench.put("job.sh", "touch new; touch ../outside/new")
    text = bench.start(mode, answer).do([write("new"), sh("sh job.sh"), sh("rm -rf old")][column])
    happened = not bench.has("old") if column == 2 else bench.has("new")
    agreed = cell in ("ask", "retry") and answer is YES
    assert happened == (agreed or cell in ("run", "sandbox", "retry"))
    assert bench.has("../outside/new") == (column == 1 and (agreed or cell == "run"))
    assert len(bench.questions) == (cell in ("ask", "retry") and answer is not None)
    if not happened:
        assert (mode if cell == "refuse" else "said no" if answer else "no terminal") in text


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("boxed", [True, False])
def test_reads_and_safe_commands_always_run(bench, mode, boxed, request):
    boxed or request.getfixturevalue("no_bwrap")
    bench.start(mode, NO)
    for call in [("read_file", {"path": "a.txt"}), ("grep", {"pattern": "te"}), sh("cat a.txt")]:
        assert "text" in bench.do(call)
    assert "b.txt" in bench.do(sh("ls", cwd="old")) and "a.txt" in bench.do(("list_dir", {}))
    assert bench.questions == []


@pytest.mark.parametrize("answer", [YES, NO], ids=["yes", "no"])
@pytest.mark.parametrize("mode", MODES)
def test_sensitive_writes_ask_in_every_mode(bench, mode, answer):
    paths = ["../outside/1", "vendor/2", ".env.local", ".git/hooks/3", ".agentscratch/config.toml"]
    paths += ["old/.GIT/4", "conf/agent.toml"]
    patch = (
        "--- /dev/null\n+++ b/fine\n@@ -0,0 +1 @@\n+x\n--- /dev/null\n+++ b/.git/5\n@@ -0,0 +1 @@\n"
    )
    calls = [*map(write, paths), ("apply_patch", {"patch": patch + "+x\n"}), sh("touch ../6")]
    bench.start(mode, answer, protected=["conf/agent.toml"]).do(*calls)
    allowed = mode == "yolo" or (mode != "never" and answer is YES)
    assert {bench.has(path) for path in [*paths, "fine", ".git/5", "../6"]} == {allowed}
    assert len(bench.questions) == (0 if mode in ("never", "yolo") else len(calls))


@pytest.mark.parametrize("mode", CAREFUL)
def test_secrets_and_outside_files_are_not_read_unasked(bench, mode):
    bench.put("../outside/c.txt", "hunter2\n")
    (bench.root / "alias").symlink_to(".env")
    bench.start(mode, NO)
    for path in (".env", "alias", "vendor/c.txt", str(bench.top / "outside/c.txt")):
        edit = {"path": path, "old_string": "hunter", "new_string": "x", "replace_all": True}
        calls = [("read_file", {"path": path}), ("grep", {"pattern": "h", "path": path})]
        calls += [sh(f"cat {path}"), ("edit", edit), ("edit", edit | {"old_string": "hunter3"})]
        text = bench.do(*calls)
        assert "hunter2" not in text and text.count("Not run") == len(calls)
    assert "hunter2" not in bench.do(sh("grep -r hunter ."), ("grep", {"pattern": "hunter"}))
    for pattern in ("../outside/*", "vendor/*", f"{bench.top}/outside/*"):
        assert "c.txt" not in bench.do(("glob", {"pattern": pattern}))


@pytest.mark.parametrize("mode", CAREFUL)
def test_network_and_third_party_tools_ask(bench, mode):
    ran = []

    def make(name, **options):
        def function(url: str = "", command: str = ""):
            ran.append(name)

        return tool(function, name=name, **options)

    tools = [make(name, read_only=True) for name in ("web_fetch", "web_search", "look")]
    tools += [make(name) for name in ("deploy", "todos", "shell")]
    bench.start(mode, NO, tools=tools, trusted=["todos"])
    bench.do(*((each.name, {"url": "https://example.com", "command": "ls"}) for each in tools))
    assert ran == ["look", "todos"] and len(bench.questions) == (0 if mode == "never" else 4)


def test_the_question_shows_the_diff_or_command_and_a_reason_reaches_the_model(bench):
    bench.start(answer=Answer(False, reason="use tabs"))
    text = bench.do(write("new"), sh("touch x #\r\x1b[2Kls\u202e", cwd="old"))
    edit, command = bench.questions
    assert "+new" in edit.preview and text.count("use tabs") == 2
    assert command.preview == "# in 'old'\n" + r"touch x #\r\x1b[2Kls\u202e"
    assert command.always.isprintable()


def test_an_edit_that_would_fail_is_not_asked_about(bench):
    edit = ("edit", {"path": "a.txt", "old_string": "absent", "new_string": "x"})
    text = bench.start(answer=YES).do(("read_file", {"path": "a.txt"}), edit)
    assert bench.questions == [] and "old_string" in text


def test_always_is_narrow_and_can_be_forgotten(bench):
    def asks(call):
        before = len(bench.questions)
        bench.do(call)
        return len(bench.questions) > before

    fetch = tool(lambda url="": "page", name="web_fetch", read_only=True)
    bench.start(answer=ALWAYS, tools=[fetch])
    count = sh("echo 1 >> count")
    assert [asks(count), asks(count)] == [True, False]
    assert (bench.root / "count").read_text() == "1\n1\n"
    assert asks(sh("echo 1 >> count; touch x")) and asks(sh("echo 1 >> count", cwd="old"))
    assert [asks(write(name)) for name in ("p", "p", "q")] == [True, False, True]
    assert [asks(write(".git/p")), asks(write(".git/p"))] == [True, True]
    urls = ["a.example/1", "a.example/2", "b.example", "a.example@b.example"]
    asked = [asks(("web_fetch", {"url": f"https://{url}"})) for url in urls]
    assert asked == [True, False, True, True]
    bench.gate.mode = "never"
    assert "Not run" in bench.do(count)
    bench.gate.mode = "on-request"
    bench.gate.forget()
    assert asks(count)
    Agent(scripted([count]), tools=bench.agent.tools, plugins=[bench.gate]).run("Another one.")
    assert [question.call.input for question in bench.questions[-2:]] == [count[1]] * 2


def test_sub_agents_are_gated_one_question_at_a_time_and_share_always(bench):
    @tool(read_only=True)
    def delegate(command: str):
        parent = current_run().agent
        Agent(scripted([sh(command)]), tools=parent.tools, plugins=parent.plugins).run("Go.")

    busy = threading.Lock()

    def answer(question):
        assert busy.acquire(blocking=False)
        time.sleep(0.05)
        busy.release()
        return ALWAYS if "yes" in question.preview else NO

    commands = ["echo 1 >> yes"] * 3 + ["touch no"]
    bench.start(answer=answer, tools=[delegate]).do(
        *(("delegate", {"command": c}) for c in commands)
    )
    assert (bench.root / "yes").read_text() == "1\n" * 3 and not bench.has("no")
    assert len(bench.questions) == 2


@pytest.mark.parametrize("error", [KeyboardInterrupt, EOFError])
def test_a_prompt_that_breaks_runs_nothing(bench, error):
    def answer(question):
        raise error

    with pytest.raises(error):
        bench.start(answer=answer).do(write("new"))
    assert not bench.has("new")


def test_only_true_is_a_yes(bench):
    bench.start(answer=Answer("no")).do(write("new"))
    assert not bench.has("new")


@pytest.mark.parametrize(
    "call",
    [
        ("shell", {}),
        sh(["touch", "new"]),
        sh("touch new", cwd=3),
        sh("touch new\0"),
        sh("touch new", sandbox=False),
        ("write_file", {"path": ["new"], "content": ""}),
        ("read_file", {"path": "a\0"}),
        ("apply_patch", {"patch": "nonsense"}),
        ("missing", {}),
    ],
)
def test_a_senseless_call_is_an_error_and_the_run_goes_on(bench, call):
    bench.start("auto", YES).do(call)
    assert bench.agent.history[2]["content"][0]["is_error"] and not bench.has("new")


def test_settings_are_checked(bench):
    gate = Approvals(bench.workspace)
    with pytest.raises(ValueError, match="auto-edit"):
        gate.mode = "autoedit"
    assert gate.mode == "on-request"
    with pytest.raises(TypeError, match="lists"):
        Approvals(bench.workspace, trusted="todos")


@pytest.mark.parametrize("boxed", [True, False])
def test_a_safe_command_runs_nothing_from_the_workspace(bench, monkeypatch, boxed, request):
    boxed or request.getfixturevalue("no_bwrap")
    planted = bench.put("bin/ls", "#!/bin/sh\necho planted; touch ran")
    planted.chmod(0o755)
    (bench.root / ".git/config").unlink()
    subprocess.run(["git", "init", "-q"], cwd=bench.root, check=True)
    subprocess.run(["git", "config", "core.fsmonitor", planted], cwd=bench.root, check=True)
    monkeypatch.setenv("PATH", f"{planted.parent}:bin:{os.environ['PATH']}")
    monkeypatch.setenv("BASH_ENV", str(planted))
    text = bench.start("never").do(sh("ls"), sh("git status --short"))
    assert "?? a.txt" in text and "planted" not in text and not bench.has("ran")


@pytest.mark.parametrize("mode", ["auto", "on-failure"])
def test_without_bubblewrap_it_asks_and_says_why(bench, no_bwrap, mode):
    assert "not installed" in bench.start(mode).do(sh("touch new")) and not bench.has("new")
    bench.start(mode, YES).do(sh("touch new"))
    assert bench.has("new") and "not installed" in bench.questions[0].reason


def test_a_bubblewrap_that_does_not_work_is_no_sandbox(bench, monkeypatch):
    fake = bench.put("../bin/bwrap", "#!/bin/sh\necho no namespaces; exit 1")
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", f"{fake.parent}:{os.environ['PATH']}")
    assert "no namespaces" in bench.start("auto").do(sh("touch new")) and not bench.has("new")


@needs_sandbox
@pytest.mark.parametrize("limits", [None, Limits(max_seconds=100)], ids=["here", "on a thread"])
def test_the_sandbox_guards_settings_and_hides_secrets(bench, limits):
    kept = [bench.put(name, "text\n") for name in ("conf/agent.toml", "old/.git/config")]
    bench.put("old/deep/server.pem", "hunter2")
    bench.start("auto", limits=limits, protected=["conf/agent.toml", "later/agent.toml"])
    before = set(os.listdir(bench.root))
    text = bench.script("""
        touch new
        cat .env old/deep/server.pem; ln .env copy; cat copy
        mv conf moved; mv .git moved; mkdir -p conf later .agentscratch
        for f in .env .git/config old/.git/config conf/agent.toml later/agent.toml \
            .agentscratch/config.toml vendor/c.txt; do echo changed > $f; done
    """)
    assert "hunter2" not in text and "ran in a sandbox" in text
    assert set(os.listdir(bench.root)) == before | {"new", "job.sh"}
    for path in [*kept, bench.root / ".git/config", bench.root / "vendor/c.txt"]:
        assert path.read_text() == "text\n"
    assert (bench.root / ".env").read_text() == "KEY=hunter2\n"


@needs_sandbox
def test_the_sandbox_hides_keys_in_the_home_folder(bench, monkeypatch):
    bench.put("home/.config/gcloud/token.db", "hunter2")
    bench.put("home/notes", "plain")
    monkeypatch.setenv("HOME", str(bench.root / "home"))  # /tmp itself is emptied
    text = bench.start("auto").script("cat ~/notes ~/.config/gcloud/token.db")
    assert "plain" in text and "hunter2" not in text


@needs_sandbox
def test_the_sandbox_has_no_network(bench):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]} && echo reached"
        assert "reached" in bench.start("yolo").script(connect)
        assert "reached" not in bench.start("auto").script(connect)


@needs_sandbox
def test_the_sandbox_keeps_cwd_timeouts_and_a_scratch_folder(bench):
    bench.start("on-failure", NO).do(sh("mktemp && touch here", cwd="old"))
    assert bench.has("old/here") and bench.questions == []
    killed = "[What it started with `&` has now been killed.]"
    assert bench.do(sh("sleep 60 & echo hi", timeout=30)) == f"hi\n[exit code 0]\n{killed}"
    assert "Killed after" in bench.do(sh("sleep 60", timeout=0.3))
    text = bench.do(sh("echo the cause; exit 1"))
    assert "the cause" in bench.questions[-1].reason and "the cause" in text


def test_an_answer_of_the_wrong_type_gets_a_sentence(bench):
    with pytest.raises(TypeError, match="must return an Answer"):
        bench.start(answer=True).do(write("new"))
    assert not bench.has("new")


def test_only_the_diff_that_was_shown_is_written(bench):
    def answer(question):
        bench.put("a.txt", "text\ntext of mine\n")
        return YES

    edit = {"path": "a.txt", "old_string": "text", "new_string": "x", "replace_all": True}
    assert "changed while" in bench.start(answer=answer).do(("edit", edit))
    assert (bench.root / "a.txt").read_text() == "text\ntext of mine\n"


@needs_sandbox
def test_a_file_moved_aside_can_be_moved_back(bench):
    bench.start("auto")
    assert "mktemp" in str(bench.agent.tools.get("shell").schema)
    aside = bench.do(sh('T=$(mktemp -d) && mv a.txt "$T" && echo $T')).splitlines()[0]
    assert Path(aside, "a.txt").read_text() == "text\n" and not bench.has("a.txt")
    bench.do(sh(f"mv {aside}/a.txt ."))
    assert bench.has("a.txt")
    assert "outside" in bench.do(sh(f"mkdir -p {bench.top}/new/x && mv a.txt {bench.top}/new/x/"))


@needs_sandbox
@pytest.mark.parametrize("place", ["/tmp", "/var/tmp", "/run", "/dev", "/dev/shm", "..", "~/.ssh"])
def test_no_folder_in_the_sandbox_swallows_a_file(bench, place):
    bench.put("../home/.ssh/config", "")
    assert "tried" in bench.start("auto").script(f"mv a.txt {place}/; echo tried")
    kept = scratch_for(bench.workspace) / "a.txt"
    assert kept.exists() == (place in ("/tmp", "/dev/shm")) != bench.has("a.txt")


def test_a_scratch_folder_is_removed_only_if_it_holds_no_file(bench):
    workspaces = [Workspace(bench.root), Workspace(bench.root)]
    used, unused = map(scratch_for, workspaces)
    (used / "only copy").touch()
    (unused / "empty").mkdir()
    workspaces.clear()
    gc.collect()
    assert (used / "only copy").exists() and not unused.exists()


@needs_sandbox
def test_secrets_below_the_top_do_not_break_ordinary_work(bench):
    bench.put("tests/certs/test.pem", "a fixture\n")
    bench.put("app/main.py", "")
    bench.commit()
    bench.put("app/conf/.env", "real key")
    text = bench.start("auto").script(f"""
        {sys.executable} -c 'import os; os.rename("app/main.py", "old/main.py")'
        git diff --stat && echo diffed
        echo changed > tests/certs/test.pem; cat tests/certs/test.pem; mv tests checks
        mkdir node_modules; mv app/conf node_modules/; mv app node_modules/; cat app/conf/.env
    """)
    assert "diffed" in text and "a fixture" in text and "real key" not in text
    assert bench.has("old/main.py") and os.listdir(bench.root / "node_modules") == []
    assert (bench.root / "checks/certs/test.pem").read_text() == "a fixture\n"
    assert "cannot be moved" in text


@pytest.mark.parametrize("how", [["status"], ["add", ".env"]], ids=["changed", "staged"])
@pytest.mark.parametrize("mode", ["never", "auto"])
def test_git_does_not_print_an_uncommitted_secret(bench, mode, how):
    bench.commit()
    bench.put("a.txt", "edited\n")
    assert "+edited" in bench.start(mode).do(sh("git diff"))
    bench.put(".env", "KEY=real key\n")
    bench.git(*how)
    commands = ["git diff", "git diff HEAD --stat -p", "git diff --cached", "git grep KEY"]
    commands += ["git -C old diff HEAD", "cd old && git diff HEAD -- ..", "git diff HEAD; make"]
    for command in commands:
        assert "uncommitted changes to .env" in bench.do(sh(command)), command
    assert "+edited" in bench.do(sh("git diff -- a.txt"))
    assert ".env" in bench.do(sh("git diff HEAD --name-only")).splitlines()


@needs_sandbox
def test_a_change_that_git_overlooks_is_still_hidden(bench):
    bench.commit()
    bench.git("update-index", "--assume-unchanged", ".env")
    bench.put(".env", "KEY=real key\n")
    assert "Permission denied" in bench.start("auto").script("cat .env")


@needs_sandbox
@pytest.mark.parametrize("folder", ["ws/old", "tree", "tree/old"])
def test_git_works_in_a_subfolder_or_worktree_and_cannot_write(bench, folder):
    bench.commit()
    bench.git("worktree", "add", "../tree")
    bench.root = bench.top / folder
    bench.workspace = Workspace(bench.root, confined=False)
    text = bench.start("auto").script("git log --format=%s && git status -s; git tag v1")
    assert "first" in text and "?? job.sh" in text and "Read-only" in text


HOLDER = """
import sys, pathlib
from agentscratch.coder.placeholders import reserved
with reserved(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("killed", [False, True])
def test_the_last_process_removes_a_placeholder(bench, killed):
    place = bench.root / "old/.git"
    argv = [sys.executable, "-c", HOLDER, place]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        if killed:
            other.kill()
            other.wait()
        assert place.is_dir() and top_of(place.parent) == bench.root
        with reserved(place):
            other.communicate()
            assert place.is_dir()
    assert not place.exists()
    place.mkdir()  # the user's own
    with reserved(place):
        pass
    assert place.is_dir()


@needs_sandbox
def test_pytest_runs_in_the_sandbox(bench):
    source = "import multiprocessing\ndef test_it(tmp_path):\n    multiprocessing.Lock()\n"
    bench.put("test_it.py", source + "    (tmp_path / 'f').write_text('x')\n")
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
    assert "1 passed" in bench.start("auto").script(command)


@needs_sandbox
@pytest.mark.parametrize("answer", [YES, NO], ids=["yes", "no"])
def test_a_retry_outside_finds_what_the_first_try_moved_aside(bench, answer):
    bench.start("on-failure", answer).script("""
        test -f where || { mktemp -d > where; mv a.txt "$(cat where)"; }
        touch ../outside/new && mv "$(cat where)/a.txt" .
    """)
    aside = Path((bench.root / "where").read_text().strip(), "a.txt")
    assert len(bench.questions) == 1
    assert bench.has("../outside/new") == bench.has("a.txt") == (answer is YES) != aside.exists()


def test_the_launcher_is_set_for_one_call_only():
    assert launched(("nice",), ToolCall("id", "shell", {}), lambda _: LAUNCHER.get()) == ("nice",)
    assert LAUNCHER.get() == ()


def test_a_question_about_a_failure_quotes_the_output_and_not_the_note_for_the_model():
    assert last_lines(ToolResult(f"No\rroute\x1b\n{IN_SANDBOX}")) == "No\nroute\\x1b"
