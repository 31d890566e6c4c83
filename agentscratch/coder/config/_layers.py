"""Turn a file, the environment or some flags into single settings, and name each mistake."""

import math
import os
import tomllib
from collections.abc import Iterable, Mapping
from configparser import ConfigParser
from contextlib import suppress
from dataclasses import MISSING, dataclass, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from agentscratch._runtime.failures import ToolError
from agentscratch._runtime.text import decode, printable
from agentscratch.client import Prices
from agentscratch.coder.config._settings import KEYS, NAMED, TABLES, Config, ConfigError
from agentscratch.coder.files.textfiles import read_bytes
from agentscratch.coder.hooks import Hook


@dataclass(frozen=True)
class Setting:
    "One value, as it was written. Its key is like `model`, `limits.max_steps` or `hooks`."

    key: str
    value: Any
    source: str


def mistake(source: str, problem: object) -> ConfigError:
    return ConfigError(printable(f"{source}: {problem}"))


def names_in(record: Any) -> list[str]:
    return [each.name for each in fields(record)]


# In TOML, a key belongs to the last `[table]` above it. So a line added at the end of a file is
# often spelt correctly and in the wrong place, and we look for both kinds of mistake.
_HOMES = dict.fromkeys(["version", *KEYS], "at the top of the file, before any [table]") | {
    name: f"under [{table}]" for table, record in TABLES.items() for name in names_in(record)
}
# The tables whose keys are the user's own cannot have these. The ones left out are ordinary names
# for a variable or a header. The newer ones are left out because a valid file may have them there.
_NEWER = {"allowed_commands", "personal", "writable"}
_MISPLACED = _HOMES.keys() - _NEWER - {"effort", "options", "headers"}
_ALSO_OPTIONS = {"mcp_servers", "provider", "temperature", "thinking", "version"}  # in some API


def check_keys(keys: Iterable[str], known: list[str], table: str = "") -> None:
    for key in (str(key) for key in keys if key not in known):
        near = get_close_matches(key.lower(), [*known, *_HOMES], n=1)
        if key == "api_key":
            advice = "Keep the key in an environment variable, and name that in api_key_env."
        elif key in _HOMES:
            advice = f"It belongs {_HOMES[key]}."
        elif near and near[0] in known:
            advice = f"Did you mean {near[0]}?"
        elif near:
            advice = f"Did you mean {near[0]}, {_HOMES[near[0]]}?"
        else:
            advice = f"The keys here are: {', '.join(known)}."
        raise ValueError(f"{table}{'.' * bool(table)}{key} is not a setting. {advice}")


# A layer is taken apart into single settings, so that each can be judged, and can remember its
# source. In flags, `None` means "not given", and a key may be dotted.
def _split(key: str, value: Any) -> list[tuple[str, Any]]:
    if key == "hooks":
        if not isinstance(value, list | tuple):
            raise ValueError("hooks must be a list of tables. Start each with [[hooks]].")
        return [(key, hook) for hook in value]
    if key not in TABLES and key not in NAMED:
        return [(key, value)]
    if key in TABLES and isinstance(value, TABLES[key]):
        value = {name: False if item is None else item for name, item in vars(value).items()}
    if not isinstance(value, Mapping):
        raise ValueError(f"{key} must be a table, as in [{key}{'.NAME' * (key in NAMED)}].")
    if key in TABLES:
        check_keys(value, names_in(TABLES[key]), key)
    return [(f"{key}.{name}", item) for name, item in value.items()]


def settings_in(table: Mapping[str, Any], source: str) -> list[Setting]:
    pairs = []
    try:
        for dotted, value in table.items():
            key, dot, name = dotted.partition(".")
            check_keys([key], KEYS)
            pairs += [] if value is None else _split(key, {name: value} if dot else value)
    except ValueError as error:
        raise mistake(source, error) from None
    return [Setting(key, value, source) for key, value in pairs if value is not None]


def from_file(path: Path) -> list[Setting]:
    "The settings in a TOML file. A missing file has none."
    try:
        data = (read_bytes(path, "It") if os.path.isdir(path.parent) else None) or b""
        table = tomllib.loads(decode(data))
    except UnicodeError:
        raise mistake(str(path), "It is not UTF-8. Save it again as UTF-8.") from None
    except ToolError as error:
        raise mistake(str(path), str(error).split(". ")[0].rstrip(".") + ".") from None
    except (ValueError, RecursionError) as error:
        raise mistake(str(path), f"It is not valid TOML. {error}.") from None
    version = table.pop("version", 1)
    if type(version) is not int or version < 1:
        raise mistake(str(path), "version must be the number 1.")
    if version > 1:
        raise mistake(str(path), f"Its version is {version}, which needs a newer agentscratch.")
    return settings_in(table, str(path))


# A variable is always text. Unless its setting is text too, we read it as TOML would. The prefix
# has `CODE` in it because the course has variables of its own, such as `AGENTSCRATCH_MODEL`.
PREFIX = "AGENTSCRATCH_CODE_"
_TEXT = ["provider", "model", "base_url", "api_key_env", "effort", "approval"]
_TEXT += ["developer_instructions", "user_instructions"]
_SINGLE = [key for key in KEYS if key not in (*TABLES, *NAMED, "hooks")]
_SINGLE += [f"{table}.{name}" for table, record in TABLES.items() for name in names_in(record)]
_VARIABLES = {PREFIX + key.replace(".", "_").upper(): key for key in _SINGLE}


def from_environment(environment: Mapping[str, str]) -> list[Setting]:
    settings = []
    for name in sorted(name for name in environment if name.startswith(PREFIX)):
        if not (key := _VARIABLES.get(name)):
            longer = [each for each in _VARIABLES if each.endswith(name.removeprefix(PREFIX))]
            near = get_close_matches(name, longer or list(_VARIABLES), n=1, cutoff=0)[0]
            raise mistake(name, f"There is no such setting. Did you mean {near}?")
        value: Any = environment[name].strip()
        if key in ("debug", "personal", "thinking"):
            value = ConfigParser.BOOLEAN_STATES.get(value.lower(), value)  # 1, yes, true or on
        elif key not in _TEXT:
            with suppress(ValueError):  # it stays text, and is then refused as the wrong type
                value = tomllib.loads(f"value = {value}")["value"]
        settings += [Setting(key, value, name)] if value != "" else []
    return settings


# Hooks, servers and sub-agents have records that check themselves. TOML has no `None`, so `false`
# turns a limit off. Zero is refused, because to half its writers it means "no limit".
def limit_of(name: str, value: Any) -> Any:
    if value is not False and value == 0:
        raise ValueError(f"{name} must be above 0. For no limit, write false.")
    return None if value is False or value == math.inf else value


def record_of(kind: Any, table: Any, key: str, **given: Any) -> Any:
    if isinstance(table, kind):
        return table
    if not isinstance(table, Mapping):
        check_keys([key.partition(".")[2]] if key.partition(".")[2] in _HOMES else [], [])
        raise ValueError(f"{key} must be a table.")
    check_keys(table, [name for name in names_in(kind) if name not in given], key)
    for inner in (name for name in ("env", "headers") if isinstance(table.get(name), Mapping)):
        check_keys([name for name in table[inner] if name in _MISPLACED], [], f"{key}.{inner}")
    for each in fields(kind):
        if each.default is each.default_factory is MISSING and each.name not in {*table, *given}:
            raise ValueError(f"{key} needs the key {each.name}.")
    try:
        limits = {name: limit_of(name, table[name]) for name in table if name.startswith("max_")}
        return kind(**{**table, **limits, **given})
    except (TypeError, ValueError) as error:
        problem = str(error).removeprefix(f"{given.get('name')}: ")  # the key has the name
        raise ValueError(f"{key}: {problem}") from None


# A later setting replaces an earlier one, with two exceptions. Hooks add up, so that a project
# cannot push out the user's guards. And a server is replaced whole, so that a project's `url` never
# inherits the user's `headers`.
def _new_value(config: Config, key: str, value: Any) -> Any:
    table, _, name = key.partition(".")
    old = getattr(config, table)
    if table == "hooks":
        return (*old, record_of(Hook, value, key))
    if table in NAMED:
        given = {"name": name} if table == "subagents" else {}
        return {**old, name: record_of(NAMED[table], value, key, **given)}
    if table in ("options", "headers") and isinstance(value, Mapping):
        ours = _HOMES.keys() - _NEWER - (_ALSO_OPTIONS if table == "options" else {"version"})
        check_keys([name for name in value if name in ours], [], table)
    if table not in TABLES:
        return record_of(Prices, value, key) if table == "prices" else value
    if key == "shell.env" and isinstance(value, Mapping):
        check_keys([name for name in value if name in _MISPLACED], [], key)
        value = {**old.env, **value}
    try:
        return replace(old, **{name: limit_of(name, value) if table == "limits" else value})
    except (TypeError, ValueError) as error:
        raise ValueError(f"{table}.{error}") from None


def applied(config: Config, settings: Iterable[Setting]) -> Config:
    "`config` with each of `settings` laid over it, in order."
    for each in settings:
        key = f"hooks.{len(config.hooks) + 1}" if each.key == "hooks" else each.key
        try:
            change = {each.key.partition(".")[0]: _new_value(config, each.key, each.value)}
            config = replace(config, **change, sources={**config.sources, key: each.source})
        except ValueError as error:
            raise mistake(each.source, error) from None
    return config
