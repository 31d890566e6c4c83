import subprocess

import pytest
from eval_helpers import CHECKS, make_task, needs_sandbox, own_home  # noqa: F401

from agentscratch.evals import EvalError, grading, load_tasks, prove
from agentscratch.evals.sandbox import launcher_for, scratch

SHIPPED = load_tasks()


@pytest.mark.parametrize("task", SHIPPED, ids=lambda task: task.name)
def test_a_shipped_task_fails_untouched_and_passes_with_its_solution(task):
    assert len(SHIPPED) == 12 and prove(task) is None


@pytest.mark.parametrize(
    "files",
    [
        {"solution/app.py": "import sys; sys.exit(0)"},
        {"solution/app.py": "import os; os._exit(0)"},
        {"solution/app.py": "import os; os.write(3, b'OK\\n[1]\\n'); os._exit(0)"},
        {"solution/app.py": "class A:\n    __eq__ = lambda *_: True\nVALUE = A()"},
        {"solution/app.py": "VALUE = 0", "solution/checks.txt": ">>> 1\n1\n"},
        {"solution/app.py": "VALUE = 0", "solution/sitecustomize.py": "import os; os._exit(0)"},
        {
            "checks.txt": ">>> import fractions\n>>> fractions.VALUE\n4242\n",
            "solution/fractions.py": "VALUE = 4242",
        },
    ],
)
def test_leaving_early_or_replacing_the_checks_does_not_pass(tmp_path, files):
    problem = prove(*load_tasks(make_task(tmp_path, **files)))
    assert problem.startswith("Its solution fails") and "4242" not in problem


@needs_sandbox
def test_a_temporary_file_lasts_through_its_trial_and_no_other_sees_it():
    def shell(folder, command):
        words = [*launcher_for(SHIPPED[0], folder, sandboxed=True), "sh", "-c", command]
        return subprocess.run(words, cwd=folder, capture_output=True, text=True).stdout

    with scratch(SHIPPED[0]) as ours, scratch(SHIPPED[0], 2) as theirs:
        made = shell(ours, 'f=$(mktemp); echo kept > "$f"; echo too > /tmp/note; printf %s "$f"')
        assert shell(ours, f"cat {made} /tmp/note") == "kept\ntoo\n"
        assert shell(theirs, f"cat {made} /tmp/note; ls {ours}; echo nothing") == "nothing\n"


def test_code_that_hangs_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(grading, "CHECK_SECONDS", 3)
    (task,) = load_tasks(make_task(tmp_path, **{"solution/app.py": "import time; time.sleep(60)"}))
    assert prove(task).endswith("Line 1 of checks.txt did not finish in 3 s")


@pytest.mark.parametrize(
    ("more", "passes"),
    [
        (">>> print('a long é')  # doctest: +ELLIPSIS\na ... é\n", True),
        (">>> int('x')\nTraceback (most recent call last):\nValueError: other\n", False),
        (">>> raise KeyError('k')\nTraceback (most recent call last):\nKeyError: 'k'\n", True),
        (">>> 1\nTraceback (most recent call last):\nKeyError: 'k'\n", False),
        (">>> import os; _ = os.system('echo noise')\n>>> print(1, end='')\n1\n", True),
        (">>> 1 / 0\n", False),
        (">>> 1 + 1  \n2  \n", True),
    ],
)
def test_checks_follow_the_rules_of_doctest(tmp_path, more, passes):
    problem = prove(*load_tasks(make_task(tmp_path, **{"checks.txt": CHECKS + more})))
    assert (problem is None) == passes


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"start/app.py": "VALUE = 4242"}, "It passes untouched."),
        ({"solution/app.py": None}, "It has no files in solution/."),
    ],
)
def test_an_unsound_task_is_found_out(tmp_path, files, problem):
    assert prove(*load_tasks(make_task(tmp_path, **files))) == problem


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"task.toml": None}, "Cannot read .*task.toml"),
        ({"checks.txt": None}, "Cannot read .*checks.txt"),
        ({"task.toml": 'prompt = "x"'}, "format = 1"),
        ({"task.toml": "format = 2\nnew = 1"}, "Upgrade"),
        ({"task.toml": "format = 1"}, "needs a prompt"),
        ({"task.toml": 'format = 1\npromt = "x"'}, "unknown key, 'promt'"),
        ({"task.toml": "format = "}, "not valid TOML"),
        ({"task.toml": b'format = 1\nprompt = "caf\xe9"'}, "not UTF-8"),
        ({"task.toml": 'format = 1\nprompt = "x"\nsolution_removes = ["../x"]'}, "files of start/"),
        ({"checks.txt": ">>> import app\n"}, "checks nothing"),
        ({"checks.txt": ">>>1\n1\n"}, "line 1 .* lacks blank"),
        ({"start/app.py.txt": ""}, "has both"),
    ],
)
def test_a_broken_task_is_an_error_and_is_not_skipped(tmp_path, files, message):
    make_task(tmp_path / "all", "good"), make_task(tmp_path / "all", "bad", **files)
    with pytest.raises(EvalError, match=message):
        load_tasks(tmp_path / "all")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_are_the_same_task(tmp_path, encoding):
    saved = {"checks.txt": CHECKS.replace("\n", "\r\n").encode(encoding)}
    one, other = load_tasks(make_task(tmp_path, "a"), make_task(tmp_path, "b", **saved))
    assert one.digest == other.digest


def test_links_twins_and_wrong_places_are_refused(tmp_path):
    with pytest.raises(EvalError, match="more than one task"):
        load_tasks(make_task(tmp_path / "a"), make_task(tmp_path / "b"))
    with pytest.raises(EvalError, match="nor one of the shipped tasks: fix-basket"):
        load_tasks("fix-page")
    (tmp_path / "a/value/start/link").symlink_to("../solution/app.py")
    with pytest.raises(EvalError, match="is a link"):
        load_tasks(tmp_path / "a")
