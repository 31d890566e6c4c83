"""The command, and the real coding agent with a simulator as its endpoint."""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from eval_helpers import make_task, needs_sandbox, own_home  # noqa: F401
from typer.testing import CliRunner

from agentscratch.cli.main import app
from agentscratch.evals import coding_agent, load_report, load_tasks
from agentscratch.evals.sandbox import out_of_sight, scratch
from agentscratch.evals.tasks import SUITE
from agentscratch.sim import call, lint

FIX = call("shell", command="python -c \"print('VALUE = 4242')\" > app.py")


def command(*words):
    return CliRunner().invoke(app, ["eval", "--allow-unsandboxed", *map(str, words)])


@pytest.fixture
def endpoint(simulator, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "simulated")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", simulator.url)
    return simulator


def test_two_configurations_are_compared_on_either_kind_of_endpoint(tmp_path, endpoint):
    endpoint.script("Set VALUE", FIX, "Done.")
    endpoint.quirks = {"no_key"}  # like a local server
    Path("hosted.toml").write_text('allowed_tools = ["read_file"]')
    Path("local.toml").write_text(
        f'provider = "openai"\nmodel = "m"\nbase_url = "{endpoint.url}/v1"\n'
        "prices = {input = 0, output = 0}"
    )
    words = [
        make_task(tmp_path),
        "--config",
        "hosted.toml",
        "--config",
        "local.toml",
        "--trials",
        2,
    ]
    done = command(*words, "--json", "--transcripts", "talk")
    found = json.loads(done.stdout)
    assert done.exit_code == 0 and "[4/4" in done.stderr and not endpoint.rejected, done.stderr
    assert [found["scores"][name]["passed"] for name in ("hosted", "local")] == [0, 2]
    assert found["comparisons"]["local"]["within_noise"] and found["spent"] > 0
    assert lint(json.loads(Path("talk/local.value.1.json").read_text())) == []
    asked = len(endpoint.requests)
    assert command(*words).stdout == command("--report", "eval-results.jsonl").stdout
    assert len(endpoint.requests) == asked


def test_the_users_model_is_used_but_not_their_hooks_tools_or_data(tmp_path, endpoint):
    mine = tmp_path / "home/config/agentscratch"
    (mine / "tools").mkdir(parents=True)
    (mine / "tools/mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    hook = f'[[hooks]]\nevent = "before_agent"\ncommand = "touch {tmp_path}/ran"'
    (mine / "config.toml").write_text(f'model = "claude-haiku-5-5"\ndebug = true\n{hook}')
    before = set((tmp_path / "home").rglob("*"))
    endpoint.script("Set VALUE", call("write_file", path="new.txt", content="x"), FIX, "Done.")
    assert command(make_task(tmp_path), "--trials", 1).exit_code == 0
    assert load_report("eval-results.jsonl").score("claude-haiku-5-5").passed == 1
    assert set((tmp_path / "home").rglob("*")) == before and not (tmp_path / "ran").exists()
    assert not {"memory", "web_fetch"} & {each["name"] for each in endpoint.requests[0]["tools"]}


@needs_sandbox
def test_neither_tools_nor_commands_see_the_answers_or_write_outside(tmp_path, endpoint):
    shipped, outside = SUITE / "fix-pages/checks.txt", tmp_path / "outside"
    calls = [
        call("read_file", path=str(shipped)),
        call("grep", pattern="page", path=str(SUITE)),
        call("shell", command=f"cat {shipped}"),
        call("shell", command=f"cat {tmp_path}/value/checks.txt"),
        call("write_file", path=str(outside), content="x"),
        call("shell", command=f"echo x > {outside}"),
    ]
    seen = []
    endpoint.script("Set VALUE", calls, lambda view: seen.extend(view.results) or FIX, "Done.")
    graded = {"checks.txt": f">>> import os\n>>> os.path.exists({str(shipped)!r})\nFalse\n"}
    command(make_task(tmp_path, **graded), "--trials", 1)
    assert [result.is_error for result in seen[:5]] == [True] * 5 and not outside.exists()
    assert shipped.exists() and load_report("eval-results.jsonl").trials[0].passed


def test_the_tasks_history_and_the_users_data_are_covered(tmp_path):
    (task,) = load_tasks(make_task(tmp_path / "repo"))
    wanted = {task.folder, tmp_path / "repo/.git", tmp_path / "home/data/agentscratch"}
    assert wanted <= set(out_of_sight(task, []))


def test_an_outage_in_a_sub_agent_leaves_the_trial_unscored(tmp_path, endpoint):
    endpoint.script("Set VALUE", call("code_reviewer", task="Look."), "I give up.")
    endpoint.fail("rate_limit", after=1, times=5)
    done = command(make_task(tmp_path), "--trials", 1)
    assert done.exit_code == 1 and "1 unscored" in done.stdout and "429" in done.stdout


def test_the_cap_allows_for_one_long_reply(tmp_path, endpoint):
    done = command(make_task(tmp_path), "--max-cost", 0.5)
    assert done.exit_code == 1 and "Raise --max-cost" in done.stderr and endpoint.requests == []


def test_a_setup_can_be_sent_to_another_process(tmp_path, endpoint):
    setup = pickle.loads(pickle.dumps(coding_agent(shell={"env": {"A": "b"}})))
    with scratch(*load_tasks(make_task(tmp_path))) as folder, setup.make_agent(folder) as agent:
        assert agent.config.shell.env == {"A": "b"}


@pytest.mark.parametrize(("how", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_the_same_command_resumes_after_a_signal(tmp_path, endpoint, how, code):
    busy, release, starts = threading.Event(), threading.Event(), []

    def reply(view):
        starts.append(view)
        if len(starts) == 2:
            busy.set(), release.wait(60)
        return FIX

    endpoint.script("Set VALUE", reply, "Done.")
    words = [str(make_task(tmp_path)), "--workers=1", "--allow-unsandboxed"]
    argv, env = [sys.executable, "-m", "agentscratch", "eval", *words], {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(argv, stderr=subprocess.PIPE, env=os.environ | env) as process:
        try:
            assert busy.wait(90)
            process.send_signal(how)
            assert b"Traceback" not in process.communicate(timeout=30)[1]
        finally:
            release.set(), process.kill()
    assert process.returncode == code and command(*words).exit_code == 0
    report = load_report("eval-results.jsonl")
    assert [trial.passed for trial in report.trials] == [True] * 3 and len(starts) == 4
    assert (report.unaccounted > 0.5) == (how == signal.SIGKILL)


def test_offline_is_labelled_needs_no_key_and_leaves_no_file():
    done = command("use-rename", "--offline", "--without", "compaction", "--trials", 1)
    assert done.exit_code == 0 and "No measure of a model" in done.stdout
    assert "within noise" in done.stdout and not list(Path().glob("*.jsonl"))


def test_prove_fails_if_any_task_is_unsound(tmp_path):
    done = command("fix-pages", make_task(tmp_path, **{"start/app.py": "VALUE = 4242"}), "--prove")
    assert done.exit_code == 1 and "value: It passes untouched." in done.stdout
    assert "Warning: value: It passes untouched." in command("value", "--offline").stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "agentscratch eval --offline"),
        (["--offline", "--without", "luck"], "Choose from: retries"),
        (["--without", "retries"], "needs --offline"),
        (["--offline", "--model", "m"], "uses no model"),
        (["--config", "none.toml"], "no configuration file"),
        (["--offline", "--trial-cost", "0"], "above 0"),
        (["--report", "none"], "Cannot read none"),
    ],
)
def test_a_mistake_gets_a_sentence(words, message):
    done = command(*words)
    assert done.exit_code == 2 and message in done.stderr and not list(Path().glob("*.jsonl"))


def test_an_unknown_price_is_an_error_before_any_call(endpoint):
    done = command("--model", "unlisted")
    assert done.exit_code == 2 and "price of unlisted" in done.stderr and endpoint.requests == []
