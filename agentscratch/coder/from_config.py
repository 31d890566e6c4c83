"""Make the client and the tools that a `Config` describes.

The clients' own errors speak of Python arguments. Someone who wrote a config file should hear about
its keys instead.
"""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from agentscratch._runtime.checks import check_headers
from agentscratch._wire.models import describe_model
from agentscratch._wire.transport import key_in
from agentscratch.client import Client, Model, Usage
from agentscratch.coder.approvals.bash import parse
from agentscratch.coder.config import (
    Config,
    ConfigError,
    Setting,
    applied,
    from_file,
    mistake,
    project_file,
    untrusted,
    user_file,
)
from agentscratch.coder.custom_tools import discover_tools, tool_folders
from agentscratch.coder.files import file_tools
from agentscratch.coder.guides import Warn
from agentscratch.coder.mcp import Connections, expanded
from agentscratch.coder.search import search_tools
from agentscratch.coder.shell import Jobs, clean_env, shell_tool
from agentscratch.coder.subagents import INVESTIGATOR, REVIEWER, SubAgent, subagent_tool
from agentscratch.coder.web import web_tools
from agentscratch.coder.workspace import Workspace
from agentscratch.tools import Tool, Toolbox

Tools = list[Tool[..., Any]]


def key_for(config: Config) -> str | None:
    "The API key, or `None` to leave it to the client."
    name = config.api_key_env or ("ANTHROPIC_API_KEY" if config.provider == "anthropic" else None)
    if name and not config.api_key_env and (key := key_in(os.environ)):  # it may be a token
        return key
    if name and not os.environ.get(name, "").strip():
        demo = "To see the agent at work without one, run: agentscratch code --demo"
        if config.api_key_env:  # not quoted, in case someone has put the key itself there
            name = "the variable that api_key_env names"
        raise ConfigError(f"No API key. Set {name}. {demo}")
    return os.environ[name] if name else None


def headers_for(config: Config) -> dict[str, str]:
    "The headers, with each `${NAME}` taken from the environment."
    try:
        headers = {name: value.strip() for name, value in expanded(config.headers).items()}
        check_headers(headers)
    except ValueError as error:
        problem = f"headers: {str(error).rstrip('.')}."
        raise mistake(config.sources.get("headers", "Config"), problem) from None
    return headers


def client_for(config: Config) -> Client:
    options: dict[str, Any] = {"base_url": config.base_url, "api_key": key_for(config)}
    options |= {"prices": config.prices, "window": config.context_window}
    options |= {"effort": config.effort, "options": config.options, "headers": headers_for(config)}
    options |= {"max_tokens": config.max_tokens} if config.max_tokens else {}
    if config.provider == "anthropic":
        return Client(config.model, thinking=config.thinking, **options)
    if config.model == Config.model and "model" not in config.sources:
        raise ConfigError('provider = "openai" has no default model. Set model as well.')
    from agentscratch.providers import OpenAIClient

    return OpenAIClient(config.model, temperature=config.temperature, **options)


def check_client(client: Client, config: Config) -> list[str]:
    "What the user should know about this client. Raises if it cannot keep to `max_cost`."
    if config.limits.max_cost is not None and describe_model(client).cost(Usage()) is None:
        problem = f"limits.max_cost needs the price of {config.model}, which is not known."
        advice = "Give input and output under [prices], in dollars per million tokens."
        raise mistake(config.sources.get("limits.max_cost", "Config"), f"{problem} {advice}")
    notices = []
    if config.provider == "anthropic" and config.temperature is not None:
        notices.append("temperature is ignored: the anthropic provider does not take it.")
    if config.provider == "openai" and config.thinking:
        notices.append("thinking is ignored: with the openai provider, the server decides.")
    if not describe_model(client).window:
        notices.append(f"Set context_window, so that {config.model} is compacted in time.")
    return notices


# A project may set `max_cost` unasked, so that must not lock out someone whose model has no price.
# The user's own limit is never dropped.
def without_unpriced_limit(client: Model, config: Config, warn: Warn) -> Config:
    "`config`, without a project's `max_cost` if `client` cannot keep to one."
    key, price = "limits.max_cost", describe_model(client).cost
    if not config.project or config.limits.max_cost is None or price(Usage()) is not None:
        return config
    if config.sources.get(key) != str(project_file(config.project)):
        return config
    mine = from_file(user_file())
    warn(f"The project's {key} is ignored: the model has no known price. Set [prices] to apply it.")
    return applied(config, [Setting(key, False, "default"), *(s for s in mine if s.key == key)])


def unused_keywords(config: Config) -> list[str]:
    "A notice for each keyword of `CodingAgent` that a given client makes pointless."
    keys = ["provider", "model", "base_url", "max_tokens", "temperature", "thinking", "prices"]
    keys += ["effort", "options", "headers"]
    given = [key for key in keys if config.sources.get(key) == "CodingAgent"]
    return [f"{key} is ignored, because a client was given. Set it on the client." for key in given]


# A key may be in a variable with an innocent name, so those that `api_key_env` and `headers` name
# are kept from commands and hooks as well.
def shell_options(config: Config) -> dict[str, Any]:
    shell, key = config.shell, [config.api_key_env] if config.api_key_env else []
    named = re.findall(r"\$\{(\w+)\}", " ".join(config.headers.values()))
    return {
        "secret_patterns": [*shell.secret_patterns, *key, *named, "AGENTSCRATCH_CODE_HEADERS"],
        "keep": shell.keep,
        "extra": shell.env,
    }


def hook_environment(config: Config) -> dict[str, str]:
    return clean_env(**shell_options(config))


def is_personal(config: Config) -> bool:
    "Are the user's own guide and skills wanted? A bare `Config()` reads nothing of theirs."
    return config.personal and config.project is not None


def built_in_tools(workspace: Workspace, config: Config, jobs: Jobs | None = None) -> Tools:
    try:
        if is_allowed("shell", config):
            parse("")  # approvals will need this parser: find out now, and not in a paid run
    except ImportError as error:
        raise ConfigError(str(error)) from None
    shell = shell_tool(workspace, jobs=jobs, **shell_options(config))
    web = web_tools(allow_private=config.web.allow_private)
    return [*file_tools(workspace), *search_tools(workspace), shell, *web]


def is_allowed(name: str, config: Config) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in config.allowed_tools)


def subagents_for(config: Config, own: Tools) -> list[SubAgent]:
    "The sub-agents: ours, and the user's, which may replace them."
    team = {each.name: each for each in (INVESTIGATOR, REVIEWER, *config.subagents.values())}
    for name, each in team.items():
        source = config.sources.get(f"subagents.{name}", "Config")
        if Toolbox(own).get(name):
            raise mistake(source, f"subagents.{name}: a tool already has that name.")
        if "todos" in each.tools:
            raise mistake(source, f"subagents.{name}: todos is the main agent's own checklist.")
    return list(team.values())


def outside_tools(mcp: Connections, folders: Iterable[Path], taken: list[str], warn: Warn) -> Tools:
    "The tools of servers and of files, apart from those whose name is taken."
    for server in mcp.status():
        for warning in server.warnings:
            warn(f"MCP server {server.name}: {warning}")
    for each in (each for each in mcp.tools if each.name in taken):
        warn(f"The MCP tool {each.name} is left out. Its name is taken.")
    lent = [each for each in mcp.tools if each.name not in taken]
    found, problems = discover_tools(folders, taken=[*taken, *(each.name for each in lent)])
    for problem in problems:
        warn(problem)
    return [*lent, *found]


def is_for_jobs(candidate: Tool[..., Any]) -> bool:
    return isinstance(getattr(candidate.function, "__self__", None), Jobs)


# A sub-agent borrows its parent's tools, so it cannot have one that is switched off. If that leaves
# it with none, it is not offered.
def subagent_tools(
    team: Sequence[SubAgent], tools: Tools, briefing: str, workspace: Workspace | None = None
) -> Tools:
    "A tool for each sub-agent that can work with `tools`. `briefing` is added to its prompt."
    plain, made = {each.name for each in tools}, []
    for each in team:
        usable = [name for name in each.tools if name in plain | {one.name for one in team}]
        if "shell" in usable and "job" not in usable and any(map(is_for_jobs, tools)):
            usable.append("job")
        reviews = each.name == REVIEWER.name and "read_file" in usable
        if usable or not each.tools:
            each = replace(each, tools=usable, prompt=f"{each.prompt}\n\n{briefing}")
            lent = tools if plain.issuperset(usable) else None
            made.append(subagent_tool(each, tools=lent, diff_of=workspace if reviews else None))
    return made


def unknown_names(config: Config, names: list[str]) -> list[str]:
    "A notice for each tool that the settings name and that does not exist."
    wanted = [("allowed_tools", pattern) for pattern in config.allowed_tools]
    wanted += [
        ("A hook", pattern) for hook in config.hooks if hook.enabled for pattern in hook.tools
    ]
    lost = [(who, p) for who, p in wanted if not any(fnmatchcase(name, p) for name in names)]
    for each in config.subagents.values():
        lost += [(f"subagents.{each.name}", name) for name in each.tools if name not in names]
    off = tuple(f"{name}__" for name, server in config.mcp_servers.items() if not server.enabled)
    lost = [(who, name) for who, name in lost if not name.startswith(off)]
    return [f"{who} names {name!r}, and there is no such tool." for who, name in lost]


def toolbox_for(
    config: Config,
    own: Tools,
    spare: Tools,
    team: list[SubAgent],
    mcp: Connections,
    briefing: str,
    workspace: Workspace,
    warn: Warn,
) -> Toolbox:
    """The tools to offer: our `own`, those of servers and files, and one for each sub-agent.

    Approvals know tools by name. So names are handed out before `allowed_tools` is applied:
    switching off `memory` must not free its name, and the trust that goes with it, for a stranger.
    The `spare` tools give way to any of the same name, which a user's settings may already rely on.
    """
    project, taken = config.project, [each.name for each in own] + [each.name for each in team]
    request = untrusted(project) if project else None  # `config` may have been loaded long ago
    if request and not config.notices:
        warn("The project has changed since you trusted it, so its tool files are ignored.")
    folders = tool_folders(project, trusted=not request) if project else []
    others = outside_tools(mcp, folders, taken, warn)
    taken += [each.name for each in others]
    for notice in unknown_names(config, [*taken, "job", "use_skill", "show_diff"]):
        warn(notice)
    tools = [each for each in own + others if is_allowed(each.name, config)]
    tools += [each for each in spare if each.name not in taken]
    team = [each for each in team if is_allowed(each.name, config)]
    return Toolbox(tools + subagent_tools(team, tools, briefing, workspace))
