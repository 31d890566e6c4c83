"""Put an approval's question to the user, and read the answer.

Only an exact word counts, so the tail of a sentence means nothing. There is no default, so neither
does a stray Enter.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial

from agentscratch import Plugin, Run, ToolCall, ToolResult
from agentscratch.coder.approvals import Answer, Question
from agentscratch.coder.approvals.risks import visible
from agentscratch.coder.terminal._display import Display
from agentscratch.coder.terminal._keyboard import Keyboard
from agentscratch.coder.terminal._panels import columns, question_panel
from agentscratch.coder.terminal._screen import Screen


def answer_in(line: str | None, question: Question) -> Answer | None:
    "What a typed line means, or `None` if it is not an answer. No line at all means no."
    word, _, reason = ("n" if line is None else line).strip().partition(" ")
    if word.lower() == "no" and reason:  # "no tests, just lint" would be reversed by losing a word
        return Answer(False, reason=f"{word} {reason}")
    word = word.lower().rstrip(",.:")
    if word in ("n", "no"):
        return Answer(False, reason=reason.strip())
    if reason:
        return None
    if word == "yes" or (word == "y" and not question.destructive):
        return Answer(True)
    if word in ("a", "always") and question.always:
        return Answer(True, always=True)
    if word in ("s", "save") and question.can_save:
        return Answer(True, always=True, save=True)
    if word in ("e", "every") and question.wider:
        return Answer(True, wider=True)
    return None


def options_for(question: Question) -> dict[str, str]:
    "What may be typed, and what each answer means."
    options = {"yes": "run it, this once"} if question.destructive else {"y": "yes"}
    options["n [reason]"] = "no, and tell the model why"
    if always := question.always:
        is_long = len(always) >= 200 and not always.startswith("`")  # rules are shown in full
        if always.startswith("exactly "):  # the panel has just shown it, and more legibly
            always = "exactly this command in this folder, with no sandbox"
        elif is_long:
            always = "exactly this"
        options["a"] = f"always in this conversation: {always}"
    if question.can_save:
        options["s"] = "the same, and save it for this project (/rules lists and removes)"
    if question.wider:
        options["e"] = f"always in this conversation: {question.wider}"
    return options


def show_question(question: Question, screen: Screen, by: str) -> None:
    "Show all of it, and say if it is too tall: a first line could hide above many blank ones."
    panel = question_panel(question, by)
    screen.show(panel)
    height = len(screen.console.render_lines(panel))
    screen.show(columns((f"  {key}", visible(text)) for key, text in options_for(question).items()))
    if height + 8 > screen.console.height:
        screen.say(f"This takes {height} lines. Scroll up to read all of it.", "bold yellow")


class Asker(Plugin):
    """Give `ask` to the approvals, and put this plugin before them.

    Ctrl-C reaches only the main thread, so a question on another must give up when its run is
    cancelled. A question does not name its run, so we note that as each call passes.
    """

    def __init__(self, display: Display, keyboard: Keyboard) -> None:
        self.display, self.keyboard = display, keyboard
        self._run: ContextVar[Run] = ContextVar("asking_run")

    def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], ToolResult]
    ) -> ToolResult:
        token = self._run.set(run)
        try:
            return proceed(call)
        finally:
            self._run.reset(token)

    def ask(self, question: Question) -> Answer:
        run, screen, answer = self._run.get(), self.display.screen, None
        show = partial(show_question, question, screen, self.display.name_of(run))
        with screen.paused():  # no spinner, and no other thread's output
            show()
            prompt = f"Allow? [{'/'.join(key.split()[0] for key in options_for(question))}]"
            hint = "To give an instruction, put n before it."
            hint = "To run it, type the whole word yes." if question.destructive else hint
            while answer is None:
                line = self.keyboard.answer(prompt, lambda: run.cancelled, show)
                if (answer := answer_in(line, question)) is None:
                    self.keyboard.remember(line or "")
                    screen.say(f"That is not an answer. {hint}", "dim")
            self.display.approved.add((run, question.call.id))
        return answer
