"""Let the user speak while a run is in progress.

What they say becomes a message of its own, between one step's results and the next model call. It
is then a prompt like any other: the session saves it, and compaction keeps it word for word.
"""

import threading

from agentscratch._wire.blocks import prompt_message
from agentscratch.agent import Plugin, Run
from agentscratch.client import Block, Message


class Steering(Plugin):
    """Holds messages for the agent's next model call. Any thread may `add` one.

    Those that a run ends too soon for go with the next run, unless you `take` them back.
    """

    def __init__(self) -> None:
        self._waiting: list[Message] = []
        self._lock = threading.RLock()

    def add(self, prompt: str | list[Block]) -> None:
        "A prompt that the API would reject raises here, and not in the run."
        message = prompt_message(prompt)
        with self._lock:
            self._waiting.append(message)

    @property
    def waiting(self) -> list[str | list[Block]]:
        "What has not reached the history yet, oldest first."
        return [message["content"] for message in list(self._waiting)]

    def take(self) -> list[str | list[Block]]:
        "Return what is waiting, which is then not sent."
        with self._lock:
            taken, self._waiting = self.waiting, []
        return taken

    def before_model(self, run: Run) -> None:
        agent = run.agent
        borrowed = any(self in above.agent.plugins for above in run.family[1:])  # by a sub-agent
        paused = agent.history[-1]["role"] != "user"  # a prompt would cut a server's tool short
        if borrowed or paused or run.stop:
            return
        if new := list(self._waiting):
            # The lock is not held meanwhile, since the plugins that hear of a rewrite take theirs.
            try:
                agent.rewrite([*agent.history, *new])
            finally:
                if agent.history[-len(new) :] == new:  # Ctrl-C may have come before that, or after
                    with self._lock:
                        sent = set(map(id, new))
                        self._waiting = [each for each in self._waiting if id(each) not in sent]
