"""Whatever the code does, there is a verdict, and the next check works."""

import _thread
import sys
import threading

import pytest

from agentscratch.grader import FakeModel, worker
from agentscratch.grader.submission import DrillError, from_file, from_text
from agentscratch.grader.worker import grade
from agentscratch.sim import call

RIGHT = "def double(n):\n    return 2 * n\n"


def case_doubles(t):
    "Return twice the number."
    number = t.rng.randint(1, 10**9)
    t.equal(t.call(t.code.double, number), 2 * number)


def check(code, case=case_doubles, **options):
    """This module cannot be imported by the worker, so its cases travel as copies."""
    copy = type(case)(case.__code__, dict(case.__globals__, __name__="__main__"))
    copy.__doc__ = case.__doc__
    code = from_text(code, "mine.py") if isinstance(code, str) else code
    return grade(code, [copy], names=["double"], **options)


def body(text):
    return f"import os, sys, time\ndef double(n):\n    print('begun')\n    {text}\n"


@pytest.mark.parametrize(
    "line",
    [
        "while True: pass",
        "while True:\n        try: time.sleep(9)\n        except BaseException: pass",
        "time.sleep(999)",
        "return 9**9**9**n",
    ],
)
def test_a_hang_is_stopped_and_located(line):
    def case_quick(t):
        "Be quick."
        t.limit(1)
        t.call(t.code.double, 2)

    verdict = check(body(line), case_quick)
    assert "still running after 1 seconds" in verdict.actual and verdict.given == "double(2)"
    assert "in double" in verdict.traceback and verdict.printed == "begun\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sys.exit(0)", "called exit(0)"),
        ("os._exit(0)", "exit code 0"),
        ("input('number? ')", "must not call input()"),
        ("while True: print('x' * 999)", "more than 2 MB"),
        ("print('x' * 3_000_000); return 2 * n", "more than 2 MB"),
        ("return double(n)", "RecursionError"),
        ("raise KeyboardInterrupt", "raised KeyboardInterrupt"),
        ("return (", "must be valid Python"),
        ("return '\\x1b[2J' * 10**6", " ... "),
        ("raise ValueError('\\u202eevil')", "\\u202eevil"),
        ("print('\\x1b[2J\\udc80'); sys.stdout = None", "\\x1b[2J"),
        pytest.param(
            "return bytearray(10**10)",
            "ran out of memory",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA"),
        ),
    ],
)
def test_misbehaviour_gets_a_short_verdict(line, message):
    verdict = check(body(line))
    assert not verdict.passed and message in str(verdict)
    assert len(str(verdict)) < 12_000 and "\x1b" not in str(verdict)
    assert check(RIGHT).passed


def test_growing_memory_is_stopped(monkeypatch):
    pytest.importorskip("psutil")
    monkeypatch.setattr(worker, "MAX_MEMORY", 400_000_000)
    verdict = check(body("kept = b'x' * 400_000_000; time.sleep(99)"))
    assert "ran out of memory" in verdict.actual


def test_a_traceback_holds_only_the_learners_frames():
    verdict = check("import json\ndef double(n):\n    return json.loads('')\n")
    assert verdict.traceback.endswith("mine.py, line 3, in double\n    return json.loads('')")
    assert "decoder.py" not in verdict.traceback and "runner.py" not in verdict.traceback


def test_faults_of_the_whole_file_are_named():
    assert check("triple = 3").actual == "no double"
    assert "must load" in check("import no_such_module").rule


def test_a_seed_fixes_the_inputs():
    first = check("def double(n): return 0")
    assert check("def double(n): return 0", seed=first.seed) == first
    assert check("def double(n): return 0", seed=first.seed + 1).given != first.given


def test_async_code_is_awaited_and_keys_are_withheld(monkeypatch):
    worker._close_idle()
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    assert check("async " + RIGHT).passed
    assert check(body("return os.environ.get('ANTHROPIC_API_KEY', 2 * n)")).passed


def test_an_edited_neighbour_is_read_again(tmp_path):
    (tmp_path / "main.py").write_text("from neighbour import double")
    for text, passes in (("def double(n): return 0", False), (RIGHT, True)):
        (tmp_path / "neighbour.py").write_text(text)
        assert check(from_file(tmp_path / "main.py")).passed == passes


def test_logging_that_one_check_set_up_is_gone_in_the_next():
    logs = f"import logging; logging.getLogger('mine').info('heard')\n{RIGHT}"
    assert "heard" in check(f"import logging; logging.basicConfig(level='INFO')\n{logs}").printed
    assert check(logs).printed == ""


def test_a_swallowed_failure_still_counts():
    def case_model(t):
        "Answer calls."
        t.call(t.code.double, FakeModel(t, call("f"), "Done.", objects=True))

    code = """
def double(model):
    history = [{"role": "user", "content": "Go."}]
    history += [{"role": "assistant", "content": model(history).content}, history[0]]
    try: model.messages.create(messages=history)
    except: pass
"""
    assert "Every tool call needs a result" in check(code, case_model).rule


def test_an_interrupt_ends_the_worker():
    assert check(RIGHT).passed
    process = worker._idle[-1].process
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        check(body("time.sleep(99)"))
    assert process.poll() is not None and check(RIGHT).passed


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-8"])
def test_files_from_any_editor_load(tmp_path, encoding, newline):
    (tmp_path / "a.py").write_bytes(f"# a{newline}word = 'café'{newline}".encode(encoding))
    assert from_file(tmp_path / "a.py").load().word == "café"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_legacy_code_page_is_not_guessed_at(tmp_path, newline):
    (tmp_path / "a.py").write_bytes(f"# a{newline}word = 'café'{newline}".encode("cp1252"))
    with pytest.raises(DrillError, match=r"Line 2 of .*a\.py is not UTF-8 text"):
        from_file(tmp_path / "a.py")
