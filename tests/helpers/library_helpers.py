from agentscratch import Plugin
from agentscratch.sim import lint


def add(a: int, b: int) -> int:
    "Add two integers."
    return a + b


def multiply(a: int, b: int) -> int:
    "Multiply two integers."
    return a * b


def user(content):
    return {"role": "user", "content": content}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def text(words):
    return {"type": "text", "text": words}


def use(call_id, name="add"):
    return {"type": "tool_use", "id": call_id, "name": name, "input": {}}


def answer(call_id, content="ok"):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


def blocks(history, kind):
    listed = [m["content"] for m in history if isinstance(m["content"], list)]
    return [block for content in listed for block in content if block["type"] == kind]


def results(agent):
    return blocks(agent.history, "tool_result")


def goes_on(agent, sim):
    """The history is sound, and the simulator accepts a follow-up and has rejected nothing."""
    sim.clear_faults()
    if agent.history:
        assert lint({"messages": agent.history}) == []
    assert agent.run("Hello").stop == "done"
    assert sim.rejected == []


class EventLog(Plugin):
    def __init__(self):
        self.events, self.ended = [], []

    def on_event(self, run, event):
        self.events.append(event)

    def after_run(self, run, result):
        self.ended.append(result)

    @property
    def kinds(self):
        return [event.kind for event in self.events if not event.kind.endswith("_delta")]
