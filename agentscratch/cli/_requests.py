"""Read a file of saved requests or messages, for `lint` and `view`.

Someone whose agent has hit a 400 dumps whatever they have: a request, a list of messages, or a log
with one of either on each line.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentscratch._runtime.text import decode


class Unreadable(Exception):
    "Why a file cannot be used, as the rest of a sentence that starts with its name."


def _text(path: Path) -> str:
    try:
        if path.is_dir():
            raise Unreadable("is a folder. Name a JSON or JSON Lines file.")
        return re.sub(r"\r\n?", "\n", decode(path.read_bytes()))
    except OSError as fault:
        raise Unreadable(f"cannot be read: {fault.strerror}.") from None
    except UnicodeDecodeError:
        raise Unreadable("is not text in UTF-8 or UTF-16. Save it again as UTF-8.") from None


_GAP = re.compile(r"[\s\ufeff]*")


def _values(text: str) -> Iterator[Any]:
    "One JSON value after another, so that JSON and JSON Lines need no telling apart."
    decoder, position = json.JSONDecoder(), 0
    while (gap := _GAP.match(text, position)) and gap.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as fault:
            where = f"line {fault.lineno}, column {fault.colno}"
            raise Unreadable(f"is not JSON or JSON Lines ({where}: {fault.msg}).") from None
        except (ValueError, RecursionError):
            raise Unreadable("has a number too long, or nesting too deep, to read.") from None
        yield value


def _unwrapped(value: Any) -> Any:
    "A log may wrap each request in a record, under `request` or `history`."
    if isinstance(value, dict) and "messages" not in value:
        return value.get("request", value.get("history", value))
    return value


def _is_request(value: object) -> bool:
    return isinstance(value, dict) and bool(value.keys() & {"messages", "model", "max_tokens"})


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and bool(value.keys() & {"role", "content"})


def _subjects(values: list[Any]) -> list[Any]:
    "Messages, however they are laid out, make one history. Anything else should be requests."
    if not values:
        raise Unreadable("is empty.")
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    if not values or any(map(_is_message, values)):
        return [values]
    subjects = [_unwrapped(value) for value in values]
    if not any(_is_request(each) or isinstance(each, list) for each in subjects):
        raise Unreadable('holds no request or history. Expected "messages", or a list of them.')
    return subjects


def read_requests(path: Path) -> list[Any]:
    "The requests (dicts) or histories (lists) in a file."
    return _subjects(list(_values(_text(path))))
