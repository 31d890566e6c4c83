"""Rules, disposable folders, the stern question and plan mode, judged by what happens on disk."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from approval_helpers import ALWAYS, NO, YES, Bench, needs_sandbox, sh, write

from agentscratch import Plugin, ToolCall
from agentscratch.coder.approvals import Answer, Approvals, Question, Rule, SavedRules
from agentscratch.coder.approvals._rules import rules_for
from agentscratch.coder.approvals._sensitive import git_write
from agentscratch.coder.approvals.risks import risk_of
from agentscratch.coder.shell import shell_tool
from agentscratch.coder.shell._scratch import scratch_for
from agentscratch.coder.terminal._asking import answer_in, options_for

SAMPLE = Path(__file__).parents[1] / "samples" / "rules-v1.json"
SAVE = Answer(True, save=True)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return Bench(tmp_path.resolve())


@pytest.fixture
def repo(bench, monkeypatch):
    """A repository with an ignored `.env`, where `make` only leaves a mark."""
    bench.put(".gitignore", ".env\nbuild/\n.venv/\n*.egg-info\nran\n")
    bench.commit()
    for key, value in (("user.name", "t"), ("user.email", "t@example.com")):
        bench.git("config", key, value)
    bench.put("../bin/make", f"#!/bin/sh\ntouch {bench.root}/ran {bench.top}/outside/ran\n").chmod(
        0o755
    )
    monkeypatch.setenv("PATH", f"{bench.top / 'bin'}:{os.environ['PATH']}")
    return bench


def kind(bench, command, protected=()):
    call, workspace = ToolCall("id", "shell", {"command": command}), bench.workspace
    return risk_of(call, shell_tool(workspace), workspace, protected).kind


COVERED = """
make test
make test -k 'a && b' *.txt -Iold/
cd old && make test -q 2>&1 | tail -20
make test >/dev/null; echo "exit $?"
git status --short && make test | grep -v x | head -3 || true
"""
NOT_COVERED = """
make
make tests
make deploy test
make test && touch x
make test | tee x
make test > x
make test $(touch x)
make test "$X"
make test &
PATH=. make test
PATH=.; make test
export A=1; make test
env A=1 make test
sudo make test
ls | xargs make test
./make test
sh -c 'make test'
make test .env
make test --file=.env
make test ../outside/c.txt
make test -C..
make test -fold/.env
make test .git/config
make test; cat .env
make test; cd old; cat b.txt
cd .. && make test
rm -r old
git add -f .
"""


def test_a_rule_covers_what_it_says_and_no_more(repo):
    repo.start(answer=NO, allowed_commands=["make test *", "rm *", "cd *", "git add *"])
    for command in COVERED.strip().splitlines():
        assert "Not run" not in repo.do(sh(command)), command
        (repo.root / "ran").unlink()
    for command in NOT_COVERED.strip().splitlines():
        assert "Not run" in repo.do(sh(command)), command
    assert not repo.has("ran") and repo.has("old")


@pytest.mark.parametrize(
    ("rule", "yes", "no"),
    [
        ("make test", "make test", "make test x"),
        ("npm run test:* *", "npm run test:unit -w", "npm run build test:x"),
        ("git * --dry-run", "git push --dry-run", "git push origin --dry-run"),
        ("echo '*'", "echo *", "echo a"),
        ("CI=1 make *", "CI=1 make", "CI=2 make"),
    ],
)
def test_words_are_matched_one_by_one(rule, yes, no):
    parsed = Rule.parse(rule)
    assert parsed.covers(tuple(yes.split())) and not parsed.covers(tuple(no.split()))


@pytest.mark.parametrize(
    "rule", ["", "*", "py* x", "A=1 *", "A=1", "a | b", "a > b", "a $X", "a '"]
)
def test_a_senseless_rule_is_refused(bench, rule):
    with pytest.raises(ValueError, match="The rule"):
        Approvals(bench.workspace, allowed_commands=[rule])


@pytest.mark.parametrize(
    ("command", "offered"),
    [
        ("python -m pytest -q tests", ["python -m pytest *", "pytest *", "python3 -m pytest *"]),
        ("npm run test -- -w", ["npm run test *"]),
        ("ruff check .", ["ruff check *"]),
        ("uv run mypy src", ["uv run mypy *"]),
        ("PYTHONPATH=src .venv/bin/pytest -x", ["PYTHONPATH=src .venv/bin/pytest *"]),
        ("python repro.py 3", ["python repro.py *"]),
        ("git commit -m x", ["git commit *"]),
        *((each, []) for each in ["python -c x", "python", "python -m pip install x", "bash x.sh"]),
        *((each, []) for each in ["rm x", "sudo pytest", "npx x", "uv run x", "make", "git push"]),
    ],
)
def test_only_a_sensible_rule_is_offered(command, offered):
    assert [rule.text for rule in rules_for(tuple(command.split()))] == offered


def test_always_grants_the_rules_that_it_shows_until_they_are_forgotten(repo):
    repo.start(answer=ALWAYS, allowed_commands=["make docs"])
    repo.do(sh("make docs && make test -q | tail -1 && make lint"), sh("make lint x; make test"))
    (question,) = repo.questions
    assert question.always == "`make test *`, `make lint *`, with no sandbox"
    assert not question.can_save
    repo.do(sh("make deploy; touch x"))
    assert repo.questions[1].always.startswith("exactly ") and len(repo.gate.rules()) == 3
    repo.gate.forget()
    assert repo.gate.rules() == [("make docs", "settings")]


@pytest.mark.parametrize("mode", ["never", "plan"])
def test_no_rule_overrides_a_mode_that_only_reads(repo, mode):
    repo.start(mode, YES, allowed_commands=["make *"], ask_destructive=True)
    text = repo.do(sh("make"), sh("make", outside_sandbox=True), write("new"), sh("rm -r old"))
    assert text.count("Not run") == 4 and text.count("propose") == 4 * (mode == "plan")
    assert repo.do(sh("cat a.txt"), ("read_file", {"path": "a.txt"})).count("text") == 2
    assert repo.questions == [] and not repo.has("ran") and not repo.has("new")


@pytest.mark.parametrize("mode", ["auto-edit", "auto", "on-failure"])
def test_a_rule_lets_a_script_commit_but_not_stage_a_secret(repo, mode):
    repo.start(mode, allowed_commands=["git commit *", "git add *"])
    repo.do(write("new"), sh('git add -A && git commit -qm "Ignore the file .env"'))
    assert "Ignore the file" in repo.do(sh("git log -1 -- new"))
    repo.put("old/server.key", "hunter2")
    assert "would stage old/server.key" in repo.do(sh("git add ."))
    assert "user allows: `git commit *`" in repo.do(sh('git commit -m "$(cat a.txt)"'))


@pytest.mark.parametrize(
    ("options", "discards"),
    [
        ("", True),
        ("--staged", False),
        ("-S --source=HEAD", False),
        ("--staged --worktree", True),
        ("--staged -W", True),
        ("-SW", True),
        ("--staged --work", True),
        ("-- --staged", True),
    ],
)
def test_unstaging_is_not_said_to_discard_work(options, discards):
    assert ("discard" in git_write(f"git restore {options} a.py")) is discards


@needs_sandbox
def test_in_auto_a_command_leaves_the_sandbox_only_if_the_model_asks(repo):
    repo.start("auto", NO, allowed_commands=["make test *"]).do(sh("make test"))
    assert repo.has("ran") and not repo.has("../outside/ran")
    repo.do(sh("make lint", outside_sandbox=True))
    assert "outside the sandbox" in repo.questions[0].reason and not repo.has("../outside/ran")
    repo.do(sh("make test", outside_sandbox=True))
    assert repo.has("../outside/ran") and len(repo.questions) == 1


@needs_sandbox
def test_a_writable_folder_can_be_named_but_its_secrets_cannot(repo):
    repo.start("auto", NO, writable=["../outside"]).do(sh("touch ../outside/new"))
    assert repo.has("../outside/new") and repo.questions == []
    assert repo.do(sh("touch ../outside/.env"), sh("touch ../new")).count("said no") == 2
    with pytest.raises(ValueError, match="cannot be made writable"):
        Approvals(repo.workspace, writable=["/"])


def test_a_saved_rule_outlasts_the_agent_until_it_is_removed(repo):
    saved = SavedRules(repo.top / "data/rules.json", repo.root)
    repo.start(answer=SAVE, saved_rules=saved).do(sh("make test -q"))
    assert repo.questions[0].can_save
    assert json.loads(saved.path.read_bytes()).keys() == json.loads(SAMPLE.read_bytes()).keys()
    assert "Not run" not in repo.start(saved_rules=saved).do(sh("make test"))
    assert repo.gate.rules() == [("make test *", "saved")]
    Approvals(repo.workspace, saved_rules=saved).remove_rule("make  test *")
    assert "Not run" in repo.do(sh("make test"))
    with pytest.raises(ValueError, match="There is no rule"):
        repo.gate.remove_rule("make test *")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_first_version_of_saved_rules_opens(tmp_path, encoding):
    (path := tmp_path / "rules.json").write_text(SAMPLE.read_text(), encoding, newline="\r\n")
    assert [rule.text for rule in SavedRules(path, ".").read()] == ["pytest *", "git commit *"]


@pytest.mark.parametrize(
    "text",
    ["", "[]", '{"version": 2, "rules": ["make *"]}', '{"version": 1, "rules": ["make *", 3]}'],
)
def test_damaged_rules_grant_nothing_and_are_reported_and_kept(repo, text):
    class Listener(Plugin):
        def on_event(self, run, event):
            notices.extend([event.text] if event.kind == "notice" else [])

    path, notices = repo.put("../rules.json", text), []
    repo.start(answer=SAVE, saved_rules=SavedRules(path, repo.root))
    repo.agent.plugins = [repo.gate, Listener()]
    repo.do(sh("make test"), sh("make test -q"))
    assert len(repo.questions) == 1 and path.read_text() == text
    assert len(notices) == 2 and str(path) in notices[0] and "conversation only" in notices[1]


DISPOSABLE = """
rm -rf build
rm -rf build/ dist *.egg-info && make
rm -r build/* 2>/dev/null
rm -rf .venv
rm -f build/*
cd build && rm -rf * && make
cd old && rm -rf build > log
rm -rf SCRATCH/copy
T=$(mktemp -d) && cp a.txt "$T"; rm -rf "$T"
"""
PRECIOUS = """
rm -rf build old
rm -rf untracked
rm -rf .
rm -rf *
rm -f old/*
cd build; rm -rf *
cd build >$(rm -rf *) && make
cd build && make || rm -rf *
cd build && make & rm -rf *
cd build && cd .. && rm -rf *
cd linked/build && rm -rf *
rm -rf build/..
rm -rf build/.*
rm -rf keys/build
rm -rf cloned/build
rm -rf forced/build
rm -rf linked/build/
rm -rf ../outside
rm -rf ../missing
rm -rf build $X
rm -rf {build,old}
rm -rf SCRATCH/keys
cd forced && rm -rf build
cd "$X" && rm -rf build
(cd old); rm -rf untracked
env -C forced rm -rf build
rm -rf build; ls | xargs rm -rf build
mv old dist && rm -rf dist
git mv old dist && rm -rf dist
shopt -s dotglob; rm -rf keys/build/*
rm -rf cloned/build/x/src
rm -rf nested/build
rm -rf .git/build
rm -rf SCRATCH/clone/src
T=$(mktemp -d); T=old; rm -rf "$T"
T=$(mktemp -d)/..; rm -rf "$T"
rm -rf build && git reset --hard
"""


def test_only_a_folder_that_holds_nothing_of_value_is_ordinary_to_delete(repo):
    names = "build/a old/build/a x.egg-info/a untracked/a keys/build/.env forced/build/a"
    names += " cloned/build/x/.git/HEAD .venv/lib/site-packages/certifi/cacert.pem linked/a"
    names += " cloned/build/x/src/a nested/.git/HEAD nested/build/a .git/build/a"
    scratch = scratch_for(repo.workspace)
    in_scratch = ["copy/a", "keys/id_rsa", "clone/.git/HEAD", "clone/src/a"]
    for name in [*names.split(), *(scratch / name for name in in_scratch)]:
        repo.put(name, "text")
    (repo.root / "linked/build").symlink_to("../old")
    repo.git("add", "-f", "forced/build/a")
    for expected, commands in (("command", DISPOSABLE), ("destructive", PRECIOUS)):
        for command in commands.replace("SCRATCH", str(scratch)).strip().splitlines():
            assert kind(repo, command) == expected, command
    assert kind(repo, "rm -rf build", [Path("build/settings")]) == "destructive"
    assert kind(repo, "rm -rf build/a", [Path("build")]) == "destructive"
    repo.start(answer=YES).do(sh("rm -rf build"))
    assert not repo.has("build") and not repo.questions[0].destructive


def test_node_modules_is_no_cache_once_git_tracks_some_of_it(repo):
    repo.put(".gitignore", "/node_modules\n")
    repo.put("node_modules/a/index.js", "installed")
    repo.put("web/node_modules/b/index.js", "patched")
    removals = ["rm -rf web/node_modules", "cd web; rm -r node_modules", "rm -r */node_modules/"]
    removals.append("find . -name node_modules -prune -exec rm -rf {} +")
    assert {kind(repo, command) for command in removals} == {"command"}
    repo.git("add", "web")
    assert {kind(repo, command) for command in removals} == {"destructive"}
    assert kind(repo, "rm -rf node_modules") == kind(repo, "rm -rf old/__pycache__") == "command"


def test_nothing_is_disposable_in_a_workspace_that_is_itself_ignored(repo):
    assert kind(Bench(repo.root / "build"), "rm -rf old") == "destructive"


@pytest.mark.parametrize("mode", ["on-request", "auto"])
def test_a_destructive_command_is_asked_about_each_time_if_the_program_opts_in(repo, mode):
    everything = Answer(True, always=True, save=True, wider=True)
    assert "Not run" in repo.start(mode, everything).do(sh("rm -r old")) and repo.questions == []
    repo.start(mode, everything, allowed_commands=["rm *"], ask_destructive=True)
    for _ in range(2):
        repo.put("old/b.txt", "text")
        repo.do(sh("rm -r old"))
        assert not repo.has("old")
    assert [(each.destructive, each.always) for each in repo.questions] == [(True, None)] * 2


def test_the_terminal_takes_only_the_answers_that_it_offers():
    call = ToolCall("id", "shell", {})
    stern = Question(call, "", "", None, destructive=True)
    assert [answer_in(line, stern) for line in ("y", "a", "s", "e", "yes")] == [None] * 4 + [YES]
    long = "`make test *`, " * 20
    rule = Question(call, "", "", long, can_save=True)
    assert answer_in("s", rule).save and long in options_for(rule)["a"]
    assert answer_in("e", rule) is None
    assert answer_in("e", Question(call, "", "", "this file", wider="all")).wider


def test_every_edit_leaves_out_sensitive_ones(repo):
    repo.start(answer=Answer(True, wider=True))
    repo.do(*map(write, ["p", "old/q", ".git/r", ".git/r", "../s", ".env.local"]))
    assert [each.wider is None for each in repo.questions] == [False, True, True, True, True]


@pytest.mark.skipif(not shutil.which("rg"), reason="needs rg")
def test_rg_runs_unless_it_would_open_a_secret(repo):
    repo.put(".venv/lib/cacert.pem", "hunter2")
    repo.put("build/server.key", "hunter2")
    text = repo.start("never").do(sh("rg -n 'text|hunter' ."), sh("rg --type txt -e text old ."))
    assert "a.txt" in text and "Not run" not in text and "hunter2" not in text
    for command in ["rg -g '*' hunter", "rg --glob=.env hunter .", "rg hunter a.txt build"]:
        assert "Not run" in repo.do(sh(command)), command
    repo.put("old/server.key", "hunter2")
    assert "Not run" in repo.do(sh("rg hunter"))
    assert "a.txt" in repo.do(sh("rg -ttxt text"))
    assert "Not run" in repo.do(sh("rg -Trust hunter"))


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("git@example.com:a/b.git", True),
        ("ssh://git@example.com:22/a/b.git", True),
        ("https://example.com/a/b.git", True),
        ("https://me:hunter2@example.com/a/b.git", False),
        ("https://hunter2@example.com/a/b.git", False),
    ],
)
def test_a_remote_is_shown_unless_its_address_has_a_password(repo, address, shown):
    repo.git("remote", "add", "origin", address)
    assert (address in repo.start("never").do(sh("git remote -v"))) == shown
    assert (address in repo.do(sh("git remote get-url origin"))) == shown


def test_the_version_is_that_of_the_python_that_other_commands_run(repo, monkeypatch):
    real = repo.put("../pythons/python3.99", "#!/bin/sh\necho Python 3.99")
    real.chmod(0o755)
    (link := repo.put(".venv/bin/python", "#!/bin/sh\necho planted")).chmod(0o755)
    monkeypatch.setenv("PATH", f"{link.parent}:{os.environ['PATH']}")
    assert "Not run" in repo.start("never").do(sh("python --version"))
    link.unlink()
    link.symlink_to(real)
    assert "Python 3.99" in repo.do(sh("python --version"))


def test_a_bug_is_found_fixed_tested_and_linted_with_three_questions(repo, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    test = "from stats import mean\n\n\ndef test_it():\n    assert mean({}) == {}\n"
    repo.put("app/stats.py", "def mean(values):\n    return sum(values) // len(values)\n")
    repo.put("app/test_stats.py", test.format([1, 2], 1.5))
    repo.start(answer=lambda question: answer_in("e" if question.wider else "a", question))

    def edit(old, new):
        return "edit", {"path": "app/stats.py", "old_string": old, "new_string": new}

    found = repo.do(
        sh("git status --short && git log --oneline -3 && git remote -v && python --version"),
        sh("grep -rn 'def mean' --include=*.py . && sed -n '/def mean/,/return/p' app/stats.py"),
        sh(f"cd {repo.root}/app && python -m pytest -q 2>&1 | tail -20"),
    )
    assert "// len" in found and "1 failed" in found
    fixed = repo.do(
        ("read_file", {"path": "app/stats.py"}),
        edit("//", "/"),
        sh("pytest app/test_stats.py::test_it -x"),
        edit("len(values)", "max(len(values), 1)"),
        ("write_file", {"path": "app/test_empty.py", "content": test.format([], 0)}),
        sh('python -m pytest -q -k "stats or empty"; echo "exit: $?"', cwd="app"),
        sh("ruff check --select F app && git diff --stat"),
        sh("ruff check --select F . 2>&1 | tail -5"),
    )
    assert "1 passed" in fixed and "2 passed" in fixed and fixed.count("checks passed") == 2
    assert len(repo.questions) == 3
