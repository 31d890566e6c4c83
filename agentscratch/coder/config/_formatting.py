"""Put a value on one line that a terminal will not obey, with or without its secrets.

A project's settings are a stranger's text. A line break or an escape code in one could hide the
line that matters, so each is spelt out.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from agentscratch._runtime.text import printable


def written(value: Any) -> str:
    "`value` on one line, much as TOML has it, with nothing left out."
    if isinstance(value, Mapping):
        keys = [k if re.fullmatch(r"[\w-]+", k, re.ASCII) else written(k) for k in value]
        pairs = (f"{key} = {written(item)}" for key, item in zip(keys, value.values(), strict=True))
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(written, value)) + "]"
    return printable(json.dumps(value, ensure_ascii=False, default=str))


# People paste their settings into bug reports. Every value under `env` or `headers` is hidden,
# unless it only names a variable. In other text we can only look for the usual shapes: a URL's
# password and query, and whatever follows a word such as `token`.
_WORD = r"(?:key|token|secret|password|passwd)"
_SECRETS = re.compile(
    rf"""(://)[^/\s]*(?=@) | (://[^\s?]*\?)[^\s"']+
       | (\bbearer\s+ | {_WORD}["']?[=:]\s*["']? | --[\w-]*{_WORD}\s+["']?)[^\s"']+""",
    re.IGNORECASE | re.VERBOSE,
)


def masked(value: Any, name: str = "") -> Any:
    "`value` as plain data, with `***` for its secrets. `name` is its key, or the flag before it."
    if is_dataclass(value):
        given = [f for f in fields(value) if getattr(value, f.name) != f.default]
        kept = [f.name for f in given if f.default_factory is MISSING or getattr(value, f.name)]
        value = {key: getattr(value, key) for key in kept}
    if isinstance(value, Mapping) and name in ("env", "headers"):
        return {
            k: v if re.fullmatch(r"(Bearer )?\$\{\w+\}", str(v)) else "***"
            for k, v in value.items()
        }
    if isinstance(value, Mapping):
        return {key: masked(item, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked(item, str(value[i - 1]) if i else "") for i, item in enumerate(value)]
    if isinstance(value, str) and re.fullmatch(rf"[\w-]*{_WORD}", name, re.IGNORECASE):
        return "***"
    if isinstance(value, str):
        return _SECRETS.sub(lambda found: (found[1] or found[2] or found[3]) + "***", value)
    return value
