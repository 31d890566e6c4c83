"""A script that knows every answer and has four kinds of bad luck.

Each fault strikes a trial with a chance of one half. The dice are seeded with the folder's name,
which holds the task and the trial's number, so every setup meets the same faults.
"""

import os
import random
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from agentscratch import Agent, Client, Limits, Plugin, Prices, Run, ToolCall, ToolResult
from agentscratch._wire.text import as_text
from agentscratch.coder.context import Compaction
from agentscratch.coder.files import Workspace
from agentscratch.coder.search import search_tools
from agentscratch.evals.tasks import EvalError, Task, write_files
from agentscratch.evals.trials import Setup
from agentscratch.sim import Simulator, View, call
from agentscratch.stops import WARNING

PARTS = ("retries", "validation", "repeat-detection", "compaction")
NOTE = "Offline: a script that knows the answers, with injected faults. No measure of a model."
WINDOW = 6_000
FAULTS = ("outage", "bad argument", "rut", "long run")


def faults_in(trial: str) -> list[str]:
    dice = random.Random(trial)
    return [fault for fault in FAULTS if dice.random() < 0.5]


# The script is a list of calls, ending with one that puts the solution in place. It moves on when
# it sees a call's result, except that in a rut it repeats itself until it is warned. It keeps its
# place outside the history, so the summary's wording does not matter to it, as it would to a model.
class Script:
    def __init__(self, faults: Sequence[str]) -> None:
        self.plan: list[tuple[str, dict[str, Any]]] = []
        if "bad argument" in faults:
            self.plan += [("glob", {"wildcard": "*"})]
        if "rut" in faults:
            self.plan += [("list_dir", {})]
        if "long run" in faults:
            self.plan += [("read_manual", {"page": page}) for page in range(3)]
        self.plan += [("solve", {})]

    def __call__(self, view: View) -> Any:
        if not view.tools:
            return "Goal: solve the task. Done: looked around. Next step: carry on."
        for result in view.results:
            in_a_rut = result.name == "list_dir" and WARNING not in result.text
            if self.plan[:1] == [(result.name, result.input)] and not in_a_rut:
                del self.plan[0]
        if not self.plan:
            return "Done."
        name, arguments = self.plan[0]
        return call(name, **arguments)


def read_manual(page: int) -> str:
    "Read a page of the manual."
    return f"Page {page}. " + "Nothing here is of any use. " * 300


# Validation has no switch, so a plugin goes round it. It calls the function with whatever the model
# sent, as the shortest agent loops do, and a `TypeError` ends the run.
class Unvalidated(Plugin):
    def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], ToolResult]
    ) -> ToolResult:
        found = run.agent.tools.get(call.name)
        return ToolResult(as_text(found(**call.input))) if found else proceed(call)


class ScriptedAgent(Agent):
    "The real loop and client, on a simulator of their own."

    def __init__(self, tasks: Sequence[Task], without: str | None, folder: Path) -> None:
        (task,) = [each for each in tasks if each.name == folder.name.rpartition("-")[0]]
        workspace, faults = Workspace(folder), faults_in(folder.name)

        def solve() -> None:
            "Put the task's solution in place."
            for name in task.removes:
                os.remove(folder / name)
            write_files(task.solution, folder)

        self.simulator = Simulator(window=WINDOW, record=False).start()
        self.simulator.policy(Script(faults))
        self.simulator.fail("overloaded", times=int("outage" in faults), seconds=0)
        client = Client(
            base_url=self.simulator.url,
            api_key="simulated",
            prices=Prices(0, 0),
            window=WINDOW,
            max_retries=0 if without == "retries" else 4,
        )
        super().__init__(
            client,
            tools=[*search_tools(workspace), read_manual, solve],
            limits=Limits(max_steps=12, max_repeats=None if without == "repeat-detection" else 2),
            plugins=[
                *[Compaction()] * (without != "compaction"),
                *[Unvalidated()] * (without == "validation"),
            ],
        )

    def close(self) -> None:
        self.client.close()
        self.simulator.close()


def stand_in(tasks: Sequence[Task], *, without: str | None = None) -> Setup:
    "A setup that needs no model, with one of the harness's `PARTS` switched off if you name it."
    if without is not None and without not in PARTS:
        raise EvalError(f"There is no part called {without!r}. Choose from: {', '.join(PARTS)}.")
    name = f"no {without}" if without else "whole harness"
    return Setup(name, partial(ScriptedAgent, tasks, without), settings={"note": NOTE})
