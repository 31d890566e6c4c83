"""Turn whatever a tool returns into text that the API accepts and a model can read.

A Python string can hold half of a UTF-16 pair, a *lone surrogate*. File names that are not UTF-8
arrive that way. The API rejects a request that contains one, and would go on rejecting it for as
long as it stayed in the history.
"""

import dataclasses
import json
import re
import reprlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, time
from enum import Enum
from typing import Any

from agentscratch._runtime.failures import report
from agentscratch._runtime.text import decode
from agentscratch._wire.media import media_type_of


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


_UNREADABLE = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\udc80-\udcff]")


# A program's output may have a stray byte, or a NUL after each name, and still be worth reading.
def is_binary(data: bytes) -> bool:
    "Is this a known kind of file that is not text, or is over a quarter of its start unreadable?"
    start = data[:8192].decode("utf-8", "surrogateescape")
    return bool(media_type_of(data)) or 4 * len(_UNREADABLE.findall(start)) > len(start)


def _shown(data: bytes) -> str:
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        with suppress(UnicodeDecodeError):
            return decode(data)
    if len(data) > 64 and is_binary(data):  # fewer take no more room than the note
        return f"[{len(data):,} bytes of {media_type_of(data) or 'binary'} data, not shown.]"
    return data.decode("utf-8", "backslashreplace")


def _unwrap(value: Any) -> Any:
    if isinstance(value, bytes | bytearray | memoryview):
        return _shown(bytes(value))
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
