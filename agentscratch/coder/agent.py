"""Wire the tools and plugins together in the right order, and release them whatever happens.

| Plugins, outermost first | Why there |
|---|---|
| The caller's | They may change a call, and approvals must judge what will really run |
| Hooks and approvals | See `guards` |
| Compaction | It rewrites the history before the session saves it |
| The mode's notes, and steering | What they add must follow a compaction, and be saved |
| The session, and its checkpoints | A call is logged as started only when nothing can refuse it |
"""

import os
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from typing import Any, Self

from platformdirs import user_config_path, user_data_path

from agentscratch._runtime.text import printable
from agentscratch._wire.models import describe_model
from agentscratch.agent import Agent, Plugin, Prompt, Run
from agentscratch.client import Block, Client, Model
from agentscratch.coder import from_config
from agentscratch.coder.approvals import Answer, Approvals, Question, SavedRules
from agentscratch.coder.checkpoints import Checkpoints
from agentscratch.coder.config import (
    Config,
    Setting,
    applied,
    file_for,
    load_config,
    settings_in,
)
from agentscratch.coder.context import Compaction
from agentscratch.coder.context.compaction import Compacted
from agentscratch.coder.debug import DebugLog
from agentscratch.coder.guides import Warn
from agentscratch.coder.hooks import Hooks
from agentscratch.coder.mcp import connect
from agentscratch.coder.planning import Memory, Plan
from agentscratch.coder.prompt import briefing, system_prompt
from agentscratch.coder.sessions import Log, Session
from agentscratch.coder.shell import Jobs
from agentscratch.coder.situation import ModeNotes, mode_in, situation
from agentscratch.coder.skills import Skills
from agentscratch.coder.steering import Steering
from agentscratch.coder.workspace import Workspace
from agentscratch.events import Event
from agentscratch.tools import Toolbox


def guards(approvals: Approvals, config: Config) -> list[Plugin]:
    """The plugins that stand between a call and its tool, outermost first.

    A hook that blocks a call goes outside the approvals, so that nobody is asked in vain. One that
    follows a call goes inside, or it would act on a call that the user has refused.
    """
    cwd, env = approvals.workspace.root, from_config.hook_environment(config)
    inner = [hook for hook in config.hooks if hook.event == "after_tool"]
    outer = [hook for hook in config.hooks if hook.event != "after_tool"]
    return [
        Hooks(outer, cwd=cwd, env=env),
        approvals,
        Hooks(inner, cwd=cwd, env=env, workspace=approvals.workspace),
    ]


def briefing_for(workspace: Workspace, config: Config, client: Model, warn: Warn) -> str:
    "The part of the prompt that sub-agents share, cut to suit the model's window."
    window = config.context_window or describe_model(client).window or 200_000
    developer, user = config.developer_instructions, config.user_instructions
    room = min(32_000, window // 2)  # characters, so about an eighth of a small window
    personal = from_config.is_personal(config)
    return briefing(
        workspace, developer=developer, user=user, room=room, warn=warn, personal=personal
    )


class CodingAgent(Agent):
    """An `Agent` that works in the folder `cwd`. Other keywords override the settings.

    Warnings from start-up are left in `notices`, since a library cannot know where its user looks.
    """

    def __init__(
        self,
        cwd: str | os.PathLike[str] = ".",
        *,
        client: Model | None = None,
        config: Config | None = None,
        ask: Callable[[Question], Answer] | None = None,
        ask_destructive: bool = False,
        plugins: Iterable[Plugin] = (),
        tools: Iterable[Callable[..., Any]] = (),
        **settings: Any,
    ) -> None:
        config = applied(config or load_config(cwd), settings_in(settings, "CodingAgent"))
        notices, plugins, data = list(config.notices), list(plugins), user_data_path("agentscratch")
        warn = notices.append
        # Not confined, since approvals can do better than refuse a path outside: they can ask.
        self.workspace = workspace = Workspace(cwd, confined=False)
        self.plan, self.memory = Plan(), Memory(file_for(workspace.root, "memory"))
        self.skills = Skills(workspace, personal=from_config.is_personal(config))
        self.steering = Steering()
        notices += self.skills.problems
        self._own_client: Client | None = None  # one that we made, and so must close

        # If a step fails, the caller has nothing to close, so the stack undoes the earlier ones.
        with ExitStack() as stack:
            if client is None:  # first, so that a missing key is reported before any server starts
                client = self._own_client = from_config.client_for(config)
                stack.callback(lambda: self._own_client.close() if self._own_client else None)
            self._config = config = from_config.without_unpriced_limit(client, config, warn)
            if self._own_client:
                notices += from_config.check_client(self._own_client, config)
            else:
                notices += from_config.unused_keywords(config)
            if config.debug:
                plugins.insert(0, log := stack.enter_context(closing(DebugLog(data / "debug"))))
                warn(f"The debug log is {log.path}")

            shared = briefing_for(workspace, config, client, warn)
            self.jobs = stack.enter_context(Jobs())
            built_in = from_config.built_in_tools(workspace, config, self.jobs)
            own = list(Toolbox([*built_in, self.plan.todos, self.memory.memory, *Toolbox(tools)]))
            spare = [self.jobs.tool] if from_config.is_allowed("shell", config) else []
            if self.skills and from_config.is_allowed("use_skill", config):
                spare.append(self.skills.tool)
            subagents = from_config.subagents_for(config, own)
            self.mcp = stack.enter_context(connect(config.mcp_servers, cwd=workspace.root))
            toolbox = from_config.toolbox_for(
                config, own, spare, subagents, self.mcp, shared, workspace, warn
            )

            # Starting a sub-agent needs no approval, because each of its calls will.
            names = [each.name for each in subagents if from_config.is_allowed(each.name, config)]
            names += ["job"] if toolbox.get("job") is self.jobs.tool else []
            self.approvals = Approvals(
                workspace,
                mode=config.approval,
                ask=ask,
                protected=[user_config_path("agentscratch"), data],  # or it could widen its rights
                trusted=["todos", "memory", *names],
                allowed_commands=config.allowed_commands,
                writable=config.shell.writable,
                saved_rules=SavedRules(file_for(workspace.root, "rules"), workspace.root),
                ask_destructive=ask_destructive,
            )
            modes = ModeNotes(self.approvals)
            plugins += guards(self.approvals, config)
            self.compaction = Compaction(window=config.context_window, notes=self.plan.text)
            super().__init__(
                client,
                tools=toolbox,
                system=self._prompt(shared, toolbox, warn),
                limits=config.limits,
                plugins=[*plugins, self.compaction, modes, self.steering],
            )
            self._our_prompt = self.system

            # These two add themselves to the end of the plugins.
            self.session = Session(
                self, workspace=workspace.root, state={"plan": self.plan, "mode": modes}
            )
            stack.enter_context(self.session)
            self.checkpoints = Checkpoints(self.session, workspace)

            self.notices = [printable(text, keep="\n") for text in notices]
            self._stack: ExitStack | None = stack.pop_all()

    @property
    def config(self) -> Config:
        "The settings in force now."
        if (mode := self.approvals.mode) != self._config.approval:
            self._config = applied(self._config, [Setting("approval", mode, "this conversation")])
        model = describe_model(self.client).name
        if model and model != self._config.model:
            self._config = applied(self._config, [Setting("model", model, "the client")])
        return self._config

    def steer(self, prompt: str | list[Block]) -> None:
        "Give the model a message at its next step. Any thread may call this."
        self.steering.add(prompt)

    def set_model(self, name: str) -> None:
        "Go on with another model of the same provider. If that fails, nothing changes."
        self._check_ready()
        if self._own_client is None or self._own_client is not self.client:
            raise ValueError("This agent was given its client, so it cannot make another.")
        config = applied(self.config, [Setting("model", name, "this conversation")])
        with ExitStack() as stack:
            new = stack.enter_context(from_config.client_for(config))
            notices = from_config.check_client(new, config)
            stack.pop_all()
        with self._own_client:  # closes the old one
            self._own_client, self._config = new, config
            self.reconfigure(client=new)
        notices += [
            f"{key} still applies." for key in ("prices", "context_window") if getattr(config, key)
        ]
        for notice in notices:
            self.notify(notice)

    def resume(self, reference: str | None = None) -> Log:
        "Leave this conversation for a saved one: by default, the latest in this folder."
        log = self.session.resume(reference)
        self._start_afresh()
        return log

    def clear(self) -> None:
        "Leave this conversation, which stays saved, for an empty one."
        self.session.clear()
        self._start_afresh()

    def compact(self) -> Compacted:
        "Summarise the older turns now, and count the cost in the session."
        self._check_ready()
        payer = Run(self)  # it is charged even if Ctrl-C leaves no summary to return
        try:
            return payer.inside(lambda: self.compaction.compact(self))
        finally:
            self.session.charge(payer.usage, payer.cost)

    def close(self) -> None:
        "Save and release the session, and stop the servers and jobs. It is safe to call twice."
        stack, self._stack = self._stack, None
        if stack:
            with stack:
                if self.active:
                    self.active.cancel("The agent was closed.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _check_ready(self, *, idle: bool = True) -> None:
        if self._stack is None:
            raise RuntimeError("This CodingAgent is closed. Make a new one, and resume().")
        if idle and self.active:
            raise RuntimeError("A run is in progress. Let it finish, or close its stream.")

    def _events(
        self, run: Run, prompt: Prompt, silent: bool = False
    ) -> Generator[Event, None, None]:
        # Every way to run comes through here. A closed agent would work on with nothing saved.
        self._check_ready(idle=False)
        if not (self.history or self.active) and mode_in(self.system) != self.approvals.mode:
            self._renew_prompt()
        return super()._events(run, prompt, silent)

    def _start_afresh(self) -> None:
        "Forget what belonged to the last conversation."
        self.workspace.forget()
        self.approvals.forget()
        self.steering.take()
        self.last_result = None
        self._renew_prompt()

    def _prompt(self, shared: str, tools: Toolbox, warn: Warn) -> str:
        "The main agent's system prompt. A damaged memory file costs only a notice."
        try:
            notes = self.memory.text() if tools.get("memory") else ""
        except ValueError as error:
            notes = ""
            warn(str(error))
        skills = self.skills.text() if tools.get("use_skill") is self.skills.tool else ""
        names = [each.name for each in tools]
        return system_prompt(
            shared, names, notes, skills=skills, situation=situation(self.approvals)
        )

    def _renew_prompt(self) -> None:
        "For the start of a conversation, where a new system prompt costs no cache."
        if self.system == self._our_prompt:  # the caller has not put in one of their own
            warnings: list[str] = []
            shared = briefing_for(self.workspace, self._config, self.client, warnings.append)
            system = self._prompt(shared, self.tools, warnings.append)
            if system != self.system:
                self.reconfigure(system=system)
                self._our_prompt = self.system
            for warning in (each for each in warnings if each not in self.notices):
                self.notify(warning)
