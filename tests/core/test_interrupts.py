import _thread
import subprocess
import sys
import threading

import pytest
from library_helpers import EventLog, add, goes_on, multiply, results, user

from agentscratch import Agent, Limits, Plugin, current_run, tool
from agentscratch.sim import call

SUM = "What is (1 + 2) * 3?"
ABC = [call("work", name=name) for name in "ABC"]


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


@pytest.mark.parametrize("limits", [Limits(), Limits(tool_seconds=30)])
def test_ctrl_c_in_the_second_of_three_calls(sim, client, limits):
    ran = []

    def work(name: str):
        ran.append(name)
        if name == "B":
            raise KeyboardInterrupt
        return f"{name} done"

    sim.script("go", ABC)
    agent = Agent(client, tools=[work], limits=limits, plugins=[seen := EventLog()])
    with pytest.raises(KeyboardInterrupt):
        agent.run("go")
    a, b, c = (result["content"] for result in results(agent))
    assert a == "A done" and "Interrupted: outcome unknown" in b and "Not run" in c
    assert seen.ended == [agent.last_result] and agent.last_result.stop == "interrupted"
    goes_on(agent, sim)
    assert ran == ["A", "B"]


def test_ctrl_c_while_parallel_calls_hang(sim, client, release):
    class Press(Plugin):
        def on_event(self, run, event):
            if event.kind == "tool_finished":
                threading.Timer(0.05, _thread.interrupt_main).start()

    @tool(read_only=True)
    def work(name: str):
        return "quick" if name == "A" else release.wait()

    sim.script("go", ABC)
    agent = Agent(client, tools=[work], plugins=[Press()])
    with pytest.raises(KeyboardInterrupt):
        agent.run("go")
    assert [r.get("is_error", False) for r in results(agent)] == [False, True, True]
    goes_on(agent, sim)


@pytest.mark.parametrize("leave", ["close", "drop", "keep"])
@pytest.mark.parametrize("kind", ["run_started", "text_delta", "tool_started", "tool_finished"])
def test_a_reader_that_stops_halfway(sim, client, kind, leave):
    agent = Agent(client, tools=[add, multiply], plugins=[seen := EventLog()])
    stream = agent.stream(SUM)
    next(event for event in stream if event.kind == kind)
    if leave == "close":
        stream.close()
    elif leave == "drop":
        del stream
    assert len(seen.ended) == (leave != "keep")
    goes_on(agent, sim)
    assert [result.stop for result in seen.ended] == ["interrupted", "done"]
    expected = {"tool_started": ["Not"], "tool_finished": ["3"]}.get(kind, [])
    assert [r["content"][:3] for r in results(agent)] == expected


def test_an_interrupted_prompt_stays_and_its_tokens_are_counted(client):
    agent = Agent(client)
    next(event for event in agent.stream("Count to 50") if event.kind == "text_delta")
    assert agent.history == [user("Count to 50")]
    assert agent.last_result.usage.input_tokens > 0


HOOKS = ["before_run", "before_model", "around_tool", "on_event", "after_run"]


@pytest.mark.parametrize("hook", HOOKS)
def test_a_plugin_that_raises_fails_closed(sim, client, hook):
    def broken(self, *arguments):
        raise LookupError(hook)

    ran = []
    sim.script("go", call("work"), "Finished.")
    plugins = [
        before := EventLog(),
        type("Broken", (Plugin,), {hook: broken})(),
        after := EventLog(),
    ]
    agent = Agent(client, tools=[tool(lambda: ran.append(1), name="work")], plugins=plugins)
    with pytest.raises(LookupError, match=hook):
        agent.run("go")
    assert len(ran) == (hook == "after_run")
    assert len(before.ended) == len(after.ended) == 1
    agent.plugins = ()
    goes_on(agent, sim)


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize(
    ("options", "limits", "stop"),
    [
        ({"timeout": 0.05}, Limits(), "done"),
        ({"timeout": 600}, Limits(tool_seconds=0.05), "done"),
        ({}, Limits(max_seconds=1), "deadline"),
    ],
)
def test_a_tool_that_hangs(sim, client, release, options, limits, stop, read_only):
    def work(name: str):
        release.wait()

    sim.script("go", ABC[:2], "Finished.")
    agent = Agent(client, tools=[tool(work, read_only=read_only, **options)], limits=limits)
    assert agent.run("go").stop == stop
    assert "timed out, and may still be running" in results(agent)[0]["content"]
    release.set()
    agent.limits = Limits()
    goes_on(agent, sim)


def test_a_tool_that_timed_out_can_tell(sim, client):
    noticed = threading.Event()

    @tool(timeout=0.05)
    def work():
        while not current_run().cancelled:
            noticed.wait(0.01)
        noticed.set()

    sim.script("go", call("work"), "Finished.")
    agent = Agent(client, tools=[work])
    assert agent.run("go").stop == "done"
    assert noticed.wait(10)
    assert results(agent)[0]["is_error"] and "timed out" in results(agent)[0]["content"]


@pytest.mark.parametrize("fault", ["delay", "stall"])
def test_a_model_that_hangs_meets_the_deadline(sim, client, fault):
    sim.fail(fault, seconds=600)
    agent = Agent(client, limits=Limits(max_seconds=0.3))
    assert agent.run("Hello").stop == "deadline"
    agent.limits = Limits()
    goes_on(agent, sim)


def test_no_retry_is_sent_once_the_run_is_over(sim, client):
    class Cancel(Plugin):
        def on_event(self, run, event):
            if event.kind == "retry":
                run.cancel("Enough.")

    sim.fail("overloaded")
    result = Agent(client, plugins=[Cancel()]).run("Hello")
    assert (result.stop, result.detail, len(sim.requests)) == ("cancelled", "Enough.", 1)


HANGS = """
import asyncio, time
from agentscratch import Agent, Limits, Reply, tool

@tool(read_only=True)
def hang():
    time.sleep(600)

@tool(read_only=True)
async def hang_async():
    time.sleep(600)

def model(messages, system, tools):
    return Reply([{"type": "tool_use", "id": "a", "name": t["name"], "input": {}} for t in tools])

print(Agent(model, tools=[hang, hang_async], limits=Limits(max_seconds=0.2)).run("Go").stop)
"""


def test_the_process_exits_although_tools_still_hang():
    done = subprocess.run([sys.executable, "-c", HANGS], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "deadline\n", "")


def test_a_second_ctrl_c_during_the_clean_up_loses_no_result(sim, client, monkeypatch):
    def press(*arguments):
        raise KeyboardInterrupt

    def work(name: str):
        if name == "B":
            patch.setattr(agent, "close_step", press)
            press()
        return f"{name} done"

    sim.script("go", ABC)
    agent = Agent(client, tools=[work])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        agent.run("go")
    assert results(agent) == []
    goes_on(agent, sim)
    assert [r["content"][:6] for r in results(agent)] == ["A done", "Interr", "Not ru"]
