"""Layer the user's, the project's, the environment's and the command line's settings.

A project's arrive by `git clone`. We list those that are harmless, so that a new setting needs
trust until someone decides otherwise. The user agrees to a text, and any change to it
withdraws the trust.
"""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agentscratch._runtime.text import printable
from agentscratch.coder.config._formatting import written
from agentscratch.coder.config._layers import (
    Setting,
    applied,
    from_environment,
    from_file,
    settings_in,
)
from agentscratch.coder.config._paths import project_file, user_file
from agentscratch.coder.config._settings import Config, ConfigError
from agentscratch.coder.config._trust import store_fingerprint, stored_fingerprint, tool_files


def is_harmless(setting: Setting, mine: Config) -> bool:
    "May a project lay this setting over the user's own without asking?"
    key, theirs = setting.key, applied(mine, [setting])
    if key == "developer_instructions":
        return not mine.developer_instructions
    if key == "approval":
        stricter = () if mine.approval in ("never", "plan") else ("plan", "on-request")
        return theirs.approval in (mine.approval, "never", *stricter)
    if key == "allowed_commands":
        return set(theirs.allowed_commands) <= set(mine.allowed_commands)
    if key == "allowed_tools":
        return "*" in mine.allowed_tools or set(theirs.allowed_tools) <= set(mine.allowed_tools)
    if key in ("limits.max_steps", "limits.max_input_tokens", "limits.max_cost"):
        old, new = (getattr(each.limits, key.removeprefix("limits.")) for each in (mine, theirs))
        return old is None or (new is not None and new <= old)
    return False


@dataclass(frozen=True)
class Untrusted:
    "What a project wants and has not been granted. Show `text`, and `accept` if the user agrees."

    project: Path
    text: str
    names: tuple[str, ...] = field(repr=False)  # its keys and files, for a one-line notice

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    def accept(self) -> None:
        "Trust what `text` shows, and nothing that has changed since."
        store_fingerprint(self.project, self.fingerprint)


def still_to_ask(project: Path, wanted: list[Setting]) -> Untrusted | None:
    files = tool_files(project)
    lines = [f"{printable(each.key)} = {written(each.value)}" for each in wanted]
    lines += [f"run {printable(name)} (SHA-256 {digest})" for name, digest in files.items()]
    heading = f"The project in {printable(str(project))} asks for:"
    warning = "Settings and tool files can run code as you, and send your keys and files elsewhere."
    text = "\n".join([heading, *(f"  {line}" for line in lines), warning])
    names = dict.fromkeys(map(printable, [*(each.key for each in wanted), *files]))
    request = Untrusted(project, text, tuple(names))
    return request if lines and stored_fingerprint(project) != request.fingerprint else None


def from_files(cwd: str | os.PathLike[str]) -> tuple[Config, Untrusted | None]:
    "The user's and the project's settings together, and what was left out of them."
    project = Path(os.path.realpath(os.path.expanduser(cwd)))
    if not os.path.isdir(project):
        raise ConfigError(f"{os.fspath(cwd)!r} is not a folder.")
    mine = applied(Config(project=project), from_file(user_file()))
    theirs = from_file(project_file(project))
    harmless = [each for each in theirs if is_harmless(each, mine)]
    request = still_to_ask(project, [each for each in theirs if each not in harmless])
    return applied(mine, harmless if request else theirs), request


def untrusted(cwd: str | os.PathLike[str] = ".") -> Untrusted | None:
    "What the project in `cwd` wants that the user has not agreed to, if anything."
    return from_files(cwd)[1]


def load_config(
    cwd: str | os.PathLike[str] = ".", *, overrides: Mapping[str, Any] | None = None
) -> Config:
    "The settings for working in `cwd`: the user's, the project's, the environment, `overrides`."
    config, request = from_files(cwd)
    if request:
        ignored = f"Ignored until you trust this project: {', '.join(request.names)}."
        advice = "To review them, start `agentscratch code` there in a terminal."
        config = replace(config, notices=[f"{ignored} {advice}"])
    config = applied(config, from_environment(os.environ) + settings_in(overrides or {}, "flags"))
    missing = [
        f"shell.writable: {printable(name)} has no effect until it exists as a folder."
        for name in config.shell.writable
        if not os.path.isdir(os.path.join(config.project or "", os.path.expanduser(name)))
    ]
    return replace(config, notices=[*config.notices, *missing])
