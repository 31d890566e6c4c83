"""Ask a lesson's simulator what a learner might after Run All. This runs in the lesson's shell."""

from sim_helpers import post, request, schema, user

from agentscratch.sim import lint
from agentscratch.sim.replies.built_in import DECLINE
from agentscratch.sim.turns import blocks_of, text_of

WEATHER = schema("weather_in", city="string")
NEW = "What is the weather in Oslo?"


def asked_so_far(sim):
    """The latest request with each prompt and set of tools."""
    found = {}
    for body in sim.requests:
        names = tuple(tool.get("function", tool)["name"] for tool in body.get("tools") or [])
        texts = [
            text_of(each.get("content")) for each in body["messages"] if each["role"] == "user"
        ]
        for prompt in [text for text in texts if text.strip()][-1:]:
            found[prompt, names] = body
    return found


def without_thinking(message):
    """Thinking is signed for the tools that it was written with, and we add one."""
    blocks = [block for block in blocks_of(message["content"]) if block["type"] != "thinking"]
    return message | {"content": blocks}


def check(namespace):
    sim = namespace["course"].sim
    sim.window, sim.quirks = None, ()
    sim.clear_faults()

    def ask(*messages, tools):
        answer = post(sim, request(*messages, tools=tools))
        assert answer.status == 200, (messages[-1], answer.error)
        return answer

    for (prompt, names), body in asked_so_far(sim).items():
        tools = [schema(name) for name in names] + [WEATHER]
        if any("." in name for name in names):  # a lesson shows that the API refuses this
            continue
        changed = prompt.replace(" ", " perhaps not ", 1) if " " in prompt else f"{prompt} or not"
        for other in (NEW, f"Do not answer this:\n{prompt}", f"{prompt}\n{NEW}", changed):
            said = ask(user(other), tools=tools).text
            assert said == DECLINE, (other, said)
        assert ask(user("Hello"), tools=tools).text.startswith("Hello!"), prompt
        if names:  # the lesson's own prompt, put to an agent with other tools
            blocks = ask(user(prompt), tools=[WEATHER]).body["content"]
            assert not any(block["type"] == "tool_use" for block in blocks), (prompt, blocks)
        if not lint([*body["messages"], user(NEW)]):  # some lessons send a faulty history
            said = ask(*map(without_thinking, body["messages"]), user(NEW), tools=tools).text
            assert said == DECLINE, (prompt, said)

    exec(DECLINE.splitlines()[-1], namespace)
    block = ask(user("Is it wet?"), tools=[schema("forecast")]).body["content"][-1]
    assert (block["name"], block["input"]) == ("forecast", {"city": "Oslo"})
