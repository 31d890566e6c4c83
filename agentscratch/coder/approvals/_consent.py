"""Ask a person about a call, one question at a time, and remember each "always"."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

from agentscratch import Run, ToolCall
from agentscratch.coder.approvals._rules import Argv, Rule, SavedRules, rules_for


@dataclass(frozen=True)
class Question:
    "May this call run?"

    call: ToolCall
    reason: str  # why it needs a person
    preview: str  # the diff, the command or the arguments
    always: str | None  # what "always for this conversation" would cover, if it is on offer
    destructive: bool = False  # it may lose work for good, so ask sternly
    can_save: bool = False  # `always` is made of rules, which can be saved for this project
    wider: str | None = None  # a broader "always", if one is on offer


@dataclass(frozen=True)
class Answer:
    "A person's decision. The model is told the `reason` for a no."

    allow: bool
    always: bool = False
    reason: str = ""
    save: bool = False  # always, and in this project's later conversations too
    wider: bool = False  # grant the question's `wider`


@dataclass
class Grants:
    "What has been allowed always in one conversation."

    descriptions: set[str] = field(default_factory=set)
    rules: list[Rule] = field(default_factory=list)


class Consent:
    """Asks a person, unless they have already said 'always', or have a rule that does.

    The `parts` of a shell call are those of its commands that need a rule. It has none if no rule
    may cover it.
    """

    def __init__(
        self,
        ask: Callable[[Question], Answer] | None,
        configured: Iterable[str] = (),
        saved: SavedRules | None = None,
    ) -> None:
        self.ask, self.saved = ask, saved
        self.configured = [Rule.parse(text) for text in configured]
        self._granted: WeakKeyDictionary[object, Grants] = WeakKeyDictionary()
        self._reported = ""

    def grants(self, run: Run) -> Grants:
        "A sub-agent shares the answers given to its parent."
        if run.parent:
            return self.grants(run.parent)
        return self._granted.setdefault(run.agent, Grants())

    def granted(self, run: Run, question: Question) -> bool:
        return bool({question.always, question.wider} & self.grants(run).descriptions)

    def covered(self, run: Run, parts: Sequence[Argv]) -> bool:
        return bool(parts) and not self._without_rule(run, parts)

    def objection(self, run: Run, question: Question, parts: Sequence[Argv] = ()) -> str | None:
        "Why the call may not run, or `None` if it may."
        with run.prompt_lock:
            left = self._without_rule(run, parts) if parts else []
            if self.granted(run, question) or (parts and not left):
                return None
            if self.ask is None:
                return f"{question.reason} That needs approval, and there is no terminal to ask at."
            if run.cancelled:  # while we waited for the lock
                return "The run was stopped."
            offers = [rules_for(argv) for argv in left]
            rules = list(dict.fromkeys(r for each in offers for r in each)) if all(offers) else []
            if rules:
                always = f"{', '.join(f'`{rule.text}`' for rule in rules)}, with no sandbox"
                question = replace(question, always=always, can_save=self.saved is not None)
            if not isinstance(answer := self.ask(question), Answer):
                raise TypeError(f"ask must return an Answer, such as Answer(True), not {answer!r}.")
            if answer.allow is not True:  # not even the string "no", which Python counts as true
                return "The user said no" + (f": {answer.reason!r}." if answer.reason else ".")
            self._remember(run, question, answer, rules)
            return None

    def in_force(self, run: Run) -> list[Rule]:
        "Saved rules that cannot be read are reported once, and grant nothing."
        rules = [*self.configured, *self.grants(run).rules]
        try:
            rules += self.saved.read() if self.saved else []
        except ValueError as error:
            if str(error) != self._reported:
                self._reported = str(error)
                run.agent.notify(self._reported)
        return rules

    def rules(self) -> list[tuple[Rule, str]]:
        sources = {
            "settings": self.configured,
            "saved": self.saved.read() if self.saved else [],
            "this conversation": [rule for each in self._granted.values() for rule in each.rules],
        }
        return [(rule, source) for source, rules in sources.items() for rule in rules]

    def remove(self, rule: Rule) -> None:
        sources = {source for each, source in self.rules() if each == rule}
        if not sources:
            raise ValueError(f"There is no rule {rule.text!r}.")
        if self.saved and "saved" in sources:
            self.saved.change(remove=[rule])
        for grants in self._granted.values():
            grants.rules = [each for each in grants.rules if each != rule]
        if "settings" in sources:
            raise ValueError(f"{rule.text!r} is in allowed_commands. Remove it from the settings.")

    def forget(self) -> None:
        self._granted.clear()

    def _without_rule(self, run: Run, parts: Sequence[Argv]) -> list[Argv]:
        rules = self.in_force(run)
        return [argv for argv in parts if not any(rule.covers(argv) for rule in rules)]

    def _remember(self, run: Run, question: Question, answer: Answer, rules: list[Rule]) -> None:
        grants = self.grants(run)
        if answer.wider and question.wider:
            grants.descriptions.add(question.wider)
        if answer.save and rules and self.saved:
            try:
                return self.saved.change(add=rules)
            except ValueError as error:
                run.agent.notify(f"{error} Your answer holds for this conversation only.")
        if answer.always or answer.save:
            grants.rules += rules
            if question.always and not rules:
                grants.descriptions.add(question.always)
