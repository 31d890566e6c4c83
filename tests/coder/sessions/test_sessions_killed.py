"""SIGKILL, and a resume after it: of `agentscratch code`, and at 50 seeded lines of a session."""

import json
import re
import subprocess
import sys
from collections import Counter

import session_victim
from terminal_helpers import COMMAND, project  # noqa: F401

from agentscratch import Client
from agentscratch.coder.sessions import list_sessions
from agentscratch.sim import call, lint

JOBS, KILLS = range(12), 50


def numbers(path):
    return [int(word) for word in path.read_text().split()] if path.exists() else []


def test_the_command_is_killed_again_and_again_and_still_finishes(project, simulator):  # noqa: F811
    simulator.thinking = True
    hang = f"echo begun; while [ -e {project}/hang ]; do sleep .02; done; "

    @simulator.policy
    def whatever_is_not_known_to_have_run(view):
        blocks = [block for message in view.request["messages"] for block in message["content"]]
        blocks = [block for block in blocks if isinstance(block, dict)]  # a prompt is a string
        answers = {b["tool_use_id"]: b["content"] for b in blocks if b["type"] == "tool_result"}
        tried = [b for b in blocks if b["type"] == "tool_use" and "Not run" not in answers[b["id"]]]
        todo = [job for job in range(20) if f"echo {job} >>" not in str(tried)][:2]
        commands = [f"echo {job} >> ran; {hang * (job == 0)}echo did {job}." for job in todo]
        return [call("shell", command=command) for command in commands] or "All done."

    def events(*options, kill_at=None):
        command = [*COMMAND, "--jsonl", "--approval", "yolo", *options]
        quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, stdout=subprocess.PIPE, **quiet) as process:
            for event in map(json.loads, process.stdout):
                yield event
                if event["type"] == kill_at:
                    process.kill()
        assert process.returncode == (-9 if kill_at else 0)

    (project / "hang").touch()  # so the first kill also shows that events come as they happen
    seen = list(events("Do the jobs.", kill_at="tool_output"))
    (project / "hang").unlink()
    for moment in ("tool_finished", "model_replied", "thinking_delta", None):
        seen += events("--continue", "Go on.", kill_at=moment)

    history, ran = str(simulator.requests[-1]["messages"]), numbers(project / "ran")
    assert seen[-1]["text"] == "All done." and len(list_sessions()) == 1
    for event in (event for event in seen if event["type"] == "tool_finished"):
        assert repr(event["text"]) in history
    unknown = len(re.findall("outcome unknown", history))
    assert len(ran) == len(set(ran)) and 20 - len(ran) < unknown <= 4
    assert simulator.rejected == []


def test_a_killed_run_resumes_with_every_finished_step_and_runs_nothing_twice(simulator, tmp_path):
    simulator.thinking = True

    @simulator.policy
    def whatever_is_not_known_to_have_run(view):
        tried = {result.input["job"] for result in view.done if "Not run" not in result.text}
        todo = [job for job in JOBS if job not in tried][:4]
        return [call("work" if job % 4 < 2 else "look", job=job) for job in todo] or "All done."

    command = [sys.executable, session_victim.__file__, simulator.url, tmp_path, str(KILLS)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert any("thinking" in str(request["messages"]) for request in simulator.requests)

    client, seen = Client(base_url=simulator.url, api_key="any"), Counter()
    for folder in (tmp_path / str(number) for number in range(KILLS)):
        session, plan = session_victim.set_up(client, folder)
        with session:
            agent = session.agent
            problems = session.resume().problems if list_sessions(folder=session.folder) else ()
            seen.update(w for w in ("half", "unknown", "never started") if w in str(problems))
            assert "damaged" not in str(problems) and lint(agent.history) == []
            for job in numbers(folder / "finished"):
                assert f"'did {job}|" in str(agent.history) or f"'did {job}'" in str(agent.history)
                assert f"job {job}" in [item.text for item in plan.items]
            if not agent.history or agent.history[-1]["role"] == "user":
                assert agent.run(None if agent.history else session_victim.PROMPT).stop == "done"
            ran = numbers(folder / "ran")
            assert len(ran) == len(set(ran)), folder
            assert len(JOBS) - len(ran) <= str(agent.history).count("outcome unknown")
    assert simulator.rejected == []
    assert len(seen) == 3, seen  # the kills did land in each kind of awkward place
