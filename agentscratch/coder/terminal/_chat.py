"""Read a line, take a turn or obey a command, and go round again."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import takewhile

from agentscratch import Agent, Plugin, ProviderError, Result, Run, Stop
from agentscratch._runtime.text import printable
from agentscratch.client import Block
from agentscratch.coder.agent import CodingAgent
from agentscratch.coder.approvals.plugin import ALL_MODES
from agentscratch.coder.mentions import with_mentions
from agentscratch.coder.sessions import SessionError, list_sessions
from agentscratch.coder.terminal._bang import run_own
from agentscratch.coder.terminal._commands import Commands, command_in, obey, offered
from agentscratch.coder.terminal._commands.conversation import prompts_in
from agentscratch.coder.terminal._commands.settings import set_mode
from agentscratch.coder.terminal._keyboard import Keyboard
from agentscratch.coder.terminal._panels import bill, context_used
from agentscratch.coder.terminal._screen import Screen

GO_AHEAD = "I approve the plan. Carry it out."


# Closing the window, or `kill`, would end Python on the spot, and leave a command running. We treat
# both as Ctrl-C, which every part knows how to clean up after, and note that we must then leave.
@contextmanager
def ending_signals() -> Iterator[list[int]]:
    "A list of the signals received so far."
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a closing window may send two
            raise KeyboardInterrupt

    wanted = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    before = {}
    with suppress(ValueError):  # only the main thread gets signals
        before = {number: signal.signal(number, interrupt) for number in wanted}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def take_turn(
    agent: Agent, prompt: str | list[Block], screen: Screen, keyboard: Keyboard | None = None
) -> Result:
    "Run `prompt`, and say how it ended. Neither Ctrl-C nor an outage gets past this."
    earlier = agent.last_result
    try:
        with keyboard.muted() if keyboard else nullcontext(), screen.working():
            agent.run(prompt)
    except (KeyboardInterrupt, ProviderError):
        if agent.last_result is earlier:  # the run never began
            raise
    result = agent.last_result
    assert result is not None
    if result.stop == Stop.ERROR:
        screen.say(f"The model call failed. {result.detail.partition(': ')[2]}", "red")
    elif result.stop != Stop.DONE:
        screen.say(f"Stopped. {result.detail}", "yellow")
    screen.say(f"{bill(result.usage, result.cost)} · {context_used(agent)}", "dim")
    return result


def prompt_from(
    text: str, agent: CodingAgent, screen: Screen, keyboard: Keyboard | None = None
) -> str | list[Block]:
    "`text` and the files that it mentions. With no `keyboard` to ask at, no secret is sent."

    def confirm(name: str) -> bool:
        question = f"{printable(name)} may hold secrets. Send it to the model?"
        return keyboard is not None and keyboard.confirm(question)

    return with_mentions(
        text, agent.workspace, confirm=confirm, tell=lambda words: screen.say(words, "dim")
    )


def files_from(
    text: str, agent: CodingAgent, screen: Screen, keyboard: Keyboard | None
) -> list[Block]:
    "Only the files that `text` mentions, to go ahead of other words."
    prompt = prompt_from(text, agent, screen, keyboard)
    return [] if isinstance(prompt, str) else prompt[:-1]


def is_message(line: str) -> bool:
    return not (command_in(line) or line.startswith("!"))


class Chat(Plugin):
    """Responds to a line, and then to those that were entered meanwhile, which `screen` queues.

    A message goes to the model at its next step. A command waits for the turn to end, and so does
    whatever follows it, since `/clear` and then a question must happen in that order.
    """

    def __init__(self, agent: CodingAgent, screen: Screen, keyboard: Keyboard) -> None:
        self.agent, self.screen, self.keyboard = agent, screen, keyboard
        self.commands = Commands(agent, screen, keyboard.confirm)
        self._steered = 0  # how many lines, from the front of the queue, the agent has too
        self._ran: list[Block] = []  # the user's own commands, for the next prompt
        agent.plugins = (*agent.plugins, self)

    def attend(self, line: str, ahead: str = "") -> None:
        with self._listening(ahead):
            try:
                while self._respond(line) and (line := self._next()):
                    pass
            except (SessionError, ValueError, OSError) as error:  # a full disk, say
                self.screen.say(error, "red")

    def attend_once(self, prompt: str | list[Block]) -> None:
        "Take one turn, and go on only for an approved plan or a message that came too late."
        with self._listening():
            while prompt and take_turn(self.agent, prompt, self.screen).stop == Stop.DONE:
                if self._approved():
                    prompt = GO_AHEAD
                else:
                    prompt = prompt_from(self._next(is_message), self.agent, self.screen)

    @contextmanager
    def _listening(self, ahead: str = "") -> Iterator[None]:
        try:
            with self.keyboard.listening(self._hear, ahead):
                yield
        finally:
            self._hand_back()

    def before_run(self, run: Run) -> None:
        self._pass_on()

    def before_model(self, run: Run) -> None:
        with self.screen.lock:
            while self._steered > len(self.agent.steering.waiting):
                self._steered -= 1
                self.screen.say(f"> {self.screen.queued.pop(0)}\n", "bold")

    def _hear(self, line: str) -> None:
        "This is called on the keyboard's thread, with the screen's lock."
        self.keyboard.remember(line)
        self.screen.queued.append(line)
        if self.agent.active:
            self._pass_on()

    def _pass_on(self) -> None:
        "Give the agent each message that no command is ahead of."
        with self.screen.lock:
            for line in takewhile(is_message, self.screen.queued[self._steered :]):
                self.agent.steer(prompt_from(line.strip(), self.agent, self.screen))
                self._steered += 1

    def _take_back(self) -> None:
        "The turn ended before the model got these. They are one message now."
        left, queued = len(self.agent.steering.take()), self.screen.queued
        messages = queued[self._steered - left : self._steered]
        queued[: self._steered], self._steered = ["\n".join(messages)] if left else [], 0

    def _next(self, wanted: Callable[[str], bool] = bool) -> str:
        with self.screen.lock:
            self._take_back()
            queued = self.screen.queued
            if line := queued.pop(0) if queued and wanted(queued[0]) else "":
                self.screen.say(f"\n> {line}", "bold")
        return line

    def _hand_back(self) -> None:
        "After a stop, nothing more is done unasked. Messages go back to where they were typed."
        with self.screen.lock:
            self._take_back()
            lines, self.screen.queued = self.screen.queued, []
            for line in lines:
                if not is_message(line):
                    self.screen.say(f"Not run: {line}", "yellow")
            self.screen.typed = "\n".join([*filter(is_message, lines), self.screen.typed])

    def _respond(self, line: str) -> bool:
        "False if what is queued should not follow."
        if line.startswith("!"):
            return self._run_own(line)
        text = line.strip()
        if command := command_in(line):
            session = self.agent.session.id
            text = obey(self.commands, *command) or ""
            if session != self.agent.session.id:
                self._ran = []
            if not text:
                return True
        typed = command[1] if command else line  # a skill's own text attaches nothing
        blocks = [*self._ran, *files_from(typed, self.agent, self.screen, self.keyboard)]
        self.screen.say("")
        return self._turn([*blocks, {"type": "text", "text": text}] if blocks else text, line)

    def _run_own(self, line: str) -> bool:
        shared = not line.startswith("!!")
        command = line[1 if shared else 2 :].strip()
        record, finished = run_own(command, self.agent.workspace.root, self.screen)
        self._ran += [record] if shared else []
        return finished

    # If the model never got a prompt, the agent takes it out of the history again, so we say how to
    # resend it. That would not help with a full context, which needs room first. We count
    # prompts, since a compaction or a note of the mode may have changed the rest of the history.
    def _turn(self, prompt: str | list[Block], line: str) -> bool:
        agent, screen, before = self.agent, self.screen, len(prompts_in(self.agent.history))
        stop = take_turn(agent, prompt, screen).stop
        kept = stop == Stop.DONE or len(prompts_in(agent.history)) != before
        if kept or stop == Stop.CONTEXT_FULL:
            self._ran = []
        if stop == Stop.CONTEXT_FULL:
            screen.say("To make room: /compact, /restore an earlier point, or /clear.", "dim")
        elif not kept:
            self.keyboard.remember(line)
            screen.say("The conversation is as it was. To resend, press Up and Enter.", "dim")
        elif stop not in (Stop.DONE, Stop.REFUSAL):
            screen.say("The conversation is kept. Say what to do next, or just: go on", "dim")
        elif stop == Stop.DONE and self._approved():
            return self._turn(GO_AHEAD, GO_AHEAD)
        return stop == Stop.DONE

    def _approved(self) -> bool:
        "In plan mode the answer is a proposal. Any reply but a yes or a no is the next prompt."
        mode = self.commands.after_plan
        if self.agent.approvals.mode != "plan" or self.screen.queued:
            return False
        self.screen.say(f"\ny starts work, in {mode} mode. Or say what to change.", "dim")
        reply = self.keyboard.answer("Start on this plan? [y/N]") or "n"
        if approved := reply.lower() in ("y", "yes"):
            set_mode(self.commands, mode)
            self.screen.say("")
        elif reply.lower() not in ("n", "no"):
            self._hear(reply)
        return approved


def choices(agent: CodingAgent, command: str) -> Sequence[str]:
    if command == "resume":
        found = list_sessions(workspace=agent.workspace.root, folder=agent.session.folder)
        return [info.name or info.id for info in found if not info.problem]
    with suppress(ValueError):  # the command itself will say what is wrong with a file
        if command == "memory":
            return [f"delete {printable(key)}" for key in agent.memory.notes()]
        if command == "rules":
            return [f"remove {printable(rule)}" for rule, _ in agent.approvals.rules()]
    return ALL_MODES if command == "approval" else ()


# On an empty line, one Ctrl-C may be a late attempt to stop a turn, so it takes two to leave.
def chat(agent: CodingAgent, screen: Screen, keyboard: Keyboard, signals: list[int]) -> None:
    from agentscratch.coder.terminal._input import prompt_for, remember, typed_ahead

    talk, warned = Chat(agent, screen, keyboard), False
    root, names = agent.workspace.root, lambda: offered(agent.skills)
    reader = prompt_for(root, partial(choices, agent), names, screen.expand)
    keyboard.remember = partial(remember, reader.history)
    while not (signals or screen.console.quiet):
        line, mark = "", "plan> " if agent.approvals.mode == "plan" else "> "
        try:
            screen.say("")
            line, warned = reader.prompt([("bold", mark)], default=keyboard.typed_early()), False
            if line.strip():
                talk.attend(line, typed_ahead(reader))
        except EOFError:
            return
        except KeyboardInterrupt:
            if warned or signals:
                return
            warned = not line
            screen.say("To leave, press Ctrl-C again, or Ctrl-D." if warned else "Stopped.", "dim")
