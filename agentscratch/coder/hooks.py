"""Let users run their own commands at fixed points in the loop.

A command stays exactly as the user wrote it. The model's data travels beside it, in variables and
on standard input, and so is never read as code. A guard fails closed: only exit code 0 lets a call
run.
"""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from contextvars import Context
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, Literal

from agentscratch import events
from agentscratch._runtime.records import check_fields
from agentscratch._runtime.text import printable_prose
from agentscratch._wire.blocks import with_note
from agentscratch._wire.text import plain, valid_text
from agentscratch.agent import Plugin, Run
from agentscratch.coder.files.following import follow
from agentscratch.coder.shell import clean_env, run_process
from agentscratch.coder.workspace import Workspace
from agentscratch.stops import Result, Stop
from agentscratch.tools import ToolCall, ToolResult


@dataclass(frozen=True, kw_only=True)
class Hook:
    """A shell `command`, or the text of a `script`, to run at an `event`.

    The fields are also the keys of a table in a config file. A mistake here could switch a guard
    off without a word, so anything doubtful is an error.
    """

    event: Literal["before_agent", "after_agent", "before_tool", "after_tool", "on_error"]
    command: str | None = None
    script: str | None = None  # for sh, unless it starts with a #! line
    tools: Sequence[str] = ("*",)  # the tools that it applies to: names, or patterns such as db__*
    timeout: float = 30
    enabled: bool = True
    name: str = ""  # what messages call it

    __pydantic_config__ = {"extra": "forbid"}

    def __post_init__(self) -> None:
        check_fields(self)
        if (self.command is None) == (self.script is None) or not self.source.strip():
            raise ValueError("A hook needs either a command or a script, and not both.")
        if self.tools != ("*",) and not self.event.endswith("_tool"):
            raise ValueError(f"tools does not apply to a hook at {self.event}.")
        if not self.tools or not all(name and not set(name) & set("|, ") for name in self.tools):
            raise ValueError('tools must list one name or pattern per item: ["edit", "db__*"].')

    @property
    def source(self) -> str:
        return self.command or self.script or ""

    @property
    def label(self) -> str:
        return f"The {self.event} hook" + (f" {self.name!r}" if self.name else "")


# A variable cannot hold a NUL, and a program will not start if its environment is too large. So a
# value may have to be altered, and `AGENTSCRATCH_HOOK_CUT` then names it. The JSON is always whole.
PREFIX, _ROOM = "AGENTSCRATCH_HOOK_", 32_000


def variables(event: Mapping[str, Any]) -> dict[str, str]:
    "The event's main fields, and a call's `path` and `command`, as environment variables."
    arguments = event.get("input") or {}
    fields = {name: arguments[name] for name in ("path", "command") if name in arguments}
    found, cut = {}, []
    for name, value in {**fields, **event}.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        fits = valid_text(text).replace("\0", "\ufffd").encode()[:_ROOM].decode(errors="ignore")
        found[PREFIX + name.upper()] = fits
        cut += [name.upper()] if fits != text else []
    return found | {PREFIX + "CUT": " ".join(cut)}


# A script is saved in a private temporary folder. We read its `#!` line ourselves, since some
# systems forbid running files from there. Line endings from Windows would confuse `sh`.
def _argv(hook: Hook, cleanup: ExitStack) -> list[str]:
    source = hook.source.replace("\r\n", "\n")
    if hook.command:
        return ["/bin/sh", "-c", source]
    source = source.lstrip()
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "hook")
    path.write_text(source, encoding="utf-8")
    interpreter = source[2:].partition("\n")[0].split() if source.startswith("#!") else []
    return [*(interpreter or ["/bin/sh"]), str(path)]


@dataclass(frozen=True)
class HookResult:
    "What a hook printed, and what went wrong, if anything."

    output: str = ""
    failure: str = ""  # such as "exited with 2"

    def describe(self, hook: Hook) -> str:
        "A report for a person or a model. Empty if the hook succeeded in silence."
        if not self.output:
            return f"{hook.label} {self.failure}." if self.failure else ""
        return f"{hook.label} {self.failure or 'says'}:\n{self.output}"


def run_hook(
    hook: Hook, event: Mapping[str, Any], *, cwd: Path, env: Mapping[str, str], run: Run | None
) -> HookResult:
    "Run `hook` until it exits, its time is up, or `run` is cancelled."
    event = plain({"version": 1, "event": hook.event, "cwd": str(cwd), **event})
    added = variables(event)
    for name in added[PREFIX + "CUT"].split():  # a guard would judge only the start of the value
        if hook.event == "before_tool" and PREFIX + name in hook.source:
            failure = f"cannot check a {name.lower()} that is so long or holds a NUL"
            return HookResult(failure=failure)
    env = {name: value for name, value in env.items() if not name.startswith(PREFIX)} | added
    stdin = json.dumps(event, ensure_ascii=False).encode() + b"\n"
    start = partial(run_process, cwd=cwd, env=env, timeout=hook.timeout, stdin=stdin, limit=10_000)
    try:
        with ExitStack() as cleanup:
            process = partial(start, _argv(hook, cleanup))
            # In an empty context there is no current run, so not even a parent's can cancel it.
            done = run.inside(process) if run else Context().run(process)
    except (OSError, ValueError) as error:
        return HookResult(failure=f"could not start ({error})")
    output = printable_prose(done.output).strip()
    if done.timed_out or done.cancelled:
        late = f"timed out after {hook.timeout:g} s"
        return HookResult(output, late if done.timed_out else "was cancelled")
    return HookResult(output, f"exited with {done.exit_code}" if done.exit_code else "")


def text_of(content: str | list[dict[str, Any]] | None) -> str:
    "A prompt or a result as a shell script wants it: text, and not content blocks."
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if block["type"] == "text")
    return content or ""


def tell(run: Run, text: str) -> None:
    "Give the user a notice, unless `text` is empty."
    if text:
        run.agent.notify(text)


class Hooks(Plugin):
    """Runs the user's hooks in the folder `cwd`. By default, their environment has no secrets.

    Given the file tools' `workspace`, it lets them follow a hook that reformats what they wrote.
    """

    def __init__(
        self,
        hooks: Iterable[Hook],
        *,
        cwd: str | Path = ".",
        env: Mapping[str, str] | None = None,
        workspace: Workspace | None = None,
    ) -> None:
        self.hooks, self.cwd, self.env = tuple(hooks), Path(cwd).absolute(), env
        self.workspace = workspace
        if not all(isinstance(hook, Hook) for hook in self.hooks):
            raise TypeError("hooks must be a list of Hook(event=..., command=...).")

    def on_event(self, run: Run | None, event: events.Event) -> None:
        if run and event.kind == "run_started":
            self._announce(run, "before_agent", prompt=text_of(event.prompt))

    def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], ToolResult]
    ) -> ToolResult:
        about: dict[str, Any] = {"tool": call.name, "id": call.id, "input": call.input}
        about["subagent"] = run.parent is not None
        for hook, outcome in self._fire(run, "before_tool", **about):
            tell(run, outcome.describe(hook))
            if outcome.failure:
                return ToolResult(f"Blocked, and not run. {outcome.describe(hook)}", is_error=True)
        result = proceed(call)
        about |= {"result": text_of(result.content), "is_error": result.is_error}
        catch_up = None
        if self.workspace and not result.is_error and self._hooks_for("after_tool", call.name):
            catch_up = follow(call, self.workspace)
        notes = [outcome.describe(hook) for hook, outcome in self._fire(run, "after_tool", **about)]
        for note in filter(None, [*notes, catch_up and run.inside(catch_up)]):
            result = replace(result, content=with_note(result.content, note))
        return result

    def after_run(self, run: Run, result: Result) -> None:
        ending = {"stop": result.stop, "text": result.text, "steps": result.steps}
        if result.stop not in (Stop.DONE, Stop.INTERRUPTED, Stop.CANCELLED, Stop.PAUSED):
            self._announce(run, "on_error", error=result.detail, **ending)
        self._announce(run, "after_agent", **ending)

    def _fire(self, run: Run, at: str, **event: Any) -> Iterator[tuple[Hook, HookResult]]:
        "Run each hook that applies, as its result is asked for, so a block stops the later ones."
        during = None if at in ("on_error", "after_agent") else run  # cancelling it stops the hook
        for hook in self._hooks_for(at, event.get("tool", "")):
            env = clean_env() if self.env is None else self.env
            yield hook, run_hook(hook, event, cwd=self.cwd, env=env, run=during)

    def _hooks_for(self, at: str, tool: str) -> list[Hook]:
        hooks = (hook for hook in self.hooks if hook.enabled and hook.event == at)
        return [hook for hook in hooks if any(fnmatchcase(tool, each) for each in hook.tools)]

    def _announce(self, run: Run, at: str, **event: Any) -> None:
        "Run the hooks for the start or end of the user's own run, and not of a sub-agent's."
        if run.parent is None:
            for hook, outcome in self._fire(run, at, **event):
                tell(run, outcome.describe(hook))
