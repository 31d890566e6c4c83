"""Decide when to prune or compact: before a call, after a refusal, or when the user asks."""

from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from agentscratch._runtime.checks import check_limits
from agentscratch._wire.errors import ContextFull, ProviderError
from agentscratch._wire.models import describe_model
from agentscratch.agent import Agent, Plugin, Run
from agentscratch.client import Message
from agentscratch.coder.context._cuts import cut_of, least_tokens, share_left
from agentscratch.coder.context._pruning import pruned
from agentscratch.coder.context.compaction import FAILED, NO_CALL, Compacted, announce, make_cut
from agentscratch.events import Event
from agentscratch.stops import Stop


def context_tokens(agent: Agent) -> int:
    "The size of the agent's next request: as reported so far, and estimated beyond that."
    return agent.context_tokens()


@dataclass
class Tries:
    "How the tries at making room have gone, in one run."

    wait_for: int = 0  # after a failure, the size at which to try again
    refusals: int = 0  # since the last reply
    original: list[Message] | None = None  # the history at the first of those
    cut_off: bool = False  # the last reply ran into the end of the window


def make_room(agent: Agent, window: int, tries: Tries, notes: Callable[[], str]) -> None:
    """Prune if that leaves the context under 80% of the window, and otherwise compact at 80%.

    If the user's words fill 79%, every step crosses the line and would pay for a useless summary.
    So a cut must free an eighth, and after a failure the context must grow before the next try.
    """
    size, line = agent.context_tokens(), 0.8 * window
    lighter = pruned(agent.history, window)
    if lighter and size * share_left(agent, lighter) < line:
        agent.rewrite(lighter)
        agent.notify("Cleared old tool output to save room.")
    elif size >= max(line, tries.wait_for) and least_tokens(agent) < window:
        cut = cut_of(agent, window)
        if cut and share_left(agent, cut.kept + cut.recent) <= 7 / 8:
            changed = make_cut(agent, cut, window, notes()).changed
            tries.wait_for = 0 if changed else size + window // 10


def shrink(agent: Agent, window: int | None, tries: Tries, notes: Callable[[], str]) -> bool:
    """After a request was refused as too long: is there now a shorter one to try?

    Whatever the window was said to be, it is smaller than that request. A refusal is free and a
    reply that was cut off is not, so those get fewer tries. If all fail, the history is put back.
    """
    tries.original = tries.original or list(agent.history)
    hopeless = window is not None and least_tokens(agent) > 2 * window
    size = agent.context_tokens()
    window = min(window or size, size)
    while tries.refusals < (3 if tries.cut_off else 5) and not hopeless:
        tries.refusals += 1
        if cut := cut_of(agent, window, tries.refusals):
            outcome = make_cut(agent, cut, window, notes())
            if outcome.changed:
                return True
            if outcome.detail.startswith(FAILED):  # a deeper cut needs a summary too
                break
    if agent.history != tries.original:
        agent.rewrite(tries.original)
    agent.notify("Could not make the request fit the window. The history is as it was.")
    return False


def note_reply(run: Run, stop_reason: str, tries: Tries) -> None:
    "A reply that the window cut off would end the run. Take that back, for `redo_reply`."
    tries.cut_off = stop_reason == "model_context_window_exceeded"
    if not tries.cut_off:
        tries.refusals, tries.original = 0, None
    else:
        run.carry_on(despite=Stop.CONTEXT_FULL)


def redo_reply(run: Run, window: int | None, tries: Tries, notes: Callable[[], str]) -> None:
    "Drop the reply that was cut off, and make room for a whole one."
    if run.agent.history[-1]["role"] == "assistant":
        run.agent.rewrite(run.agent.history[:-1])
    if not shrink(run.agent, window, tries, notes):
        run.end(Stop.CONTEXT_FULL, "The reply filled the context window.")
    tries.cut_off = False


# A bad setting should be refused at once, and not an hour into a run, when it is first needed.
def check_compaction(window: object, notes: object) -> None:
    check_limits(window=window, whole=True)
    if notes is not None and not callable(notes):
        raise TypeError(f"notes must be a function that returns text, not {notes!r:.80}.")


class Compaction(Plugin):
    """Keeps an agent's context inside the window, by pruning and by summarising.

    `notes()` gives text that must not be left to a summary, such as a plan. Agents may share one
    plugin, but a sub-agent is not given its parent's notes.
    """

    def __init__(self, *, window: int | None = None, notes: Callable[[], str] | None = None):
        check_compaction(window, notes)
        self._window, self._notes = window, notes
        self._by_run: WeakKeyDictionary[Run, Tries] = WeakKeyDictionary()

    def before_model(self, run: Run) -> None:
        tries, window = self._tries(run), self._window_of(run.agent)
        if tries.cut_off:
            redo_reply(run, window, tries, lambda: self._notes_for(run))
        elif window and not tries.refusals:
            make_room(run.agent, window, tries, lambda: self._notes_for(run))

    def on_model_error(self, run: Run, error: ProviderError) -> bool:
        if not isinstance(error, ContextFull):
            return False
        tries, window = self._tries(run), self._window_of(run.agent)
        return shrink(run.agent, window, tries, lambda: self._notes_for(run))

    def on_event(self, run: Run | None, event: Event) -> None:
        if run and event.kind == "model_replied":
            note_reply(run, event.reply.stop_reason, self._tries(run))

    def compact(self, agent: Agent) -> Compacted:
        "Compact now, however full the window is."
        if agent.active:
            raise RuntimeError("This agent is in a run. Finish it or close its stream first.")
        window = self._window_of(agent) or 200_000  # `summarise` copes if this is too much
        if cut := cut_of(agent, window):
            return make_cut(agent, cut, window, self._notes_for(None))
        size = agent.context_tokens()
        return announce(agent, False, "There is nothing to compact.", size, NO_CALL)

    def _tries(self, run: Run) -> Tries:
        return self._by_run.setdefault(run, Tries())

    def _window_of(self, agent: Agent) -> int | None:
        return self._window or describe_model(agent.client).window

    def _notes_for(self, run: Run | None) -> str:
        borrowed = run and run.parent and self in run.parent.agent.plugins  # by a sub-agent
        return str(self._notes() or "") if self._notes and not borrowed else ""
