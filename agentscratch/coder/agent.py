"""Wire the tools and plugins together in the right order, and take them apart again whatever
happens.
"""

import os
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from typing import Any, Self

from platformdirs import user_config_path, user_data_path

from agentscratch._runtime.text import printable
from agentscratch._wire.models import describe_model
from agentscratch.agent import Agent, Plugin, Prompt, Run
from agentscratch.client import Client, Model
from agentscratch.coder import from_config as outfit
from agentscratch.coder.approvals import Answer, Approvals, Question
from agentscratch.coder.checkpoints import Checkpoints
from agentscratch.coder.config import (
    Config,
    Setting,
    applied,
    file_for,
    load_config,
    settings_in,
    untrusted,
)
from agentscratch.coder.context import Compaction
from agentscratch.coder.context.compaction import Compacted
from agentscratch.coder.custom_tools import tool_folders
from agentscratch.coder.debug import DebugLog
from agentscratch.coder.hooks import Hooks
from agentscratch.coder.mcp import connect
from agentscratch.coder.planning import Memory, Plan
from agentscratch.coder.prompt import briefing, system_prompt
from agentscratch.coder.sessions import Log, Session
from agentscratch.coder.workspace import Workspace
from agentscratch.events import Event
from agentscratch.tools import Toolbox


def guards(approvals: Approvals, config: Config) -> list[Plugin]:
    "The plugins that stand between a call and its tool, outermost first."
    cwd, env = approvals.workspace.root, outfit.hook_environment(config)
    inner = [hook for hook in config.hooks if hook.event == "after_tool"]
    outer = [hook for hook in config.hooks if hook.event != "after_tool"]
    return [Hooks(outer, cwd=cwd, env=env), approvals, Hooks(inner, cwd=cwd, env=env)]


class Parts(Agent):
    _config: Config
    workspace: Workspace
    notices: list[str]

    def _gather(self, stack: ExitStack, extra: Toolbox, notes: str) -> tuple[Toolbox, list[str]]:
        "The allowed tools, and the names of those that need no approval."
        config, project, warn = self._config, self._config.project, self.notices.append
        self.plan, self.memory = Plan(), Memory(file_for(self.workspace.root, "memory"))
        own = outfit.built_in_tools(self.workspace, config)
        own = list(Toolbox([*own, self.plan.todos, self.memory.memory, *extra]))
        team = outfit.team_of(config, own)
        taken = [*(each.name for each in own), *(each.name for each in team)]

        self.mcp = stack.enter_context(connect(config.mcp_servers, cwd=self.workspace.root))
        request = untrusted(project) if project else None
        if request and not config.notices:
            warn("The project has changed since you trusted it, so its tool files are ignored.")
        folders = tool_folders(project, trusted=not request) if project else []
        others = outfit.outside_tools(self.mcp, folders, taken, warn)
        self.notices += outfit.unknown_names(config, taken + [each.name for each in others])

        tools = [each for each in own + others if outfit.is_allowed(each.name, config)]
        team = [each for each in team if outfit.is_allowed(each.name, config)]
        trusted = ["todos", "memory", *(each.name for each in team)]
        return Toolbox(tools + outfit.team_tools(team, tools, notes)), trusted


class Briefed(Parts):
    def _briefing(self, client: Model, warn: Callable[[str], None]) -> str:
        config = self._config
        window = config.context_window or describe_model(client).window or 200_000
        developer, user = config.developer_instructions, config.user_instructions
        room = min(32_000, window // 2)  # characters, so about an eighth of a small window
        return briefing(self.workspace, developer=developer, user=user, room=room, warn=warn)

    def _prompt(self, notes: str, tools: Toolbox, warn: Callable[[str], None]) -> str:
        try:
            memory = self.memory.text() if tools.get("memory") else ""
        except ValueError as error:
            memory = ""
            warn(str(error))
        return system_prompt(notes, [each.name for each in tools], memory)


Ask = Callable[[Question], Answer]


class Wired(Briefed):
    def _start(
        self, stack: ExitStack, client: Model, ask: Ask | None, plugins: list[Plugin], own: Toolbox
    ) -> None:
        config, warn, data = self._config, self.notices.append, user_data_path("agentscratch")
        if config.debug:
            plugins.insert(0, log := stack.enter_context(closing(DebugLog(data / "debug"))))
            warn(f"The debug log is {log.path}")
        notes = self._briefing(client, warn)
        tools, trusted = self._gather(stack, own, notes)
        protected = [user_config_path("agentscratch"), data]
        self.approvals = Approvals(
            self.workspace, mode=config.approval, ask=ask, protected=protected, trusted=trusted
        )
        self.compaction = Compaction(window=config.context_window, notes=self.plan.text)
        plugins += [*guards(self.approvals, config), self.compaction]
        system = self._prompt(notes, tools, warn)
        super().__init__(client, tools=tools, system=system, limits=config.limits, plugins=plugins)
        self._our_prompt = self.system
        self.session = Session(self, workspace=self.workspace.root, state={"plan": self.plan})
        stack.enter_context(self.session)
        self.checkpoints = Checkpoints(self.session, self.workspace)


class Opened(Wired):
    def __init__(
        self,
        cwd: str | os.PathLike[str] = ".",
        *,
        client: Model | None = None,
        config: Config | None = None,
        ask: Ask | None = None,
        plugins: Iterable[Plugin] = (),
        tools: Iterable[Callable[..., Any]] = (),
        **settings: Any,
    ) -> None:
        self._config = applied(config or load_config(cwd), settings_in(settings, "CodingAgent"))
        self.workspace, self.notices = Workspace(cwd, confined=False), list(self._config.notices)
        self._own_client: Client | None = None
        with ExitStack() as stack:
            if client is None:
                client = self._own_client = outfit.client_for(self._config)
                stack.callback(lambda: self._own_client.close() if self._own_client else None)
            self._config = outfit.suited_to(client, self._config, self.notices.append)
            if self._own_client:
                self.notices += outfit.check_client(self._own_client, self._config)
            else:
                self.notices += outfit.unused_keywords(self._config)
            self._start(stack, client, ask, list(plugins), Toolbox(tools))
            self.notices = ["\n".join(map(printable, text.split("\n"))) for text in self.notices]
            self._stack: ExitStack | None = stack.pop_all()


class Closable(Opened):
    def close(self) -> None:
        "Save and release the session, and stop the servers. It is safe to call twice."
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
        self._check_ready(idle=False)
        return super()._events(run, prompt, silent)


class Adjustable(Closable):
    @property
    def config(self) -> Config:
        "The settings in force now."
        if (mode := self.approvals.mode) != self._config.approval:
            self._config = applied(self._config, [Setting("approval", mode, "this conversation")])
        model = describe_model(self.client).name
        if model and model != self._config.model:
            self._config = applied(self._config, [Setting("model", model, "the client")])
        return self._config

    def set_model(self, name: str) -> None:
        "Go on with another model of the same provider."
        self._check_ready()
        if self._own_client is None or self._own_client is not self.client:
            raise ValueError("This agent was given its client, so it cannot make another.")
        config = applied(self.config, [Setting("model", name, "this conversation")])
        with ExitStack() as stack:
            new = stack.enter_context(outfit.client_for(config))
            notices = outfit.check_client(new, config)
            stack.pop_all()
        with self._own_client:  # closes the old one
            self._own_client, self._config = new, config
            self.reconfigure(client=new)
        notices += [
            f"{key} still applies." for key in ("prices", "context_window") if getattr(config, key)
        ]
        for notice in notices:
            self.notify(notice)


class CodingAgent(Adjustable):
    "An `Agent` that works in the folder `cwd`. Other keywords override the settings."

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
        payer = Run(self)
        try:
            return payer.inside(lambda: self.compaction.compact(self))
        finally:
            self.session.charge(payer.usage, payer.cost)

    def _start_afresh(self) -> None:
        self.workspace.forget()
        self.approvals.forget()
        self.last_result = None
        if self.system == self._our_prompt:  # the caller has not put in one of their own
            warnings: list[str] = []
            notes = self._briefing(self.client, warnings.append)
            if (system := self._prompt(notes, self.tools, warnings.append)) != self.system:
                self.reconfigure(system=system)
                self._our_prompt = self.system
            for warning in (each for each in warnings if each not in self.notices):
                self.notify(warning)
