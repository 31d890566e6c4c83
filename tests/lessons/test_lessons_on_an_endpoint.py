"""The lessons, live on an OpenAI-compatible endpoint that has no listed price."""

import pytest
from test_lessons import LIVE_LESSONS, cells_of, run

from agentscratch.sim import Simulator


@pytest.mark.parametrize("lesson", LIVE_LESSONS)
def test_a_lesson_runs_on_a_quirky_local_server(lesson, tmp_path):
    with Simulator(thinking=True) as server:
        server.quirks = {
            "no_key",
            "index_zero",
            "repeated_ids",
            "stop_with_calls",
            "no_null_content",
        }

        @server.policy
        def reword(view):
            if not view.tools or view.step >= 2:
                return "Certainly! Here is an answer in quite other words."

        settings = f"[course]\nlive = true\nendpoint = {server.url}/v1\nmodel = tiny:1b\n"
        (tmp_path / "settings.ini").write_text(settings, encoding="utf-8")
        run([source for kind, source in cells_of(lesson) if kind == "code"], tmp_path)
    assert server.rejected == []
    assert {request["model"] for request in server.requests} == {"tiny:1b"}
