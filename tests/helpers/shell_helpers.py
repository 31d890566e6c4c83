"""An agent with the shell and its jobs, whose model makes one given call at a time."""

import time

from agentscratch import Agent, Limits, Plugin, Reply
from agentscratch.coder.approvals.launch import run_sandboxed
from agentscratch.coder.shell import shell_tool


def eventually(condition):
    for _ in range(1500):
        if condition():
            return True
        time.sleep(0.02)
    return False


class Desk(Plugin):
    """If `sandboxed`, it puts each command in the sandbox, unless that asks to be outside."""

    def __init__(self, workspace, jobs=None, *, sandboxed=False, limits=None):
        self.workspace, self.sandboxed, self.calls, self.events = workspace, sandboxed, [], []
        self.protected, self.writable, self.on_output = [], [], lambda run, text: None
        tools = [shell_tool(workspace, jobs=jobs), *([jobs.tool] if jobs else [])]
        self.agent = Agent(self.model, tools=tools, plugins=[self], limits=limits or Limits())

    def model(self, messages, **options):
        if not self.calls:
            return Reply([{"type": "text", "text": "Done."}])
        name, arguments = self.calls.pop(0)
        call = {"type": "tool_use", "id": f"c{len(messages)}", "name": name, "input": arguments}
        return Reply([call], "tool_use")

    def around_tool(self, run, call, proceed):
        if self.sandboxed and call.name == "shell" and not call.input.get("outside_sandbox"):
            return run_sandboxed(call, proceed, self.workspace, self.protected, self.writable)
        return proceed(call)

    def on_event(self, run, event):
        self.events.append(event)
        if event.kind == "tool_output":
            self.on_output(run, event.text)

    def of(self, kind):
        return [event for event in self.events if event.kind == kind]

    def call(self, name, **arguments):
        self.calls.append((name, arguments))
        self.agent.run("Go.")
        return self.of("tool_finished")[-1].result

    def shell(self, command, **more):
        return self.call("shell", command=command, **more)

    def job(self, id, **more):
        return self.call("job", id=id, **more)

    def last_saved(self):
        """The text of the latest result in the history."""
        blocks = [b for m in self.agent.history if m["role"] == "user" for b in m["content"]]
        return [b for b in blocks if isinstance(b, dict) and "tool_use_id" in b][-1]["content"]
