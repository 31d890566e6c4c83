"""Let users run their own commands at fixed points in the loop."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from agentscratch import events
from agentscratch._plumbing.blocks import with_note
from agentscratch.agent import Plugin, Run
from agentscratch.coder._kit.hook import Hook, Verdict, run_hook, tell, text_of
from agentscratch.coder.shell import clean_env
from agentscratch.stops import Result, Stop
from agentscratch.tools import ToolCall, ToolResult

_all_ = ["Hook"]  # tells nbdev to offer it from this module too


class HookRunner(Plugin):
    def __init__(
        self, hooks: Iterable[Hook], *, cwd: str | Path = ".", env: Mapping[str, str] | None = None
    ) -> None:
        self.hooks, self.cwd, self.env = tuple(hooks), Path(cwd).absolute(), env
        if not all(isinstance(hook, Hook) for hook in self.hooks):
            raise TypeError("hooks must be a list of Hook(event=..., command=...).")

    def fire(self, run: Run, at: str, **event: Any) -> Iterator[tuple[Hook, Verdict]]:
        "Run each hook that applies, and yield it with its verdict."
        during = None if at in ("on_error", "after_agent") else run  # cancelling it stops the hook
        for hook in self.hooks:
            applies = any(fnmatchcase(event.get("tool", ""), pattern) for pattern in hook.tools)
            if hook.enabled and hook.event == at and applies:
                env = clean_env() if self.env is None else self.env
                yield hook, run_hook(hook, event, cwd=self.cwd, env=env, run=during)

    def announce(self, run: Run, at: str, **event: Any) -> None:
        "Run the hooks for the start or end of the user's own run."
        if run.parent is None:
            for hook, verdict in self.fire(run, at, **event):
                tell(run, verdict.describe(hook))


class Hooks(HookRunner):
    "Runs the user's hooks in the folder `cwd`. By default, their environment has no secrets."

    def on_event(self, run: Run | None, event: events.Event) -> None:
        if run and event.kind == "run_started":
            self.announce(run, "before_agent", prompt=text_of(event.prompt))

    def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], ToolResult]
    ) -> ToolResult:
        about: dict[str, Any] = {"tool": call.name, "id": call.id, "input": call.input}
        about["subagent"] = run.parent is not None
        for hook, verdict in self.fire(run, "before_tool", **about):
            tell(run, verdict.describe(hook))
            if verdict.failure:
                return ToolResult(f"Blocked, and not run. {verdict.describe(hook)}", is_error=True)
        result = proceed(call)
        about |= {"result": text_of(result.content), "is_error": result.is_error}
        for hook, verdict in self.fire(run, "after_tool", **about):
            if feedback := verdict.describe(hook):
                result = replace(result, content=with_note(result.content, feedback))
        return result

    def after_run(self, run: Run, result: Result) -> None:
        ending = {"stop": result.stop, "text": result.text, "steps": result.steps}
        if result.stop not in (Stop.DONE, Stop.INTERRUPTED, Stop.CANCELLED, Stop.PAUSED):
            self.announce(run, "on_error", error=result.detail, **ending)
        self.announce(run, "after_agent", **ending)
