"""The tools that every loop is given. Each notes its calls in `CALLS`."""

import os
import time
from dataclasses import dataclass
from datetime import date
from enum import Enum
from typing import Any, Literal

CALLS: list[str] = []


def _note(name: str, *arguments: object) -> None:
    CALLS.append(f"{name}({', '.join(map(repr, arguments))})")


class Colour(Enum):
    "A colour."

    RED = "red"


@dataclass
class Point:
    "A place on a line."

    x: int


def read(page: int, size: int = 1000) -> str:
    "Read a page of `size` characters."
    _note("read", page)
    return (f"Line of page {page}.\n" * size)[:size]


def nap(number: int) -> str:
    "Wait for a fifth of a second."
    _note("nap", number)
    time.sleep(0.2)
    return "Awake."


def write(path: str, text: str = "") -> str:
    "Write a file."
    _note("write", path, text)
    return f"Wrote {path}."


def poll(job: int) -> str:
    "Say how far a job has come."
    _note("poll", job)
    return f"{len(CALLS)}% done"


def convert(count: int, numbers: list[int], text: str) -> str:
    "Take three types."
    _note("convert", count, numbers, text)
    return "Taken."


def choose(a: int | None, m: Literal["x", "y"], c: bool = False) -> str:
    "Take a nullable number, a choice and a flag."
    _note("choose", a, m, c)
    return "Taken."


def paint(colour: Colour, day: date, point: Point) -> str:
    "Take three objects."
    _note("paint", *(type(each).__name__ for each in (colour, day, point)))
    return "Taken."


def give(kind: str) -> Any:
    "Return an awkward value."
    _note("give", kind)
    values = {"none": None, "dict": {"a": 1}, "dataclass": Point(1), "bytes": b"caf\xc3\xa9"}
    return (values | {"surrogate": os.fsdecode(b"caf\xe9")})[kind]


def fail(how: str) -> str:
    "Go wrong."
    _note("fail", how)
    if how == "hang":
        time.sleep(30)
    errors = {"bare": ValueError(), "exit": SystemExit(1), "interrupt": KeyboardInterrupt()}
    raise errors.get(how, RuntimeError("The disk is full."))
