import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from eval_helpers import needs_sandbox, own_home, run, solver, some_tasks  # noqa: F401

from agentscratch import Agent, Client, ContextFull, Limits, Prices, ProviderError, Reply
from agentscratch.coder.context import Compaction
from agentscratch.evals import (
    EvalError,
    Setup,
    coding_agent,
    evaluate,
    load_report,
    load_tasks,
    runner,
    stand_in,
)
from agentscratch.evals.scripted import FAULTS, PARTS, faults_in
from agentscratch.sim import Simulator, call

SAMPLE = Path(__file__).with_name("sample_results_v1.jsonl")


def outage(folder):
    raise ProviderError("Overloaded", status=529)


def crash(folder):
    raise KeyError("\x1b[31m")


def die(folder):
    os._exit(1)


def spawn_pool(workers=2):
    return ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn"))


@pytest.mark.parametrize("pool", [lambda: ThreadPoolExecutor(3), spawn_pool])
def test_the_cap_holds_across_workers_and_resumes_on_any_executor(tmp_path, pool):
    tasks, options = some_tasks(tmp_path, 2), {"trials": 5, "results": "r", "trial_cost": 0.2}
    with pool() as executor:
        for cap, done in [(0.55, 4), (0.55, 4), (0.75, 6), (5, 10)]:
            report = run(tasks, [solver()], max_cost=cap, executor=executor, **options)
            score = report.score("solver")
            assert (score.passed, score.failed, score.not_run) == (done, 0, 10 - done)
            assert report.spent == pytest.approx(done / 10) and report.spent <= cap
            assert ("cap" in report.stopped) == ("not run" in str(report)) == (done < 10)
    assert load_report("r") == report


def test_trials_overlap_and_each_has_a_fresh_folder(tmp_path):
    together, folders = threading.Barrier(3, timeout=30), []

    def meet(folder):
        assert (folder / "app.py").read_text() == "VALUE = 0\n"
        folders.append(folder)
        together.wait()

    assert run(some_tasks(tmp_path), [solver(meet)], workers=3).score("solver").passed == 3
    assert len(set(folders)) == 3 and not any(folder.exists() for folder in folders)


def test_an_outage_has_no_score_stops_the_run_and_is_tried_again(tmp_path):
    tasks, options = some_tasks(tmp_path), {"trials": 10, "results": "r", "workers": 1}
    report = run(tasks, [solver(outage)], **options)
    score = report.score("solver")
    assert (score.failed, score.unscored, score.not_run, score.pass_rate) == (0, 8, 2, None)
    assert "529: Overloaded" in str(report) and "in a row" in report.stopped
    assert run(tasks, [solver()], **options).score("solver").passed == 10


def test_an_agents_own_crash_or_limit_is_a_failure_that_says_so(tmp_path):
    setups = [solver(crash), solver(name="capped", limits=Limits(max_steps=0))]
    report = run(some_tasks(tmp_path), setups, trials=1)
    assert [trial.passed for trial in report.trials] == [False, False]
    assert "1 by error" in str(report) and "1 by max_steps" in str(report)


def test_ctrl_c_stops_running_trials_and_a_resume_repeats_none_that_finished(tmp_path):
    tasks, release, ran = some_tasks(tmp_path), threading.Event(), []

    def ctrl_c(trial, report):
        raise KeyboardInterrupt

    slow = solver(lambda folder: folder.name.endswith("-1") or release.wait(60))
    try:
        with pytest.raises(KeyboardInterrupt):
            run(tasks, [slow], results="r", workers=2, progress=ctrl_c)
    finally:
        release.set()
    report = load_report("r")
    assert [trial.passed for trial in report.trials] == [True, None] and not report.unaccounted
    assert run(tasks, [solver(lambda f: ran.append(f.name))], results="r").missing == 0
    assert sorted(ran) == ["t0-2", "t0-3"]


def test_a_file_cut_at_any_point_resumes_and_pays_for_what_it_cannot_know(tmp_path):
    tasks, path = some_tasks(tmp_path), tmp_path / "r"
    run(tasks, [solver()], trials=2, results=path, workers=1)
    lines = path.read_bytes().splitlines(keepends=True)
    for kept, unaccounted in [(1, 0), (2, 0), (3, 0.5), (4, 0), (5, 0.5)]:
        path.write_bytes(b"".join(lines[:kept]) + lines[kept][:20])
        report = run(tasks, [solver()], trials=2, results=path)
        assert (report.missing, report.spent, report.unaccounted) == (0, 0.2, unaccounted)
        assert load_report(path) == report
    assert run(tasks, [solver()], results=path, max_cost=1.1).missing == 1


def test_a_worker_that_dies_is_unscored_and_charged_in_full(tmp_path):
    with spawn_pool(1) as executor, pytest.raises(EvalError, match="no more work"):
        run(some_tasks(tmp_path), [solver(die)], results="r", workers=1, executor=executor)
    report = load_report("r")
    assert (report.score("solver").failed, report.unaccounted) == (0, 0.5)


def test_a_file_refuses_another_configuration_or_other_tasks(tmp_path):
    tasks = some_tasks(tmp_path, 2)
    run(tasks, [solver()], trials=1, results="r")
    before = Path("r").read_bytes()
    for other_tasks, setup, where in [
        (tasks[:1], solver(), "tasks.t1"),
        ([tasks[0], replace(tasks[1], prompt="Other")], solver(), "tasks.t1"),
        (tasks, solver(system="Be brief."), "prompt_and_tools"),
        (tasks, solver(limits=Limits(max_steps=3)), "limits.max_steps"),
        (tasks, replace(solver(), settings={"version": 2}), "version"),
    ]:
        with pytest.raises(EvalError, match=f"differ: .*{where}"):
            run(other_tasks, [setup], results="r")
    assert Path("r").read_bytes() == before


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"my notes", "not a results file"),
        (b'{"a": 1}\nmore', "not a results file"),
        (b'{"agentscratch_eval": 2}\n', "newer format"),
        (SAMPLE.read_bytes().replace(b'"steps": 4', b'"steps": []'), "Line 5 .* damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_left_alone(tmp_path, data, message):
    Path("r").write_bytes(data)
    with pytest.raises(EvalError, match=message):
        run(some_tasks(tmp_path), [solver()], results="r")
    assert Path("r").read_bytes() == data


def test_two_evaluations_cannot_share_a_file(tmp_path):
    def again(trial=None, report=None):
        run(some_tasks(tmp_path), [solver()], results="r", progress=again)

    with pytest.raises(EvalError, match="Another evaluation"):
        again()


def test_version_1_is_read():
    report = load_report(SAMPLE)
    score = report.score("a")
    assert (score.pass_rate, score.pass_at, score.steps, score.cost) == (
        0.5,
        {1: 0.5, 2: 1},
        6,
        0.25,
    )
    assert (report.spent, report.unaccounted, report.missing) == (0.5, 0.5, 2)
    assert "Counting them, the rate is from 25% to 75%" in str(report)


def test_an_unknown_price_is_refused_unless_there_is_no_cap(tmp_path):
    setup = Setup(
        "x", lambda _: Agent(lambda messages, **_: Reply([{"type": "text", "text": "."}]))
    )
    with pytest.raises(EvalError, match="price of x is not known"):
        run(some_tasks(tmp_path), [setup], results="r")
    assert not Path("r").exists()
    score = run(some_tasks(tmp_path), [setup], trials=1, max_cost=None).score("x")
    assert (score.failed, score.cost) == (1, None)


def test_running_without_a_sandbox_must_be_asked_for_and_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "missing_sandbox", lambda: "it is not installed")
    with pytest.raises(EvalError, match="no sandbox, because it is not installed"):
        evaluate(some_tasks(tmp_path), [solver()])
    report = run(some_tasks(tmp_path), [solver()], trials=1)
    assert report.score("solver").passed == 1 and "There was no sandbox" in str(report)


def test_each_part_of_the_harness_saves_just_the_trials_with_its_fault(tmp_path):
    tasks = some_tasks(tmp_path)
    setups = [stand_in(tasks, without=part) for part in (None, *PARTS)]
    report = run(tasks, setups, trials=4)
    assert report.score("whole harness").passed == 4
    for setup, fault in zip(setups[1:], FAULTS, strict=True):
        lost = [t.number for t in report.trials if t.setup == setup.name and not t.passed]
        assert lost and lost == [n for n in range(1, 5) if fault in faults_in(f"t0-{n}")]


def test_an_outage_during_a_summary_is_not_a_full_context(tmp_path):
    def read() -> str:
        return "text " * 2000

    def model(messages, *, system, tools):
        if not tools:
            outage(None)
        if len(messages) > 4:
            raise ContextFull("prompt is too long", status=400)
        call = {"type": "tool_use", "id": f"c{len(messages)}", "name": "read", "input": {}}
        return Reply([call], "tool_use")

    setup = Setup("x", lambda _: Agent(model, tools=[read], plugins=[Compaction()]))
    (trial,) = run(some_tasks(tmp_path), [setup], trials=1, max_cost=None).trials
    assert (trial.stop, trial.passed) == ("context_full", None) and "Overloaded" in trial.detail


def test_a_report_cannot_carry_terminal_escapes(tmp_path):
    def garbled(folder):
        raise ProviderError("\x1b[2J", status=500)

    assert "\\x1b[2J" in str(run(some_tasks(tmp_path), [solver(garbled)], trials=1))


def test_a_default_client_is_described_as_released_so_that_old_results_resume():
    client = Client(base_url="http://127.0.0.1:1", api_key="unused", prices=Prices(0, 10))
    setup = Setup("bare", lambda folder: Agent(client))
    facts, allowance = runner.describe_setup(setup, load_tasks("fix-pages")[0], 0.5)
    assert facts["request"]["max_tokens"] == 16_000 and allowance == pytest.approx(0.66)


@needs_sandbox
def test_a_trials_commands_can_reach_the_server_that_it_started(tmp_path):
    serve = "s = socket.create_server(('127.0.0.1', 8123)); print(1); s.accept()[0].send(b'4242')"
    visit = "print('VALUE =', socket.create_connection(('127.0.0.1', 8123)).recv(9).decode())"
    calls = [
        call("shell", command=f'python -c "import socket; {serve}"', background=True),
        call("job", id=1, until="1", wait=2),
        call("shell", command=f'python -c "import socket; {visit}" > app.py'),
    ]
    with Simulator() as sim, Client(base_url=sim.url, api_key="none") as client:
        sim.script("Set VALUE.", *calls, "Done.")
        report = evaluate(
            some_tasks(tmp_path), [coding_agent(name="coder", client=client)], trials=1
        )
    assert report.score("coder").passed == 1
