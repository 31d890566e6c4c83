"""The agent of `agentscratch code`, with nothing that reaches outside its trial.

Hooks, servers and the web tools run outside the sandbox, and memory would carry one trial's
findings into the next, so they are all left out. Nobody is there to approve a call, so every
question gets a yes, and only plainly destructive commands are refused. The file tools are confined
to the trial's folder instead, and the trial puts each command in its sandbox.
"""

import hashlib
import os
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from agentscratch import Agent, Model
from agentscratch._wire.models import describe_model
from agentscratch.coder.agent import CodingAgent
from agentscratch.coder.approvals import Answer
from agentscratch.coder.config import (
    Config,
    ConfigError,
    Setting,
    applied,
    from_environment,
    from_file,
    settings_in,
    user_file,
)
from agentscratch.coder.from_config import is_allowed
from agentscratch.evals.tasks import EvalError
from agentscratch.evals.trials import Setup

LEFT_OUT = ("hooks", "mcp_servers", "web", "approval", "debug")
TOOLS = (
    *("read_file", "write_file", "edit", "apply_patch", "list_dir", "glob", "grep", "shell"),
    *("todos", "codebase_investigator", "code_reviewer"),
)


def isolated(settings: list[Setting], folder: Path, client: Model | None = None) -> Agent:
    try:
        config = applied(Config(), settings)
        tools = [name for name in (*TOOLS, *config.subagents) if is_allowed(name, config)]
        config = replace(config, approval="auto", allowed_tools=tools)
        agent = CodingAgent(folder, client=client, config=config, ask=lambda _: Answer(allow=True))
    except ConfigError as error:
        raise EvalError(str(error).replace("code --demo", "eval --offline")) from None
    agent.session.close()  # before it has written anything
    agent.workspace.confined = True
    return agent


# A results file records the settings, with secrets masked. An address from the environment is not
# among them, so we add its hash.
def coding_agent(
    config: str | os.PathLike[str] | None = None,
    *,
    name: str | None = None,
    client: Model | None = None,
    **overrides: Any,
) -> Setup:
    """The coding agent with the settings in the file `config`, or with none, the user's own.

    A `client` replaces the one that the settings describe, and all trials share it.
    """
    import_module("tree_sitter_bash")  # if this is missing, say so now, and not as failed trials
    path = Path(config or user_file()).expanduser()
    if config and not path.is_file():
        raise EvalError(f"There is no configuration file {path}.")
    try:
        found = from_file(path) + ([] if config else from_environment(os.environ))
        found += settings_in(overrides, "The options")
        settings = [each for each in found if each.key.partition(".")[0] not in LEFT_OUT]
        whole = applied(Config(), settings)
    except ConfigError as error:
        raise EvalError(str(error)) from None
    facts = {key: value for key, value, source in whole.rows() if source != "default"}
    variable = f"{whole.provider.upper()}_BASE_URL"
    if not (client or whole.base_url) and (address := os.environ.get(variable)):
        facts[variable] = hashlib.sha256(address.encode()).hexdigest()[:16]
    name = name or describe_model(client).name or whole.model
    return Setup(name, partial(isolated, settings, client=client), settings={"config": facts})
