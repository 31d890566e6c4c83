"""An agent under approvals, in a workspace of its own, whose model makes the calls it is given."""

import os
import subprocess
from pathlib import Path

import pytest

from agentscratch import Agent, Limits, Reply
from agentscratch.coder.approvals import Answer, Approvals
from agentscratch.coder.files import file_tools
from agentscratch.coder.search import search_tools
from agentscratch.coder.shell import shell_tool, why_no_sandbox
from agentscratch.coder.workspace import Workspace

PROBLEM = why_no_sandbox(Workspace(Path(__file__).parent))
needs_sandbox = pytest.mark.skipif(bool(PROBLEM), reason=str(PROBLEM))
YES, NO, ALWAYS = Answer(True), Answer(False), Answer(True, always=True)


def scripted(calls):
    """A model that makes `calls` in one reply, and then stops."""

    def model(messages, **options):
        if "tool_result" in str(messages[-1]["content"]):
            return Reply([{"type": "text", "text": "Done."}])
        blocks = [
            {"type": "tool_use", "id": f"c{len(messages)}_{n}", "name": name, "input": arguments}
            for n, (name, arguments) in enumerate(calls)
        ]
        return Reply(blocks, "tool_use")

    return model


def sh(command, **more):
    return "shell", {"command": command} | more


def write(path):
    return "write_file", {"path": path, "content": "new\n"}


class Bench:
    """A workspace beside an outside folder, and an agent whose user always gives one answer."""

    def __init__(self, top):
        self.top, self.root, self.questions = top, top / "ws", []
        for name in ("ws/a.txt", "ws/old/b.txt", "ws/.git/config", "outside/c.txt"):
            self.put(f"../{name}", "text\n")
        self.put(".env", "KEY=hunter2\n")
        (self.root / "vendor").symlink_to("../outside")
        self.workspace = Workspace(self.root, confined=False)

    def put(self, name, text):
        path = Path(os.path.normpath(self.root / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def has(self, name):
        return (self.root / name).exists()

    def start(self, mode="on-request", answer=None, tools=(), limits=None, **options):
        def ask(question):
            self.questions.append(question)
            return answer(question) if callable(answer) else answer

        ws, self.calls = self.workspace, []
        self.gate = Approvals(ws, mode=mode, ask=answer and ask, **options)
        ours = [*file_tools(ws), *search_tools(ws), shell_tool(ws)]
        self.agent = Agent(
            scripted(self.calls),
            tools={each.name: each for each in [*ours, *tools]}.values(),
            plugins=[self.gate],
            limits=limits or Limits(max_repeats=None),
        )
        return self

    def do(self, *calls):
        """The text of the results."""
        self.calls[:] = calls
        events = self.agent.stream("Go.")
        return "\n".join(str(e.result.content) for e in events if e.kind == "tool_finished")

    def git(self, *arguments):
        who = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *who, *arguments], cwd=self.root, check=True, capture_output=True)

    def commit(self):
        """Make the workspace a real repository, with everything committed."""
        (self.root / ".git/config").unlink()
        for arguments in (["init"], ["add", "."], ["commit", "-m", "first"]):
            self.git(*arguments)

    def script(self, text):
        """Run `text` from a file, where no parser sees it."""
        self.put("job.sh", text)
        return self.do(sh("bash job.sh"))
