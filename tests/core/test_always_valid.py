"""However a run ends, the simulator accepts the next prompt. Thinking is on throughout."""

import random
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import pytest
from library_helpers import blocks, goes_on, results

import agentscratch
from agentscratch import Agent, Limits, Plugin, ProviderError, current_run, tool
from agentscratch.sim import call, say

# Python cannot raise from a generator that is being collected, so it reports the error instead.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")

FAULTS = "rate_limit overloaded reset cut_stream stream_error max_tokens refusal empty empty_text"
STOP_REASONS = [None] * 12 + ["max_tokens", "refusal", "schema_enforcement_failed", "brand_new"]


class Boom(Exception):
    pass


class Chaos(Plugin):
    """A model, tools and a plugin that all misbehave at random."""

    def __init__(self, seed):
        self.seed, self.rng, self.on, self.ran = seed, random.Random(seed), True, []

    def reply(self, view):
        if not self.on:
            return None
        rng = random.Random(f"{self.seed} {view.prompt} {view.step}")
        names = rng.choices(["read", "write", "later", "missing"], [4, 4, 1, 1], k=rng.randrange(4))
        calls = [call(name, n=rng.choice([*range(12), "x"])) for name in names]
        return say(rng.choice(["Working.", "", " "]), *calls, stop_reason=rng.choice(STOP_REASONS))

    def work(self, n: int):
        self.ran.append(current_run().call_id)
        if n < 3:
            raise [KeyboardInterrupt(), SystemExit(), ValueError()][n]
        return [None, "\udce9", {"n": n}, "x" * 5000][n % 4]

    async def later(self, n: int):
        return self.work(n)

    def meddle(self, run):
        if not (self.on and run):
            return
        roll, agent = self.rng.random(), run.agent
        if roll < 0.02:
            raise self.rng.choice([Boom, KeyboardInterrupt])
        if roll < 0.03:
            run.cancel()
        elif roll < 0.05:
            agent.reconfigure(system=f"Version {roll}")
        elif roll < 0.07:
            agent.rewrite([{"role": "user", "content": f"Note {roll}"}, *agent.history])

    before_run = before_model = meddle

    def on_event(self, run, event):
        if event.kind not in ("rewritten", "reconfigured"):
            self.meddle(run)


def test_random_faults_and_interrupts(sim, client):
    endings = Counter()
    for seed in range(120):
        sim.reset()
        chaos, rng = Chaos(seed), random.Random(-seed)
        sim.policy(chaos.reply)
        tools = [tool(chaos.work, name="write"), tool(chaos.work, name="read", read_only=True)]
        limits = Limits(
            max_steps=rng.choice([2, 6]),
            max_input_tokens=rng.choice([None, None, 1500]),
            max_seconds=rng.choice([None, 60]),
        )
        agent = Agent(client, tools=[*tools, chaos.later], limits=limits, plugins=[chaos])
        for turn in range(3):
            for _ in range(rng.randrange(3)):
                sim.fail(
                    rng.choice(FAULTS.split()), times=rng.choice([1, 5]), after=rng.randrange(3)
                )
            with suppress(KeyboardInterrupt, Boom, ProviderError):
                stream = agent.stream(f"Turn {turn}")
                for _ in zip(range(rng.choice([rng.randrange(12), 999])), stream, strict=False):
                    pass
            endings[agent.last_result and agent.last_result.stop] += 1
        chaos.on, agent.limits = False, Limits()
        goes_on(agent, sim)
        recorded = [block["id"] for block in blocks(agent.history, "tool_use")]
        assert len(set(chaos.ran)) == len(chaos.ran) and set(chaos.ran) <= set(recorded), seed
    expected = (
        "done max_steps token_budget max_tokens refusal no_answer interrupted cancelled error"
    )
    assert set(expected.split()) <= endings.keys()


PACKAGE = Path(agentscratch.__file__).parent
LIBRARY = {
    str(path)
    for name in ("client.py", "tools.py", "loop.py", "agent.py", "_[rws]*/*.py")
    for path in PACKAGE.glob(name)
}


def traced(function, on_line):
    def trace(frame, event, argument):
        if frame.f_code.co_filename not in LIBRARY:
            return None
        if event == "line":
            on_line((frame.f_code.co_filename, frame.f_lineno))
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(before)


def test_ctrl_c_on_every_line_that_a_run_executes(sim, client):
    def write():
        ran.append(current_run().call_id)

    class Reconfigure(Plugin):
        def on_event(self, run, event):
            if event.kind == "tool_finished" and event.call.name == "write":
                run.agent.reconfigure(system="Changed.")

    tools = [tool(write), tool(lambda: "Seen.", name="read", read_only=True)]
    sim.script("go", [call("read"), call("read"), call("write")], "Finished.")
    ran, visits = [], defaultdict(int)

    def count(place):
        visits[place] += 1

    agent = Agent(client, tools=tools, plugins=[Reconfigure()])
    traced(lambda: agent.run("go"), count)
    assert len(visits) > 300

    rng, landed = random.Random(0), 0
    for place, times in visits.items():
        ran, countdown = [], [rng.randrange(times)]

        def press(here, place=place, countdown=countdown):
            if here == place:
                countdown[0] -= 1
                if countdown[0] < 0:
                    raise KeyboardInterrupt

        agent, kept = Agent(client, tools=tools, plugins=[Reconfigure()]), None
        try:
            traced(lambda agent=agent: agent.run("go"), press)
        except KeyboardInterrupt as interrupt:
            landed, kept = landed + 1, interrupt  # a notebook keeps the traceback alive too
        goes_on(agent, sim)
        answers = {result["tool_use_id"]: result["content"] for result in results(agent)}
        assert len(ran) <= 1 and all("Not run" not in answers[each] for each in ran), place
        del kept
    assert landed > 0.95 * len(visits)
