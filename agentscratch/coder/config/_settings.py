"""Everything that can be configured, as one frozen record that checks its own values.

A field's annotation is its rule, and pydantic enforces it strictly: `"10"` is not a number. An
error never quotes the value, which may be a secret.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from types import MappingProxyType
from typing import Annotated, Any, Literal

from pydantic import Field, InstanceOf, JsonValue

from agentscratch._runtime.checks import check_extras
from agentscratch._runtime.records import FieldError, check_fields
from agentscratch._runtime.text import printable
from agentscratch._wire.transport import is_usable_url
from agentscratch.client import DEFAULT_MODEL, Prices
from agentscratch.coder.approvals import ALL_MODES, Rule
from agentscratch.coder.config._formatting import masked, written
from agentscratch.coder.hooks import Hook
from agentscratch.coder.mcp import Server
from agentscratch.coder.shell import SECRET_PATTERNS
from agentscratch.coder.subagents import SubAgent
from agentscratch.stops import Limits


class ConfigError(ValueError):
    "A setting cannot be used. The message is for the user, and says where the setting is."


_IN_WORDS = {
    r"^\S+$": "Each item must be one word, with no spaces",
    r"^[A-Za-z_][A-Za-z0-9_]*$": "A variable's name has letters, digits and _, and no digit first",
    r"^[^\x00]*$": "A value cannot hold the character NUL",
    r"^[^\x00$]+$": "Each item must be a folder, such as ~/.cache, with no variable in it",
    r"^[^/\s]+$": "Each item must be a host, with no spaces and no /",
    r"^\S(.*\S)?$": "It must be a name on one line, with no spaces around it",
    r"^[a-z]+$": "It must be one word in lower case, such as low or high",
    r"^[^\s,]+$": "Each item must be one name or pattern, with no spaces or commas",
}


def _check_and_freeze(record: Any) -> None:
    "See that a frozen dataclass's fields have their types, and cannot be changed in place."
    try:
        check_fields(record)
    except FieldError as error:
        said = _IN_WORDS.get(error.pattern, error.problem)
        raise ConfigError(f"{error.name}: {said}.") from None
    for name, value in vars(record).items():
        if isinstance(value, dict):
            object.__setattr__(record, name, MappingProxyType(value))


Count = Annotated[int, Field(gt=0)]
Word = Annotated[str, Field(pattern=r"^\S+$")]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


@dataclass(frozen=True, kw_only=True)
class Shell:
    "The environment of commands and hooks, and where a sandboxed command may write."

    secret_patterns: Sequence[Word] = SECRET_PATTERNS
    keep: Sequence[Word] = ()
    env: Mapping[Variable, Annotated[str, Field(pattern=r"^[^\x00]*$")]] = field(
        default_factory=dict, repr=False
    )
    writable: Sequence[Annotated[str, Field(pattern=r"^[^\x00$]+$")]] = ()

    def __post_init__(self) -> None:
        _check_and_freeze(self)


@dataclass(frozen=True, kw_only=True)
class Web:
    "What the web tools may reach."

    allow_private: Sequence[Annotated[str, Field(pattern=r"^[^/\s]+$")]] = ()

    def __post_init__(self) -> None:
        _check_and_freeze(self)


@dataclass(frozen=True, kw_only=True)
class Config:
    "A coding agent's settings. `Config()` has the defaults, and `load_config` reads the user's."

    provider: Literal["anthropic", "openai"] = "anthropic"
    model: Annotated[str, Field(pattern=r"^\S(.*\S)?$")] = DEFAULT_MODEL
    base_url: str | None = None
    api_key_env: Variable | None = None
    context_window: Count | None = None
    max_tokens: Count | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    thinking: bool = False
    effort: Annotated[str, Field(pattern=r"^[a-z]+$")] | None = None
    options: Mapping[str, JsonValue] = field(default_factory=dict, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    debug: bool = False
    approval: str = "on-request"
    allowed_commands: Sequence[str] = ()
    allowed_tools: Sequence[Annotated[str, Field(pattern=r"^[^\s,]+$")]] = ("*",)
    developer_instructions: str = ""
    user_instructions: str = ""
    personal: bool = True
    prices: InstanceOf[Prices] | None = None
    limits: InstanceOf[Limits] = Limits(max_steps=100)
    shell: InstanceOf[Shell] = field(default_factory=Shell)
    web: InstanceOf[Web] = field(default_factory=Web)
    hooks: Sequence[InstanceOf[Hook]] = ()
    mcp_servers: Mapping[str, InstanceOf[Server]] = field(default_factory=dict)
    subagents: Mapping[str, InstanceOf[SubAgent]] = field(default_factory=dict)

    # These three are not settings. They say where the settings came from.
    project: Path | None = None  # the folder that it was loaded for
    sources: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    notices: Sequence[str] = ()

    def __post_init__(self) -> None:
        _check_and_freeze(self)
        if self.approval not in ALL_MODES:
            raise ConfigError(f"approval: {self.approval!r} is not one of {', '.join(ALL_MODES)}.")
        for rule in self.allowed_commands:
            try:
                Rule.parse(rule)
            except ValueError as error:
                raise ConfigError(f"allowed_commands: {masked(str(error))}") from None
        if self.base_url is not None and not is_usable_url(self.base_url):
            raise ConfigError("base_url: It must be an http:// or https:// address.")
        try:
            check_extras(self.effort, self.options, self.headers)
        except (TypeError, ValueError) as error:
            raise ConfigError(str(error)) from None

    def rows(self) -> list[tuple[str, str, str]]:
        "Each setting's key, its value with secrets masked, and where that value came from."
        return [_row(self, key, value) for key, value in _values(self).items()]


KEYS = [each.name for each in fields(Config)][:-3]
TABLES: dict[str, Any] = {"limits": Limits, "shell": Shell, "web": Web}  # set key by key
NAMED: dict[str, Any] = {"mcp_servers": Server, "subagents": SubAgent}  # set name by name


def _values(config: Config) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key in KEYS:
        value = getattr(config, key)
        if key == "hooks":
            values |= {f"hooks.{number}": hook for number, hook in enumerate(value, 1)}
        elif key in TABLES or key in NAMED:
            inner = vars(value) if key in TABLES else value
            values |= {f"{key}.{name}": item for name, item in inner.items()}
        else:
            values[key] = value
    return values


def _row(config: Config, key: str, value: Any) -> tuple[str, str, str]:
    if key == "api_key_env" and value and not value.isupper():  # it may be the key itself
        value = "***"
    elif not key.endswith(("_patterns", "_instructions")):
        value = masked(value, key.removeprefix("shell."))
    text = "not set" if value is None else written(value)
    return printable(key), text, printable(config.sources.get(key, "default"))
