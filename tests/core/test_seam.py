"""Small plugins that show what the seam can carry, with no change to the loop."""

import asyncio
import dataclasses
import json
import threading
import time

import pytest
from library_helpers import EventLog, add, assistant, blocks, goes_on, multiply, results, user

from agentscratch import (
    Agent,
    Client,
    ContextFull,
    Limits,
    Plugin,
    Stop,
    ToolResult,
    current_run,
    tool,
)
from agentscratch._runtime.threads import in_time
from agentscratch.sim import call

SUM = "What is (1 + 2) * 3?"


def test_the_order_of_hooks_and_events(client):
    log = []

    class Logs(Plugin):
        def __init__(self, name):
            self.name = name

        def around_tool(self, run, call, proceed):
            log.append(f"{self.name} in")
            result = proceed(call)
            log.append(f"{self.name} out")
            return result

        def after_run(self, run, result):
            log.append(f"{self.name} after")

    agent = Agent(client, tools=[add], plugins=[Logs("first"), Logs("second"), seen := EventLog()])
    assert list(agent.stream("What is 1 + 2?")) == seen.events
    assert log == [
        "first in",
        "second in",
        "second out",
        "first out",
        "second after",
        "first after",
    ]
    assert " ".join(seen.kinds) == (
        "run_started model_replied tool_started tool_finished model_replied run_finished"
    )


def test_a_plugin_that_forgets_to_return_is_named(client):
    class Forgetful(Plugin):
        def around_tool(self, run, call, proceed):
            proceed(call)

    with pytest.raises(TypeError, match="Forgetful.around_tool"):
        Agent(client, tools=[add], plugins=[Forgetful()]).run("What is 1 + 2?")


class Late(Plugin):
    async def on_event(self, run, event): ...


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"plugins": [EventLog]}, "instance"),
        ({"plugins": [Late()]}, "Late.on_event is async"),
        ({"limits": {"max_steps": 3}}, "Limits"),
        ({"system": ["Be kind."]}, "system"),
        ({"client": "claude-haiku-4-5"}, "Client"),
    ],
)
def test_a_misused_argument_is_named(client, options, cause):
    with pytest.raises(TypeError, match=cause):
        Agent(**{"client": client} | options)


class Compact(Plugin):
    """Replace all but the first and the latest turns with a summary that the model writes."""

    def __init__(self, eager):
        self.eager, self.spent = eager, []

    def before_model(self, run):
        if self.eager and len(run.agent.history) > 6:
            self.compact(run)

    def on_model_error(self, run, error):
        return isinstance(error, ContextFull) and self.compact(run)

    def compact(self, run):
        summary = run.agent.client([user("Summarise.")])
        run.charge(summary.usage)
        self.spent.append(summary.usage)
        run.agent.rewrite([user(summary.text), user("All the reviews."), *run.agent.history[-2:]])
        return True


@pytest.mark.parametrize("eager", [True, False])
def test_compaction(sim, client, eager):
    def list_reviews(page: int):
        return {"text": "fine " * 300, "next_page": page + 1 if page < 15 else None}

    sim.window = 2000
    sim.script("Summarise.", "So far, so fine.")
    plugins = [compact := Compact(eager), seen := EventLog()]
    agent = Agent(client, tools=[list_reviews], plugins=plugins, limits=Limits(max_steps=40))
    result = agent.run("All the reviews.")
    assert result.stop == "done" and blocks(agent.history, "tool_use")[-1]["input"] == {"page": 15}
    assert len(compact.spent) == seen.kinds.count("rewritten") > 1
    assert len(sim.rejected) == (0 if eager else len(compact.spent))
    assert all("too long" in message for message in sim.rejected)
    replies = [event.reply.usage for event in seen.events if event.kind == "model_replied"]
    assert result.usage.output_tokens == sum(u.output_tokens for u in replies + compact.spent)


class Journal(Plugin):
    """Append a line for each thing that happens, from which a crashed run can be rebuilt."""

    def __init__(self):
        self.lines = []

    def on_event(self, run, event):
        if event.kind == "run_started":
            self.lines.append(json.dumps(user(event.prompt)))
        elif event.kind == "model_replied":
            self.lines.append(json.dumps(assistant(*event.reply.content)))
        elif event.kind == "tool_finished":
            self.lines.append(json.dumps(user([event.result.block(event.call.id)])))


def test_a_journal_holds_everything_up_to_the_moment_of_a_crash(sim, client):
    journal, snapshots = Journal(), []

    def work(name: str):
        snapshots.append(list(journal.lines))
        return f"{name} done"

    sim.script("go", [call("work", name="A"), call("work", name="B")], "Finished.")
    agent = Agent(client, tools=[work], plugins=[journal])
    agent.run("go")
    whole = Agent(client, history=map(json.loads, journal.lines))
    assert whole.history == Agent(client, history=agent.history).history
    crashed = Agent(client, tools=[work], history=map(json.loads, snapshots[1]))
    assert [r["content"][:11] for r in results(crashed)] == ["A done", "Interrupted"]
    assert crashed.run().text == "Finished." and len(snapshots) == 2


def test_a_sandbox_retry(sim, client):
    class RetryOutside(Plugin):
        def around_tool(self, run, call, proceed):
            result = proceed(dataclasses.replace(call, input=call.input | {"sandbox": True}))
            if result.is_error:
                result = proceed(dataclasses.replace(call, input=call.input | {"sandbox": False}))
            return result

    tried = []

    def shell(command: str, sandbox: bool = True):
        tried.append(sandbox)
        return ToolResult("No network." if sandbox else "Fetched.", is_error=sandbox)

    sim.script("go", call("shell", command="fetch"), "{result}")
    agent = Agent(client, tools=[shell], plugins=[RetryOutside()])
    assert (agent.run("go").text, tried) == ("Fetched.", [True, False])
    assert blocks(agent.history, "tool_use")[0]["input"] == {"command": "fetch"}
    goes_on(agent, sim)


def test_prompts_from_parallel_calls_come_one_at_a_time(sim, client):
    log, all_waiting = [], threading.Barrier(3, timeout=10)

    class Ask(Plugin):
        def around_tool(self, run, call, proceed):
            all_waiting.wait()
            with run.prompt_lock:
                log.append("ask")
                time.sleep(0.02)
                log.append("answer")
            return proceed(call)

    sim.script("go", [call("add", a=n, b=0) for n in range(3)], "Finished.")
    Agent(client, tools=[tool(add, read_only=True)], plugins=[Ask()]).run("go")
    assert log == ["ask", "answer"] * 3


def delegating(tools, children):
    @tool(read_only=True)
    def delegate(task: str):
        parent = current_run().agent
        children.append(child := Agent(parent.client, tools=tools, plugins=parent.plugins))
        return child.run(task).text

    return delegate


def test_sub_agents_are_charged_to_their_parent_and_pass_its_plugins(sim, client):
    class NoMultiplying(Plugin):
        def around_tool(self, run, call, proceed):
            assert run.context == "ours"
            return ToolResult("Forbidden.", True) if call.name == "multiply" else proceed(call)

    tasks = [call("delegate", task=task) for task in ("What is 1 + 2?", "What is 2 * 3?")]
    sim.script("go", tasks, "{result}")
    tools = [delegating([add, multiply], children := [])]
    agent = Agent(client, tools=tools, plugins=[NoMultiplying(), seen := EventLog()])
    result = agent.run("go", context="ours")
    assert "The answer is 3." in result.text and "Forbidden." in result.text
    usages = [event.reply.usage for event in seen.events if event.kind == "model_replied"]
    assert (len(children), len(usages), result.steps) == (2, 6, 2)
    assert result.cost == pytest.approx(sum(map(client.cost, usages)))


def test_a_sub_agent_cannot_outspend_its_parent(sim, client):
    def list_reviews(page: int):
        return {"text": "fine " * 300, "next_page": page + 1}

    sim.script("go", call("delegate", task="All the reviews"), "{result}")
    tools = [delegating([list_reviews], children := [])]
    result = Agent(client, tools=tools, limits=Limits(max_input_tokens=5000)).run("go")
    assert children[0].last_result.stop == "token_budget"
    assert 2500 < result.usage.total_input_tokens <= 5000


def test_cancelling_the_parent_stops_a_sub_agent(sim, client):
    started, stopped = threading.Event(), threading.Event()

    def hang():
        started.set()
        stopped.wait(60)

    class Notice(Plugin):
        def after_run(self, run, result):
            if run.parent and result.stop == "cancelled":
                stopped.set()

    sim.script("go", call("delegate", task="wait"))
    sim.script("wait", call("hang"), "Too late.")
    agent = Agent(client, tools=[delegating([hang], [])], plugins=[Notice()])

    async def main():
        task = asyncio.create_task(agent.arun("go"))
        assert await asyncio.to_thread(started.wait, 10)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    assert stopped.wait(10) and len(sim.requests) == 2


def test_parallel_sub_agents_cannot_all_spend_the_same_budget(sim, client):
    sim.script("go", [call("delegate", task=f"Read {n}") for n in range(8)], "Finished.")
    sim.script("Read", lambda view: time.sleep(0.2) or "Done.")

    @tool(read_only=True)
    def delegate(task: str):
        return Agent(client, system="word " * 2000).run(task).stop

    agent = Agent(client, tools=[delegate], limits=Limits(max_input_tokens=10_000))
    assert agent.run("go").usage.total_input_tokens <= 10_000
    assert {r["content"] for r in results(agent)} == {"done", "token_budget"}


def test_a_client_subclass_is_not_bypassed(sim):
    class Redacting(Client):
        def __call__(self, messages, **options):
            return super().__call__([user("Hello")], **options)

    assert Agent(Redacting(base_url=sim.url, api_key="k")).run("A secret").stop == "done"
    assert "secret" not in json.dumps(sim.requests)


def test_plugins_that_are_set_later_are_checked_too(client):
    agent = Agent(client)
    agent.plugins = [Late()]
    with pytest.raises(TypeError, match="is async"):
        agent.run("Hello")


def test_a_plugin_ends_a_run_and_the_first_reason_stands(client, sim):
    class Enough(Plugin):
        def on_event(self, run, event):
            if event.kind == "model_replied":
                assert run.stop is None and run.agent.active is run
                run.end(Stop.PAUSED, "First.")
                run.end(Stop.ERROR, "Second.")
                run.carry_on(despite=Stop.CONTEXT_FULL)
                assert run.stop == "paused"

    agent = Agent(client, tools=[add, multiply], plugins=[Enough()])
    result = agent.run(SUM)
    assert (result.stop, result.detail, result.steps) == ("paused", "First.", 1)
    assert [each["content"] for each in results(agent)] == ["3"] and agent.active is None


def test_an_agent_that_a_plugin_runs_inside_the_run_is_its_child(client):
    helper = Agent(client)

    class Consults(Plugin):
        def before_run(self, run):
            assert current_run() is None and run.inside(current_run) is run
            run.inside(lambda: helper.run("Hello"))
            assert run.usage == helper.last_result.usage and run.usage.output_tokens
            run.cancel()
            assert run.inside(lambda: helper.run("Hello")).stop == "cancelled"

    assert Agent(client, plugins=[Consults()]).run("Hello").stop == "cancelled"


def test_a_plugin_can_take_back_an_ending_and_see_the_open_step(client, sim):
    seen = []

    class Stubborn(Plugin):
        def on_event(self, run, event):
            if event.kind == "tool_finished":
                seen.append([result.content for result in run.agent.open_results.values()])
                run.end(Stop.PAUSED, "Not yet.")
                run.carry_on(despite=Stop.PAUSED)

    agent = Agent(client, tools=[add, multiply], plugins=[Stubborn()])
    assert agent.run(SUM).stop == "done"
    assert seen == [["3"], ["9"]] and agent.open_results is None


def test_the_next_requests_size_follows_an_edit_by_hand(client):
    agent = Agent(client)
    agent.run("Hello")
    before = agent.context_tokens()
    agent.history[0]["content"] += " word" * 3000
    assert agent.context_tokens() > before + 3000


def test_a_tools_own_time_limit_is_inside_the_runs(client, sim):
    release = threading.Event()

    def wait(seconds: float) -> str:
        assert in_time(60, lambda: current_run().call_id) == current_run().call_id
        try:
            return in_time(seconds, release.wait)
        except TimeoutError:
            return "Its own limit."

    sim.script("short", call("wait", seconds=0.01), "{result}")
    sim.script("long", call("wait", seconds=600), "{result}")
    agent = Agent(client, tools=[wait])
    try:
        assert agent.run("short").text == "Its own limit."
        agent.limits = Limits(tool_seconds=0.05)
        assert "timed out" in agent.run("long").text
    finally:
        release.set()


def test_a_run_may_adapt_the_model_for_its_own_calls_and_no_others(client, sim):
    class Holds(Plugin):
        def before_run(self, run):
            run.adapt_model = lambda model: model._with_output_format({"type": "string"})
            Agent(run.agent.client).run("Hello")

    agent = Agent(client, plugins=[Holds()])
    agent.run("Hello")
    agent.plugins = []
    agent.run("Hello")
    assert ["output_config" in request for request in sim.requests] == [False, True, False]
