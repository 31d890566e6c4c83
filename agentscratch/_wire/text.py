"""Turn whatever a tool returns into text that the API accepts and a model can read.

A Python string can hold half of a UTF-16 pair, a *lone surrogate*. File names that are not UTF-8
arrive that way. The API rejects a request that contains one, and would go on rejecting it for as
long as it stayed in the history.
"""

import dataclasses
import json
import reprlib
from collections.abc import Iterator, Mapping
from datetime import date, time
from enum import Enum
from typing import Any

from agentscratch._runtime.failures import report


def valid_text(text: str) -> str:
    "`text` with each lone surrogate replaced."
    if text.isascii():
        return str.__str__(text)
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


# `plain` makes a fresh copy out of JSON's own types, so nothing in a history is shared with the
# code that supplied it.
def plain(value: Any) -> Any:
    "A copy of `value` made of dicts, lists, valid strings, finite numbers, booleans and `None`."
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, str):
        return valid_text(value)
    if isinstance(value, float):
        return value if value - value == 0 else str(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    if isinstance(value, list | tuple | Iterator):
        return [plain(item) for item in value]
    return plain(_unwrap(value))


def _unwrap(value: Any) -> Any:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode("utf-8", "backslashreplace")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, type):
        return str(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_dump"):
        return value.model_dump()
    if type(value).__name__ in ("Row", "Record") and hasattr(value, "keys"):  # from a database
        return dict(value)
    return str(value)


# Showing a value can fail too, as when a database cursor is read late.
def as_text(value: object) -> str:
    "A string as it is, and a structure as JSON. Never blank."
    try:
        simple = plain(value)
        if simple is None or isinstance(simple, str):
            return simple if simple and simple.strip() else "(no output)"
        return json.dumps(simple, ensure_ascii=False)
    except RecursionError:  # it contains itself
        return valid_text(reprlib.repr(value))
    except Exception as error:  # "it failed" would invite the model to repeat a side effect
        return valid_text(f"The tool ran, but its output cannot be shown: {report(error)}")
