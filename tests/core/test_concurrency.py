import asyncio
import contextvars
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from library_helpers import add, goes_on, multiply, results

from agentscratch import Agent, Limits, current_run, tool
from agentscratch.sim import call

SUM = "What is (1 + 2) * 3?"


def test_read_only_neighbours_overlap_and_everything_else_keeps_its_order(sim, client):
    together, second_done, log = threading.Barrier(2, timeout=10), threading.Event(), []

    @tool(read_only=True)
    def read(n: int):
        together.wait()
        assert n % 2 == 0 or second_done.wait(10)
        log.append("read")
        second_done.set()
        return n

    def write(n: int):
        log.append(threading.current_thread())
        return n

    names = ["read", "read", "write", "write", "read", "read"]
    sim.script("go", [call(name, n=n) for n, name in enumerate(names, 1)], "Finished.")
    agent = Agent(client, tools=[read, write])
    agent.run("go")
    assert [r["content"] for r in results(agent)] == list("123456")
    assert log == [threading.current_thread() if name == "write" else name for name in names]


def test_a_tool_sees_its_run_call_and_callers_context_on_any_thread(sim, client):
    variable = contextvars.ContextVar("variable")

    def sees():
        return f"{current_run().call_id} {current_run().context} {variable.get()}"

    async def sees_async():
        return sees()

    tools = [tool(sees, read_only=True), tool(sees_async, read_only=True, timeout=30)]
    sim.script("go", [call("sees"), call("sees_async")], "Finished.")
    agent = Agent(client, tools=tools)
    variable.set("set")
    agent.run("go", context="customer-7")
    assert [r["content"] for r in results(agent)] == [
        f"{r['tool_use_id']} customer-7 set" for r in results(agent)
    ]
    assert "customer-7" not in str(sim.requests[0]) and current_run() is None


def test_run_works_inside_a_running_loop_and_async_tools_keep_one_loop(client):
    loops = set()

    @tool(name="add")
    async def add_async(a: int, b: int):
        loops.add(asyncio.get_running_loop())
        return a + b

    async def main():
        return Agent(client, tools=[add_async]).run("What is 1 + 2 + 3?")

    assert asyncio.run(main()).text == "The answer is 6."
    assert len(loops) == 1


def test_an_async_tool_may_run_an_agent_that_has_async_tools(sim, client):
    @tool(name="add")
    async def add_async(a: int, b: int):
        return a + b

    async def delegate():
        return Agent(client, tools=[add_async]).run("What is 1 + 2?").text

    sim.script("go", call("delegate"), "{result}")
    agent = Agent(client, tools=[delegate], limits=Limits(max_seconds=20))
    assert agent.run("go").text == asyncio.run(agent.arun("go")).text == "The answer is 3."


def test_arun_leaves_the_loop_free_and_runs_async_tools_on_it(client):
    async def main():
        loop, loops = asyncio.get_running_loop(), []

        @tool(name="add")
        def needs_the_loop(a: int, b: int):
            return asyncio.run_coroutine_threadsafe(asyncio.sleep(0, a + b), loop).result(10)

        @tool(name="multiply")
        async def on_the_loop(a: int, b: int):
            loops.append(asyncio.get_running_loop())
            return a * b

        result = await Agent(client, tools=[needs_the_loop, on_the_loop]).arun(SUM)
        assert (result.text, loops) == ("The answer is 9.", [loop])

    asyncio.run(main())


def test_many_agents_at_once_do_not_mix(client):
    async def main():
        runs = [Agent(client, tools=[add]).arun(f"What is {n} + 1000?") for n in range(30)]
        return [result.text for result in await asyncio.gather(*runs)]

    assert asyncio.run(main()) == [f"The answer is {1000 + n}." for n in range(30)]


@pytest.mark.parametrize("where", ["async tool", "plain tool", "model"])
def test_cancelling_the_task_cancels_the_run(sim, client, where):
    started, release, unwound = threading.Event(), threading.Event(), asyncio.Event()

    async def async_tool():
        started.set()
        try:
            await asyncio.sleep(600)
        finally:
            unwound.set()

    def plain_tool():
        started.set()
        release.wait()

    def reply(view):
        if where == "model":
            plain_tool()
        return call(where.replace(" ", "_"))

    sim.script("go", reply)
    agent = Agent(client, tools=[async_tool, plain_tool])

    async def main():
        task = asyncio.create_task(agent.arun("go"))
        assert await asyncio.to_thread(started.wait, 10)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert agent.last_result.stop == "cancelled"
        if where == "async tool":
            await asyncio.wait_for(unwound.wait(), 10)

    asyncio.run(main())
    release.set()
    assert len(sim.requests) == 1
    goes_on(agent, sim)


def test_astream_gives_the_same_events_and_stops_when_its_reader_does(sim, client):
    expected = list(Agent(client, tools=[add, multiply]).stream(SUM))
    agent = Agent(client, tools=[add, multiply])

    async def main():
        assert [e async for e in Agent(client, tools=[add, multiply]).astream(SUM)] == expected
        stream = agent.astream(SUM)
        async for event in stream:
            if event.kind == "tool_started":
                break
        assert (await agent.arun("Hello")).stop == "done"

    asyncio.run(main())
    assert [r["content"][:7] for r in results(agent)] == ["Not run"]


def test_a_second_run_raises_and_does_not_harm_the_first(sim, client):
    started, release = threading.Event(), threading.Event()

    def work():
        started.set()
        release.wait(10)

    sim.script("go", call("work"), "Finished.")
    agent = Agent(client, tools=[work])
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(agent.run, "go")
        assert started.wait(10)
        for second in (agent.run, lambda prompt: asyncio.run(agent.arun(prompt))):
            with pytest.raises(RuntimeError, match="already in a run"):
                second("Hello")
        release.set()
        assert first.result().text == "Finished."
    assert len(agent.history) == 4


def test_a_stream_that_someone_else_is_reading_is_not_taken_for_abandoned(client):
    agent = Agent(client, tools=[add, multiply])
    stream = agent.stream(SUM)
    next(stream)
    with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="already in a run"):
        pool.submit(agent.run, "Hello").result()
    assert list(stream)[-1].result.stop == "done"

    async def main():
        stream = agent.astream(SUM)
        await anext(stream)
        with pytest.raises(RuntimeError, match="already in a run"):
            await asyncio.create_task(agent.arun("Hello"))
        assert [event async for event in stream][-1].result.stop == "done"

    asyncio.run(main())


def test_the_history_is_complete_when_an_anyio_scope_has_cancelled_the_run(sim, client):
    sim.script("go", [call("add", a=1, b=2), call("hang")])

    async def main():
        async def hang():
            scope.cancel()
            await asyncio.sleep(600)

        agent = Agent(client, tools=[add, hang])
        with anyio.CancelScope() as scope:
            await agent.arun("go")
        assert (results(agent)[0]["content"], agent.last_result.stop) == ("3", "cancelled")

    asyncio.run(main())


def test_an_exit_in_a_tools_own_task_does_not_kill_the_shared_loop(sim, client):
    async def leave():
        sys.exit(3)

    async def work():
        await asyncio.gather(leave())

    sim.script("go", call("work"), "{result}")
    assert "SystemExit" in Agent(client, tools=[work], limits=Limits(max_seconds=20)).run("go").text


def test_an_async_tool_that_timed_out_before_it_started_never_starts(sim, client):
    release, ran = threading.Event(), []

    async def block():
        release.wait(10)

    async def pay():
        ran.append("paid")

    sim.script("go", [call("block"), call("pay")], "Finished.")
    Agent(client, tools=[block, pay], limits=Limits(tool_seconds=0.1)).run("go")
    release.set()
    sim.script("go", call("block"), "Finished.")
    Agent(client, tools=[block]).run("go")  # the loop has now caught up
    assert ran == []
