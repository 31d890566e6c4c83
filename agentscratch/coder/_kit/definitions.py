"""Definitions come from config files, so each mistake must be named when it is read.

The likeliest slip is `tools="grep"`, which Python would happily read as four tools of one letter
each.
"""

import re
from collections.abc import Iterable
from typing import Any

from agentscratch._plumbing.checks import check_limits
from agentscratch.tools import Toolbox


def check_definition(fields: dict[str, Any]) -> None:
    name, tools = fields["name"], fields["tools"]
    if not (isinstance(name, str) and re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name)):
        raise ValueError(
            f"A sub-agent's name is 1 to 64 letters, digits, '_' or '-', not {name!r}."
        )
    for key in ("description", "prompt"):
        if not (isinstance(fields[key], str) and fields[key].strip()):
            raise ValueError(f"{name}: {key} must be some text, not {fields[key]!r}.")
    if not (isinstance(tools, list | tuple) and all(isinstance(each, str) for each in tools)):
        raise TypeError(f'{name}: tools must be a list of names, like ["grep"], not {tools!r:.80}.')
    check_limits(whole=True, zero=False, **{f"{name}: max_steps": fields["max_steps"]})
    check_limits(whole=False, zero=False, **{f"{name}: max_seconds": fields["max_seconds"]})


# A misspelt tool would leave a sub-agent quietly unable to do its job. Its own name is allowed, for
# one that hands on part of its task.
def check_known(name: str, wanted: Iterable[str], tools: Toolbox) -> None:
    if unknown := [each for each in wanted if each != name and not tools.get(each)]:
        names = ", ".join(each.name for each in tools) or "none"
        raise ValueError(f"{name}: there is no tool {unknown[0]!r}. The tools are: {names}.")
