"""The commands that show or change how the agent is set up."""

import os
from urllib.parse import urlsplit

from agentscratch._wire.models import describe_model
from agentscratch.coder.agent import CodingAgent
from agentscratch.coder.approvals.plugin import ALL_MODES
from agentscratch.coder.shell.sandbox import why_no_sandbox
from agentscratch.coder.terminal._commands.base import Commands
from agentscratch.coder.terminal._panels import columns

MEANINGS = {
    "on-request": "Ask before edits and commands.",
    "auto-edit": "Edit freely. Ask before commands.",
    "auto": "Edit freely. Run commands in a sandbox.",
    "on-failure": "As auto, and ask to retry a failed command outside it.",
    "plan": "Only read, and propose a plan for you to approve.",
    "never": "Only read. Refuse everything else.",
    "yolo": "Run everything, with no questions and no sandbox.",
}


def sandbox_warning(agent: CodingAgent) -> str | None:
    if agent.approvals.mode in ("auto", "on-failure") and (why := why_no_sandbox(agent.workspace)):
        return f"! Commands will ask first: there is no sandbox, because {why}."
    return None


def server_of(agent: CodingAgent) -> tuple[str, str] | None:
    "The host that gets the requests and what chose it, unless it is the provider's own."
    variable = f"{agent.config.provider.upper()}_BASE_URL"
    if not (url := agent.config.base_url or os.environ.get(variable)):
        return None
    host = urlsplit(url).netloc.rpartition("@")[2]  # the rest of an address can hold a secret
    return host, "base_url" if agent.config.base_url else variable


def model(at: Commands, name: str = "") -> None:
    "Show or change the model."
    if name:
        at.agent.set_model(name)
    at.screen.say(f"The model is {describe_model(at.agent.client).name or 'unnamed'}.")


def approval(at: Commands, mode: str = "") -> None:
    "Show or change what may run without asking."
    if mode:
        set_mode(at, mode)
    else:
        now = at.agent.approvals.mode
        at.screen.show(columns((f"{'*' if m == now else ' '} {m}", MEANINGS[m]) for m in ALL_MODES))
    if warning := sandbox_warning(at.agent):
        at.screen.say(warning, "yellow")


def plan(at: Commands, task: str = "") -> str:
    "Only read and propose, until you approve. Alone, it turns that on or off."
    planning = at.agent.approvals.mode == "plan"
    set_mode(at, at.after_plan if planning and not task else "plan")
    return task


def set_mode(at: Commands, mode: str) -> None:
    before, at.agent.approvals.mode = at.agent.approvals.mode, mode
    if before != "plan":
        at.after_plan = before
    if mode not in ("plan", at.after_plan):
        at.agent.approvals.forget()  # an "always" was given under the old rules
    at.screen.say(f"The approval mode is {mode}. {MEANINGS[mode]}")


def rules(at: Commands, words: str = "") -> None:
    "List the rules that let commands run unasked, or remove one."
    action, _, rule = words.partition(" ")
    if action == "remove" and rule.strip():
        at.agent.approvals.remove_rule(rule.strip())
        at.screen.say("Removed.")
    elif words:
        raise ValueError("Use /rules to list the rules, or /rules remove RULE.")
    else:
        at.screen.show(columns(at.agent.approvals.rules() or [("There are no rules.",)]))


def config(at: Commands) -> None:
    "Show the settings, and where each came from."
    for key, value, source in at.agent.config.rows():
        if key == "base_url" and source == "default" and (server := server_of(at.agent)):
            at.screen.say(f"{key} = {value}, so requests go to {server[0]}  ({server[1]})")
        elif source == "default":
            at.screen.say(f"{key} = {value}", "dim")
        else:
            at.screen.say(f"{key} = {value}  ({source})")


def tools(at: Commands) -> None:
    "List the tools that the model has."
    about = {s["name"]: " ".join(s.get("description", "").split()) for s in at.agent.tools.schemas}
    rows = [[name, text.split(". ")[0][:200].rstrip(".")] for name, text in about.items()]
    at.screen.show(columns(rows or [["There are no tools."]]))


def mcp(at: Commands) -> None:
    "Show the MCP servers and their tools."
    if not (servers := at.agent.mcp.status()):
        at.screen.say("There are no MCP servers. Add one under [mcp_servers.NAME] in the config.")
    for server in servers:
        at.screen.say(f"{server.name}: {server.state}", "bold")
        for name in server.tools:
            at.screen.say(f"  {name}{'' if at.agent.tools.get(name) else ' (not in use)'}")
        for warning in server.warnings:
            at.screen.say(f"  ! {warning}", "yellow")
