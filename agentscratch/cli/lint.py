"""Explain a saved request or history in plain words.

Someone whose agent has hit a 400 dumps whatever they have to a file: a request, a list of messages,
a log with one of either on each line. This command works out which it is, and says what is wrong.

Windows PowerShell writes UTF-16, and Notepad may add a byte-order mark. JSON and JSON Lines need no
telling apart: we read one value after another until the text ends.
"""

import json
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentscratch.sim.rules.problems import ADVICE, Problem
from agentscratch.sim.rules.request import lint


class _Unreadable(Exception):
    "Why a file cannot be checked, as the rest of a sentence that starts with its name."


def _text(path: Path) -> str:
    try:
        if path.is_dir():
            raise _Unreadable("is a folder. Name a JSON or JSON Lines file.")
        data = path.read_bytes()
        return re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except OSError as fault:
        raise _Unreadable(f"cannot be read: {fault.strerror}.") from None
    except UnicodeDecodeError:
        raise _Unreadable("is not text in UTF-8 or UTF-16. Save it again as UTF-8.") from None


_GAP = re.compile(r"[\s\ufeff]*")


def _values(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while (gap := _GAP.match(text, position)) and gap.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as fault:
            where = f"line {fault.lineno}, column {fault.colno}"
            raise _Unreadable(f"is not JSON or JSON Lines ({where}: {fault.msg}).") from None
        except (ValueError, RecursionError):
            raise _Unreadable("has a number too long, or nesting too deep, to read.") from None
        yield value


# Messages, however they are laid out, make one history. Anything else should be one or more
# requests. A log may wrap each in a record, under `request` or `history`.
def _unwrapped(value: Any) -> Any:
    if isinstance(value, dict) and "messages" not in value:
        return value.get("request", value.get("history", value))
    return value


def _is_request(value: object) -> bool:
    return isinstance(value, dict) and bool(value.keys() & {"messages", "model", "max_tokens"})


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and bool(value.keys() & {"role", "content"})


def _subjects(values: list[Any]) -> list[Any]:
    "The requests or histories among a file's values."
    if not values:
        raise _Unreadable("is empty.")
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    if not values or any(map(_is_message, values)):
        return [values]
    subjects = [_unwrapped(value) for value in values]
    if not any(_is_request(each) or isinstance(each, list) for each in subjects):
        raise _Unreadable('holds no request or history. Expected "messages", or a list of them.')
    return subjects


# Ids and field names from the file end up in the messages. An escape sequence among them could
# redraw the terminal, so whatever is not printable is spelt out.
def _printable(text: str) -> str:
    shown = text if len(text) <= 1000 else f"{text[:1000]}..."
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in shown)


def _describe(problem: Problem, label: str) -> str:
    lead = "The API's words" if problem.severity == "error" else "Found"
    heading = f"{label}{problem.severity} at {problem.path or 'the top level'} [{problem.rule}]"
    paragraphs = (ADVICE[problem.rule], f"{lead}: {_printable(problem.message)}")
    body = (textwrap.fill(p, 96, initial_indent="  ", subsequent_indent="  ") for p in paragraphs)
    return "\n".join([_printable(heading), *body, ""])


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"


def explain(path: Path) -> int:
    "Print the problems in a file. Returns 0 if none is an error, 1 if any is, 2 if unreadable."
    try:
        subjects = _subjects(list(_values(_text(path))))
    except _Unreadable as reason:
        print(_printable(f"{path} {reason}"), file=sys.stderr)
        return 2
    severities = []
    for number, subject in enumerate(subjects, 1):
        for problem in lint(subject):
            print(_describe(problem, f"request {number}: " if len(subjects) > 1 else ""))
            severities.append(problem.severity)
    checked = _count(len(subjects), "request")
    if len(subjects) == 1 and isinstance(subjects[0], list):
        checked = f"a history of {_count(len(subjects[0]), 'message')}"
    found = " and ".join(_count(severities.count(kind), kind) for kind in ("error", "warning"))
    print(f"Checked {checked}: {found}.")
    return int("error" in severities)
