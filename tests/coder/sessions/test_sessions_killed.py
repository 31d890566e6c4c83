"""SIGKILL at 50 seeded points, and a resume after each."""

import subprocess
import sys
from collections import Counter

import session_victim

from agentscratch import Client
from agentscratch.coder.sessions import list_sessions
from agentscratch.sim import call, lint

JOBS, KILLS = range(12), 50


def numbers(path):
    return [int(word) for word in path.read_text().split()] if path.exists() else []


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
