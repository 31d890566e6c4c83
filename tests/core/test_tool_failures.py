"""What the model reads about a tool's exception, and what the log gets."""

from typing import Annotated

import pytest
from library_helpers import EventLog, results
from pydantic import AfterValidator

from agentscratch import Agent, Limits, Plugin, ToolError, current_run, tool
from agentscratch.sim import call

SECRET = "postgres://shop:hunter2@db"


def leak(value=None):
    raise ConnectionError(SECRET)


def plain(n: int):
    leak()


async def later(n: int):
    leak()


def lazily(n: int):
    return map(leak, [n])


def validating(n: Annotated[int, AfterValidator(leak)]):
    pass


@pytest.mark.parametrize("seconds", [None, 30])
@pytest.mark.parametrize("mask", [True, False])
@pytest.mark.parametrize("function", [plain, later, lazily, validating])
def test_an_exception_is_logged_and_can_be_masked(sim, client, caplog, function, mask, seconds):
    sim.script("go", call("f", n=1), "Finished.")
    limits = Limits(tool_seconds=seconds)
    agent = Agent(client, tools=[tool(function, name="f")], mask_errors=mask, limits=limits)
    agent.run("go")
    assert (SECRET in str(sim.requests)) != mask
    (record,) = [record for record in caplog.records if record.name == "agentscratch"]
    assert "toolu_01" in record.getMessage() and SECRET in caplog.text and "in leak" in caplog.text


def test_a_tool_error_is_passed_on_as_it_is_and_is_not_logged(sim, client, caplog):
    def refuse(words: str):
        raise ToolError(words)

    sim.script("go", [call("refuse", words="No such order."), call("refuse", words="")], "OK.")
    agent = Agent(client, tools=[refuse], mask_errors=True)
    assert agent.run("go").stop == "done"
    first, blank = results(agent)
    assert (first["content"], first["is_error"], blank["is_error"]) == (
        "No such order.",
        True,
        True,
    )
    assert not [record for record in caplog.records if record.name == "agentscratch"]


def test_a_sub_agent_masks_errors_if_its_parent_does(sim, client):
    def delegate():
        return Agent(client, tools=[plain]).run("inner").text

    sim.script("outer", call("delegate"), "{result}")
    sim.script("inner", call("plain", n=1), "{result}")
    result = Agent(client, tools=[delegate], mask_errors=True).run("outer")
    assert "internal error" in result.text and SECRET not in str(sim.requests)


def test_a_notice_reaches_readers_and_plugins_but_not_the_model(sim, client):
    def work():
        current_run().agent.notify("Halfway there.")

    sim.script("go", call("work"), "Finished.")
    agent = Agent(client, tools=[work], plugins=[seen := EventLog()])
    assert [e.text for e in agent.stream("go") if e.kind == "notice"] == ["Halfway there."]
    agent.notify("Between runs.")
    assert seen.events[-1].text == "Between runs." and "Halfway" not in str(sim.requests)


def test_the_result_is_the_last_event_even_after_a_parting_notice(client):
    class Parting(Plugin):
        def after_run(self, run, result):
            run.agent.notify("Goodbye.")

    kinds = [event.kind for event in Agent(client, plugins=[Parting()]).stream("Hello")]
    assert kinds[-2:] == ["notice", "run_finished"]
