"""Show the agent's work as it happens.

This is a plugin and not a reader of the stream, so that it hears sub-agents too, and the notices
that come between runs.
"""

from functools import partial

from agentscratch import Plugin, Result, Run, ToolCall, ToolResult
from agentscratch.coder.terminal._panels import call_panel, subject_of
from agentscratch.coder.terminal._rendering import literal, with_output
from agentscratch.coder.terminal._screen import Screen
from agentscratch.events import Event


class Display(Plugin):
    "Shows everything that an agent does. Without `prose`, the model's words are left out."

    def __init__(self, screen: Screen, *, prose: bool = True) -> None:
        self.screen, self.prose, self.mid_reply = screen, prose, False
        self.said = ""  # the text of the latest reply
        self.thought = ""  # its thinking, until something else comes
        self.output: dict[str, str] = {}  # what each running call has printed, by its id
        self.running: dict[tuple[Run, str], ToolCall] = {}  # an id is unique only within its run
        self.approved: set[tuple[Run, str]] = set()  # the user has seen their diffs already

    def on_event(self, run: Run | None, event: Event) -> None:
        with self.screen.lock:  # sub-agents report from their own threads
            if run and run.parent is None:  # several talking at once would be a jumble
                self._show_thinking(event)
                self._show_words(event)
            if event.kind == "retry":
                when = f" in {event.wait:.0f} s" if event.wait > 2 else ""
                self.screen.say(f"! Trying again{when}. {event.error}", "yellow")
            elif event.kind == "notice":
                self.screen.say(f"! {event.text}", "yellow")
            elif run:
                self._follow_calls(run, event)
            self.screen.doing = [subject_of(call) for call in self.running.values()]
            self.screen.coming = self.thought or "\n".join(self.output.values())
        if run and self.screen.console.quiet:
            run.cancel("Nobody is reading the output.")

    def name_of(self, run: Run) -> str:
        "A sub-agent's name. The top agent has none."
        if not run.parent:
            return ""
        call = self.running.get((run.parent, run.parent_call_id or ""))
        return call.name if call else "sub-agent"

    def _show_thinking(self, event: Event) -> None:
        "It streams in the footer, and leaves its first lines behind."
        if event.kind == "thinking_delta" and self.prose:
            self.screen.flush()
            self.thought += event.text
        elif event.kind in ("text_delta", "model_replied", "retry", "run_finished"):
            thought, self.thought = self.thought.strip(), ""
            if thought:
                self.screen.show_short(
                    lambda shorten: literal(f"Thinking: {shorten(thought, 2)}\n", "dim italic")
                )

    def _show_words(self, event: Event) -> None:
        "Words that turn out not to count cannot be unprinted, so we mark them."
        if event.kind == "text_delta" and self.prose:
            self.mid_reply = True
            self.screen.write(event.text)
        elif event.kind in ("model_replied", "retry", "run_finished"):
            self.screen.flush()
            kept = event.kind == "model_replied" and event.reply.stop_reason != "refusal"
            if self.mid_reply and not kept:
                self.screen.say("[The reply above was cut short, and is discarded.]", "yellow")
            self.mid_reply = False
            if event.kind == "model_replied":
                self.said = event.reply.text
            elif event.kind == "run_finished":
                self._show_answer(event.result)

    def _show_answer(self, result: Result) -> None:
        "An answer that a tool or a plugin gave has not been streamed."
        if self.prose and result.stop == "done" and result.text != self.said:
            self.screen.write(result.text)
            self.screen.flush()
        self.said = ""

    def _follow_calls(self, run: Run, event: Event) -> None:
        "A call that never finishes must not just vanish. A thread that reports late is ignored."
        if event.kind == "tool_started" and not run.cancelled:
            self.running[run, event.call.id] = event.call
        elif event.kind == "tool_output" and (run, event.call_id) in self.running:
            self.output[event.call_id] = with_output(self.output.get(event.call_id, ""), event.text)
        elif event.kind == "tool_finished" and (run, event.call.id) in self.running:
            self._show_call(run, event.call, event.result)
        elif event.kind == "run_finished":
            for key in [key for key in self.running if run in key[0].family]:
                self._show_unfinished(self.running.pop(key))

    def _show_unfinished(self, call: ToolCall) -> None:
        if output := self.output.pop(call.id, "").strip("\r\n"):
            self.screen.show_short(lambda shorten: literal(shorten(output, 3, 9), "dim"))
        self.screen.say(f"✗ Not finished: {subject_of(call)}", "red")

    def _show_call(self, run: Run, call: ToolCall, result: ToolResult) -> None:
        "A sub-agent's reading gets one quiet line. Anything else gets a panel."
        self.running.pop((run, call.id), None)
        self.output.pop(call.id, None)
        by, seen = self.name_of(run), (run, call.id) in self.approved
        self.approved.discard((run, call.id))
        if by and getattr(run.agent.tools.get(call.name), "read_only", False):
            mark = "✗" if result.is_error else "✓"
            self.screen.say(f"  {mark} {by}: {subject_of(call)}", "dim")
        else:
            self.screen.show_short(partial(call_panel, call, result, by=by, diff_seen=seen))
