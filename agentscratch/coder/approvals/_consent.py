"""Ask a person about a call, one question at a time, and remember each "always"."""

from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from agentscratch import Run, ToolCall


@dataclass(frozen=True)
class Question:
    "May this call run?"

    call: ToolCall
    reason: str  # why it needs a person
    preview: str  # the diff, the command or the arguments
    always: str | None  # what "always for this conversation" would cover, if it is on offer


@dataclass(frozen=True)
class Answer:
    "A person's decision. The model is told the `reason` for a no."

    allow: bool
    always: bool = False
    reason: str = ""


class Consent:
    "Asks a person, unless they have already said 'always'."

    def __init__(self, ask: Callable[[Question], Answer] | None) -> None:
        self.ask = ask
        self._granted: WeakKeyDictionary[object, set[str]] = WeakKeyDictionary()

    def grants(self, run: Run) -> set[str]:
        "What has been allowed always. A sub-agent shares the answers given to its parent."
        return self.grants(run.parent) if run.parent else self._granted.setdefault(run.agent, set())

    def objection(self, run: Run, question: Question) -> str | None:
        "Why the call may not run, or `None` if it may."
        with run.prompt_lock:
            if question.always in self.grants(run):
                return None
            if self.ask is None:
                return f"{question.reason} That needs approval, and there is no terminal to ask at."
            if run.cancelled:  # while we waited for the lock
                return "The run was stopped."
            if not isinstance(answer := self.ask(question), Answer):
                raise TypeError(f"ask must return an Answer, such as Answer(True), not {answer!r}.")
            if answer.allow is not True:  # not even the string "no", which Python counts as true
                return "The user said no" + (f": {answer.reason!r}." if answer.reason else ".")
            if answer.always and question.always:
                self.grants(run).add(question.always)
            return None

    def forget(self) -> None:
        self._granted.clear()
