"""An agent that is killed part-way: `session_victim.py URL FOLDER COUNT`.

It imports once, then forks for each kill. A child counts the lines that it runs in the loop, the
session's code and its tools, and sends itself SIGKILL at a seeded one.
"""

import os
import random
import signal
import sys
import threading
from itertools import count
from pathlib import Path

from agentscratch import Agent, Client, Plugin, tool
from agentscratch.coder.planning import Plan
from agentscratch.coder.sessions import Session

PROMPT = "Do all the jobs."
TRACED = (
    "agent.py",
    "session.py",
    "state.py",
    "_writing.py",
    "_journal.py",
    "logfile.py",
    "session_victim.py",
)


def append(path, text):
    with open(path, "a", encoding="utf-8") as file:
        file.write(f"{text}\n")


class Pruner(Plugin):
    def before_model(self, run):
        history = run.agent.history
        if len(history) > 4 and run.steps % 2:
            old = [b | {"content": b["content"].split("|")[0]} for b in history[-3]["content"]]
            run.agent.rewrite([*history[:-3], {"role": "user", "content": old}, *history[-2:]])


def set_up(client, folder):
    def work(job: int):
        append(folder / "ran", job)
        plan.todos("add", items=[f"job {job}"])
        return f"did {job}|{'output ' * 20}"

    plan = Plan()
    tools = [work, tool(work, name="look", read_only=True)]
    agent = Agent(client, tools=tools, plugins=[Pruner()])
    return Session(agent, workspace=folder, folder=folder / "logs", state={"plan": plan}), plan


def live(client, folder, last_line):
    lines, whole_write = count(), os.pwrite

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.endswith(TRACED):
            return None
        if next(lines) == last_line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    folder.mkdir()
    session, _ = set_up(client, folder)
    os.pwrite = lambda fd, data, at: whole_write(fd, data[:60], at)  # so that lines get torn
    threading.settrace(trace)
    sys.settrace(trace)
    for event in session.agent.stream(PROMPT):
        if event.kind == "tool_finished":
            append(folder / "finished", event.call.input["job"])
    sys.settrace(None)
    os.pwrite = whole_write
    return next(lines)


if __name__ == "__main__":
    url, root, kills = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    with Client(base_url=url, api_key="any") as client:
        total = live(client, root / "whole", None)
    unused = Client(base_url=url, api_key="any")  # slow to make, and has no connection to share
    for number, line in enumerate(random.Random(17).sample(range(total * 98 // 100), kills)):
        if not (child := os.fork()):
            live(unused, root / str(number), line)
            os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL, line
