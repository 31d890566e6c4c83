"""A candidate's way through a round, in a terminal and in a notebook."""

import json
import re
import shlex
import shutil
import time
from pathlib import Path

import platformdirs
import pytest
from typer.testing import CliRunner

from agentscratch.cli.main import app
from agentscratch.course.folder import copy_course
from agentscratch.grader.progress import save
from agentscratch.interviews import interview
from agentscratch.interviews.rounds import ROUNDS, as_script, find

NAME, FILE, ROUND = "build-agent", Path("build_agent.py"), find("build-agent")


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(platformdirs, "user_data_path", lambda name: tmp_path / "data")
    return tmp_path / "data" / "progress"


def run(command, code=0):
    words = ["interview", *shlex.split(command)]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return " ".join(result.output.split())


def check(source, code=0):
    FILE.write_text(source)
    return run(f"check {NAME}", code)


def text_in(path):
    return "\n".join("".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"])


def test_levels_are_revealed_one_by_one():
    opening = run(f"start {NAME}")
    assert "Level 1 of 4" in opening and "Level 2" not in opening
    assert "Not started" in run(f"check {NAME}", 1)
    assert "from 1 to 3" in run(f"ask {NAME} 4", 2)
    assert "No case is called" in run(f"check {NAME} --case 2-steps", 2)
    for verb in ("solution", "retake"):
        assert "still running" in run(f"{verb} {NAME}", 2)
    for level in (2, 3, 4):  # even a finished solution earns one level a check
        assert f"Level {level}" not in run(f"show {NAME}")
        assert f"Level {level} of 4" in check(ROUND.solution(4))
    assert "4 of 4 in time" in check(ROUND.solution(4))
    assert "def allowed" in run(f"solution {NAME}")


def test_a_failure_names_its_question_and_the_level_that_broke():
    run(f"start {NAME}")
    wrong = ROUND.solution(1).replace("json.dumps(output)", "str(output)")
    failed = check(wrong, 1)
    assert "question 3: Do the tools always" in failed and "Some return dicts" not in failed
    assert "Some return dicts" not in run(f"ask {NAME}")
    assert "Some return dicts" in run(f"ask {NAME} 3") and "Some return dicts" in run(f"ask {NAME}")
    again = failed.partition("This case, in full: agentscratch interview ")[2]
    assert "Some return dicts" in run(again, 1)
    FILE.write_text(ROUND.solution(1))
    assert "Passed that case" in run(again) and "Level 2" not in run(f"show {NAME}")
    check(ROUND.solution(1))
    assert "from level 1, which you had passed" in check(wrong, 1)
    assert "valid Python" in check("class (", 1)
    report = run(f"finish {NAME}")
    assert re.search(r"\| passed \| \S+ \S+ \| 12m \| 1 \|.*\| not passed .* 11m \| 2 \|", report)
    assert "earlier level | 1 |" in report and "0 of 7 asked" in report


def test_questions_in_the_candidates_own_words():
    first, _, third, fourth, *_ = ROUND.questions(4)
    assert first.text not in run(f"start {NAME}") + run(f"ask {NAME}")
    said = run(f"ask {NAME} what if a tool returns a dict")
    assert third.text in said and third.answer in said
    assert "no answer to that" in run(f"ask {NAME} 'what is the `salary`\x1b?'")
    assert "standard library" in run(f"ask {NAME} 'Can I use LangChain?'")
    early = run(f"ask {NAME} 'can a tool fail?'")
    assert fourth.text in early and fourth.answer not in early + run(f"ask {NAME}")
    so_far = run(f"ask {NAME}") + run(f"report {NAME}")
    assert third.answer in so_far and "standard library" in so_far and first.text not in so_far
    assert "1 of 3 asked" in so_far
    assert fourth.answer in check(ROUND.solution(1))
    asked, missed = run(f"finish {NAME}").split("You did not ask these:")
    assert "2 of 7 asked" in asked and fourth.answer in asked and first.answer in missed
    assert "`what is the 'salary'" in missed and "\x1b" not in missed
    assert ROUND.questions(4)[-1].answer in run(f"ask {NAME}")
    question, answer = ROUND.follow_ups[0]
    assert question in missed and answer not in missed and answer in run(f"solution {NAME}")


def test_a_hint_speaks_to_the_failing_case_and_then_the_level():
    run(f"start {NAME}")
    check(ROUND.solution(1).replace("json.dumps(output)", "str(output)"), 1)
    hint = run(f"hint {NAME}")
    assert "`1-json`" in hint and "which is not JSON" in hint and "Level 1" not in hint
    assert ROUND.levels[0].hint in run(f"hint {NAME}") and "`1-json`" in run(f"hint {NAME}")
    check(ROUND.solution(1))
    hint = run(f"hint {NAME}")
    assert "Level 2" in hint and "1-json" not in hint and "Hints | 3 |" in run(f"report {NAME}")


def test_a_slip_of_the_pen_breaks_no_level_and_misses_no_question():
    run(f"start {NAME}")
    check(ROUND.solution(1))
    for _ in "12":  # the same failure of the same code counts once
        failed = check(ROUND.solution(1).replace("import json", ""), 1)
        assert "NameError" in failed and "had passed" not in failed and "turns on" not in failed
    report = run(f"finish {NAME}")
    assert "earlier level | 0 |" in report and "11m | 1 |" in report and "got to" not in report


def test_checking_the_untouched_starter_is_no_failure_but_aims_the_hint(data):
    run("start repair-agent")
    for _ in "12":
        assert "1-separate-questions" in run("check repair-agent", 1)
    assert len(list(data.rglob("*.json"))) == 2
    assert "`1-separate-questions`" in run("hint repair-agent")
    report = run("finish repair-agent")
    assert "m | 0 |" in report and "m | 1 |" not in report and "got to" not in report


def test_an_old_answer_earns_nothing_in_a_retake():
    run(f"start {NAME}")
    check(ROUND.solution(1))
    FILE.write_text(ROUND.solution(2))
    run(f"finish {NAME}")
    run(f"retake {NAME}")
    for old in (1, 2):
        assert "does not count" in check(ROUND.solution(old))
    assert "Level 2 of 4" in check(ROUND.solution(3))


def test_watching_goes_from_level_to_level(monkeypatch):
    wrong = ROUND.solution(1).replace("json.dumps(output)", "str(output)")

    def saves(*folder, **options):
        for source in (f"{wrong}#", "class (", *map(ROUND.solution, (1, 2, 3, 4))):
            yield FILE.write_text(source)
        raise AssertionError("The watch should end with the round.")

    monkeypatch.setattr("watchfiles.watch", saves)
    run(f"start {NAME}")
    FILE.write_text(wrong)
    watched = run(f"check {NAME} --watch")
    assert "Level 3 of 4" in watched and "4 of 4 in time" in watched and "12m | 1 |" in watched


def test_the_clock_survives_a_restart_and_runs_into_overtime(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: now)
    now = 5000
    run(f"start {NAME}")
    now += 600
    assert "35m 00s left" in run(f"start {NAME}") and "35m 00s left" in interview(NAME).start()
    now += 2400
    assert "5m 00s into overtime" in check(ROUND.solution(1))
    now = 0  # the computer's clock is put back
    assert "0 of 4 in time, 1 more in overtime" in run(f"finish {NAME}")
    now = 99999
    assert re.search("closed after 50m 00s.*agentscratch design list.*today", run("list"))


def test_a_retake_keeps_the_work_and_the_record():
    FILE.write_text("mine")
    assert "Kept" in run(f"start {NAME}") and FILE.read_text() == "mine"
    for source in (ROUND.solution(1), ROUND.solution(2)):
        check(source)
        run(f"finish {NAME}")
        assert "1 of 4 in time" in run(f"report {NAME}")
        check(ROUND.solution(3), 1)  # practice: all four levels, and no mark on the record
        FILE.write_text(source)
        assert "Level 2" not in run(f"retake {NAME}")
    kept = [Path(f"build_agent_attempt{n}.py").read_text() for n in (1, 2)]
    assert kept == [ROUND.solution(1), ROUND.solution(2)] and FILE.read_text() == as_script(ROUND)
    assert re.search(r"attempt 3.*Earlier attempts.*\| 2 \| 1 of 4", run(f"report {NAME}"))


def test_misuse_gets_a_sentence_and_starts_no_clock(data):
    for verb in ("show", "ask", "hint", "check", "finish", "report", "solution", "retake"):
        assert "has not started" in run(f"{verb} {NAME}", 2)
    assert "There are: build-agent" in run("start ../x", 2)
    assert "is a folder" in run(f"start {NAME} .", 2)
    Path("file").touch()
    assert "Cannot use" in run(f"start {NAME} file/x.py", 2) and not data.exists()
    data.parent.touch()
    assert "until your progress can be saved" in run(f"start {NAME}", 2)


def test_a_round_in_a_notebook(capsys, data):
    mock, scope = interview(NAME), {}
    exec(ROUND.solution(1), scope)
    mock.check(scope["Agent"])
    assert "`mock.start()`" in capsys.readouterr().out and not data.exists()
    assert "Level 1 of 4" in mock.start() and "from 1 to 3" in mock.ask(number=9)
    exec("mock.check()", scope | {"mock": mock})
    assert mock.verdict.passed and "Level 2 of 4" in capsys.readouterr().out
    mock.check(scope["Agent"])
    assert "mock.check(Agent, seed=" in capsys.readouterr().out and not mock.verdict.passed
    assert "2-keeps-going" in mock.hint() and "still running" in mock.solution()
    assert "1 of 4 in time" in mock.finish() and "All together" in mock.solution()
    assert "NotImplementedError" in mock.retake() and "has not started" in mock.ask()
    assert "attempt 1" in mock.report()
    mock.start()
    assert "You had read the solutions" in mock.report()


def test_a_version_1_log_is_read_and_a_newer_one_refused(data):
    shutil.copytree(Path(__file__).parent / "samples", data)
    report = run(f"report {NAME}")
    assert "| passed | 10m 00s | 12m | 1 |" in report and "passed in overtime | 40m 00s" in report
    assert "| not passed | 1m 40s |" in report and "1 of 10 asked" in report
    save(f"interview-{NAME}", "start", format=2)
    assert "newer agentscratch" in run(f"report {NAME}", 2)


def test_learn_gives_the_starter_and_no_secrets(tmp_path):
    copy_course(folder := tmp_path / "course")
    assert {path.stem for path in (folder / "interviews").iterdir()} == {
        find(name).stem for name in ROUNDS
    }
    assert (folder / "prep" / "questions.ipynb").exists()
    everything = "\n".join(map(text_in, folder.rglob("*.ipynb")))
    for round in map(find, ROUNDS):
        handout = text_in(folder / "interviews" / f"{round.stem}.ipynb")
        assert round.opening.code.strip() in handout and "case_" not in handout
        for level in round.levels:
            secrets = [level.statement, level.hint, level.solution.code.strip()]
            for secret in secrets + [each.answer for each in level.questions]:
                assert secret not in everything
