"""The worker's side of the two measures of scale, which only agentscratch takes."""

import asyncio
import json
import re
import time
from pathlib import Path

import toolset
from loops import KEY, Json, Loop, Setup

from agentscratch import Agent, Client, Limits, current_run
from agentscratch.sim import lint


def memory(field: str) -> int:
    "Bytes in use now (VmRSS) or at most (VmHWM). `getrusage` would count the parent's peak too."
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return 1024 * int(status.split(f"{field}:")[1].split()[0])


def long_run(kind: type[Loop], url: str, marks: list[int]) -> Json:
    "One run, with the size of the history and the growth of peak memory at each of `marks`."
    peaks: list[int] = []

    def read(page: int) -> str:
        "Read a page."
        if page in marks:
            peaks.append(memory("VmHWM") - before)
        return toolset.read(page)

    agent = Agent(Client(base_url=url, api_key=KEY), tools=[read], limits=Limits(max_steps=None))
    before, cpu = memory("VmRSS"), time.process_time()
    result = agent.run("Go.")
    return {
        "cpu": time.process_time() - cpu,
        "sound": result.stop == "done" and not lint(agent.history),
        "peaks": peaks,
        "sizes": [len(json.dumps(agent.history[: 2 * mark + 1])) for mark in marks],
    }


def crowd(kind: type[Loop], url: str, agents: int) -> Json:
    "Run many agents at once on one client, each with a ticket that no other should see."
    client = Client(Setup.model, base_url=url, api_key=KEY)
    everyone = asyncio.Barrier(agents)

    async def ticket(turn: int) -> str:
        "Look up this customer's ticket."
        await everyone.wait()  # so that all the runs are under way together
        run = current_run()
        return f"{run and run.context} on turn {turn}"

    async def serve(own: str) -> str:
        agent = Agent(client, tools=[ticket], limits=Limits(max_seconds=120))
        result = await agent.arun(f"I hold {own}.", context=own)
        seen = set(re.findall(r"ticket-\d+", json.dumps(agent.history) + result.text))
        if seen - {own}:
            return "mixed up"
        return "right" if result.stop == "done" and own in result.text else "lost"

    async def serve_all() -> list[str | BaseException]:
        runs = [serve(f"ticket-{number}") for number in range(agents)]
        return await asyncio.gather(*runs, return_exceptions=True)

    start = time.perf_counter()
    outcomes = asyncio.run(serve_all())
    right, mixed = outcomes.count("right"), outcomes.count("mixed up")
    return {"mixed": mixed, "lost": agents - right - mixed, "seconds": time.perf_counter() - start}
