"""Show the agent's work as it happens, ask before it acts, and survive Ctrl-C."""

from collections.abc import Callable
from contextlib import nullcontext
from contextvars import ContextVar

from agentscratch import Agent, Plugin, ProviderError, Result, Run, Stop, ToolCall, ToolResult
from agentscratch.coder.approvals import Answer, Question
from agentscratch.coder.approvals.risks import visible
from agentscratch.coder.terminal._keyboard import Keyboard
from agentscratch.coder.terminal._panels import (
    bill,
    call_panel,
    columns,
    context_used,
    question_panel,
    subject_of,
)
from agentscratch.coder.terminal._screen import Screen
from agentscratch.events import Event


class Narrator(Plugin):
    "Shows notices and the model's words, and marks the words that turn out not to count."

    def __init__(self, screen: Screen, *, prose: bool = True) -> None:
        self.screen, self.prose, self.mid_reply = screen, prose, False

    def on_event(self, run: Run | None, event: Event) -> None:
        on_top = run is not None and run.parent is None
        if on_top and event.kind == "text_delta" and self.prose:
            self.mid_reply = True
            self.screen.write(event.text)
        elif on_top and event.kind in ("model_replied", "retry", "run_finished"):
            self.screen.flush()
            if self.mid_reply and event.kind != "model_replied":
                self.screen.say("[The reply above was cut short, and is discarded.]", "yellow")
            self.mid_reply = False
        if event.kind == "retry":
            when = f" in {event.wait:.0f} s" if event.wait > 2 else ""
            self.screen.say(f"! Trying again{when}. {event.error}", "yellow")
        elif event.kind == "notice":
            self.screen.say(f"! {event.text}", "yellow")


class Calls(Narrator):
    "Also knows which calls are under way."

    def __init__(self, screen: Screen, *, prose: bool = True) -> None:
        super().__init__(screen, prose=prose)
        self.running: dict[tuple[Run, str], ToolCall] = {}
        self.approved: set[tuple[Run, str]] = set()  # the user has seen their diffs already

    def name_of(self, run: Run) -> str:
        "A sub-agent's name. The top agent has none."
        if not run.parent:
            return ""
        call = self.running.get((run.parent, run.parent_call_id or ""))
        return call.name if call else "sub-agent"

    def finished(self, run: Run, call: ToolCall, result: ToolResult) -> None:
        self.running.pop((run, call.id), None)
        by, seen = self.name_of(run), (run, call.id) in self.approved
        self.approved.discard((run, call.id))
        if by and getattr(run.agent.tools.get(call.name), "read_only", False):
            mark = "✗" if result.is_error else "✓"
            self.screen.say(f"  {mark} {by}: {subject_of(call)}", "dim")
        else:
            self.screen.show(call_panel(call, result, by=by, diff_seen=seen))


class Display(Calls):
    "Shows everything that an agent does."

    def on_event(self, run: Run | None, event: Event) -> None:
        with self.screen.lock:
            super().on_event(run, event)
            if run and event.kind == "tool_started" and not run.cancelled:
                self.running[run, event.call.id] = event.call
            elif run and event.kind == "tool_finished" and (run, event.call.id) in self.running:
                self.finished(run, event.call, event.result)
            elif run and event.kind == "run_finished":
                for key in [key for key in self.running if run in key[0].family]:
                    self.screen.say(f"✗ Not finished: {subject_of(self.running.pop(key))}", "red")
            self.screen.doing = [subject_of(call) for call in self.running.values()]
        if run and self.screen.console.quiet:
            run.cancel("Nobody is reading the output.")


def answer_in(line: str | None, question: Question) -> Answer | None:
    "What a typed line means, or `None` if it is not an answer. No line at all means no."
    word, _, reason = ("n" if line is None else line).strip().partition(" ")
    word = word.lower().rstrip(",.:")
    if word in ("n", "no"):
        return Answer(False, reason=reason.strip())
    if word in ("y", "yes") and not reason:
        return Answer(True)
    if word in ("a", "always") and not reason and question.always:
        return Answer(True, always=True)
    return None


def put(question: Question, screen: Screen, by: str) -> None:
    panel = question_panel(question, by)
    screen.show(panel)
    height = len(screen.console.render_lines(panel))
    options = [("  y", "yes"), ("  n [reason]", "no, and tell the model why")]
    if question.always:
        always = question.always if len(question.always) < 200 else "exactly this"
        options.append(("  a", f"always in this conversation: {visible(always)}"))
    screen.show(columns(options))  # lined up, as a table
    if height + 6 > screen.console.height:
        screen.say(f"This takes {height} lines. Scroll up to read all of it.", "bold yellow")


class Asker(Plugin):
    "Give `ask` to the approvals, and put this plugin before them."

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
        with screen.paused():  # no spinner, and no other thread's output
            put(question, screen, self.display.name_of(run))
            prompt = "Allow? [y/n/a]" if question.always else "Allow? [y/n]"
            while answer is None:
                answer = answer_in(self.keyboard.answer(prompt, lambda: run.cancelled), question)
                if answer is None:
                    screen.say(
                        "That is not an answer. To give an instruction, put n before it.", "dim"
                    )
            self.display.approved.add((run, question.call.id))
        return answer


def take_turn(
    agent: Agent, prompt: str, screen: Screen, keyboard: Keyboard | None = None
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
