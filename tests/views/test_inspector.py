"""Who the views say is answering, and whether their figures are the run's."""

import threading
from contextlib import nullcontext

import pytest

from agentscratch import Agent, Client, Limits, Plugin, Prices, ProviderError, Reply, Usage, events
from agentscratch.course.replay import Replay
from agentscratch.providers import OpenAIClient
from agentscratch.sim import call
from agentscratch.views import ChatBox, Inspector
from agentscratch.views.speaker import SIMULATOR, speaker

DEAR = Prices(1000, 1000)  # so that every token shows in four decimal places


def still(view):
    return view._repr_mimebundle_()["text/html"]


def steps_of(inspector):
    return inspector._recorder.recording.steps


def test_the_simulator_is_never_called_by_a_models_name(simulator, tmp_path):
    simulator.script("Hi", "Hello.")
    for client in [
        Client(base_url=simulator.url, api_key="k"),
        OpenAIClient(
            "gpt-5", base_url=simulator.url.replace("127.0.0.1", "localhost") + "/v1", api_key="k"
        ),
    ]:
        agent = Agent(client)
        inspector, box = Inspector(agent), ChatBox(agent)
        assert f"Answered by <b>{SIMULATOR}" in still(box)
        agent.run("Hi")
        inspector.save(tmp_path / "run.html")
        for html in (still(inspector), (tmp_path / "run.html").read_text(encoding="utf-8")):
            assert SIMULATOR in html and client.model not in html


def test_anything_else_is_called_by_its_own_name(simulator):
    def scripted(*arguments, **options): ...

    local = OpenAIClient("granite-4.0-350m", base_url=simulator.url + "/v1")
    simulator.close()  # its port may now be anyone's
    assert speaker(local) == "granite-4.0-350m, through a server on this computer"
    assert speaker(Replay()) == "granite-4.0-350m (recorded)"
    assert (
        speaker(Client("claude-x", base_url="https://example.invalid", api_key="k")) == "claude-x"
    )
    assert speaker(scripted) == "scripted, Python code that names no model"


def test_each_step_names_whoever_answered_it(simulator):
    class Named:
        model = "<real>"

        def __call__(self, *arguments, **options):
            return Reply([{"type": "text", "text": "Hello."}])

    agent = Agent(Named())
    inspector = Inspector(agent)
    agent.run("Hi")
    agent.reconfigure(client=Client(base_url=simulator.url, api_key="k"))
    agent.run("Hello")
    assert "Answered by <b>&lt;real&gt;" in still(inspector.at(1))
    assert SIMULATOR in still(inspector.at(2))


def test_a_subclass_of_client_is_recorded_with_its_cache_marks(simulator):
    class Mine(Client): ...

    agent = Agent(Mine(base_url=simulator.url, api_key="k"))
    inspector = Inspector(agent)
    agent.run("Hello")
    assert inspector.request(1) | {"stream": True} == simulator.requests[0]
    assert "cache_control" in str(inspector.request(1))


class Summarising(Plugin):
    def before_model(self, run):
        if run.steps == 1:
            run.charge(Usage(input_tokens=500))
            run.agent.rewrite([{"role": "user", "content": "Hello"}])


@pytest.mark.parametrize("extra", ["summary", "retry", "sub-agent", "failure"])
def test_cost_so_far_ends_at_what_the_runs_cost(simulator, tmp_path, extra):
    def ask() -> str:
        return Agent(client).run("Hello").text if extra == "sub-agent" else "ok"

    simulator.script("Go", call("ask"), "Done, at some length, so that half of it can be sent.")
    retries = 0 if extra == "failure" else 1
    client = Client(base_url=simulator.url, api_key="k", prices=DEAR, max_retries=retries)
    agent = Agent(client, tools=[ask], plugins=[Summarising()] * (extra == "summary"))
    inspector, cost = Inspector(agent), agent.run("Hello").cost
    if extra in ("retry", "failure"):
        simulator.fail("stream_error")
    with pytest.raises(ProviderError) if extra == "failure" else nullcontext():
        agent.run("Go")
    cost, steps = cost + agent.last_result.cost, steps_of(inspector)
    side = cost - sum(step.cost for step in steps)
    assert steps[-1].cost_so_far == pytest.approx(cost) and side > 0
    inspector.save(tmp_path / "run.html")
    for html in (still(inspector.at(len(steps))), (tmp_path / "run.html").read_text("utf-8")):
        assert f"<b>${cost:.4f}</b>" in html and f"That includes ${side:.4f} for" in html


@pytest.mark.parametrize("stop", ["cancelled", "deadline"])
def test_a_reply_that_was_stopped_is_a_step(stop):
    release = threading.Event()

    class Hanging:
        cost = DEAR.cost

        def __call__(self, *arguments, **options): ...

        def reply_pieces(self, *arguments, **options):
            yield Usage(input_tokens=40)
            yield events.TextDelta("So far")
            release.wait(60)

    agent = Agent(Hanging(), limits=Limits(max_seconds=60))
    inspector = Inspector(agent)
    for event in agent.stream("Talk"):
        if event.kind == "text_delta":
            agent.active.cancel() if stop == "cancelled" else agent.active.scope.allow(0)
    release.set()
    [step] = steps_of(inspector)
    assert step.cost == step.cost_so_far == agent.last_result.cost == 0.04
    assert inspector.request(1)["messages"] == [{"role": "user", "content": "Talk"}]
    assert "So far" in still(inspector) and f"<b>{stop}</b>" in still(inspector)


def test_a_run_that_sent_nothing_says_why():
    agent = Agent(lambda *a, **k: None, limits=Limits(max_input_tokens=1))
    inspector = Inspector(agent)
    agent.run("More than one token")
    assert "token_budget" in still(inspector) and "Nothing is recorded" not in still(inspector)


def test_a_step_shows_the_cost_that_the_provider_reported():
    agent = Agent(
        lambda messages, system, tools: Reply([{"type": "text", "text": "Hi"}], cost=0.25)
    )
    inspector = Inspector(agent)
    agent.run("Hi")
    assert [(step.cost, step.cost_so_far) for step in steps_of(inspector)] == [(0.25, 0.25)]
