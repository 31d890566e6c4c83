"""Read the course's live switch, model and spending cap.

A few values decide whether a lesson spends money, on what, and how much. They come from `[course]`
in `settings.ini`, and environment variables override them. With money at stake we never guess: a
cap that is silently ignored because it was typed `maxcost` is worse than an error.

The defaults spend nothing. A blank `model` stands for the library's default, which only
`agentscratch.client` names. `FORMAT` is the version of the section's layout: a working folder
outlives the package that made it, so a later release must be able to tell which layout it is
reading.
"""

import configparser
import difflib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from agentscratch._runtime.text import decode
from agentscratch._wire.transport import is_usable_url

FORMAT = 1


@dataclass(frozen=True)
class Settings:
    "What the lessons run on."

    live: bool = False
    model: str = ""
    max_cost: float = 1.0
    endpoint: str = ""
    prices: tuple[float, float] | None = None

    @property
    def local(self) -> bool:
        "Whether to run the small model on this computer. An endpoint may have one of that name."
        return self.model.lower().rstrip(".") == "local" and not (self.live and self.endpoint)


class SettingsError(ValueError):
    "The settings cannot be used. The message says where, and what to change."


# Each key has a small parser. When it refuses a value, it says what it expected.
def _switch(text: str) -> bool:
    if text.lower() not in configparser.ConfigParser.BOOLEAN_STATES:
        raise ValueError("true or false")
    return configparser.ConfigParser.BOOLEAN_STATES[text.lower()]


def _model(text: str) -> str:
    if not re.fullmatch(r"[\w.:@/+~-]+", text, re.ASCII):
        raise ValueError("a model's id, without spaces, or nothing for the default")
    return text


# `float` alone would accept `nan`, and a cap of `nan` is never reached.
def _dollars(text: str) -> float:
    if not re.fullmatch(r"\$?(\d+\.?\d*|\.\d+)", text, re.ASCII):
        raise ValueError("an amount in dollars, such as 2 or 0.50")
    return float(text.removeprefix("$"))


def _endpoint(text: str) -> str:
    if not is_usable_url(text) or re.search(r"[\s?#]", text) or urlsplit(text).username:
        raise ValueError("a plain address, such as http://localhost:11434/v1")
    return text


def _prices(text: str) -> tuple[float, float]:
    text = "0 0" if text.lower() in ("free", "0") else text
    gap = r"[\s,/]+" if "." in text else r"\s*/\s*|,?\s+"  # in 0,15 the comma is a decimal point
    try:
        first, second = re.split(gap, text)
        return _dollars(first), _dollars(second)
    except ValueError:
        expected = "free, or dollars per million input and output tokens, such as 0.15, 0.60"
        raise ValueError(expected) from None


# The file and the environment share the parsers. `where` is what the error will blame. Quotes
# around a value are forgiven, and a blank value counts as not set.
_PARSERS: dict[str, Callable[[str], Any]] = {
    "live": _switch,
    "model": _model,
    "max_cost": _dollars,
    "endpoint": _endpoint,
    "prices": _prices,
}


def _parse(key: str, text: str, where: str) -> dict[str, Any]:
    text = text.strip().strip("\"'")
    try:
        return {key: _PARSERS[key](text)} if text else {}
    except ValueError as expected:
        raise SettingsError(f"{where} is {text!r}, but it must be {expected}.") from None


def _resembles(word: str, known: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), list(known), 1, 0.7)), None)


# People edit this file in whatever is to hand. Notepad may add a byte order mark, PowerShell's `>`
# writes UTF-16, and a line pasted from a web page arrives indented, which `configparser` would take
# as the rest of the line above. Every valid value is ASCII, so a comment in some other encoding can
# safely be garbled.
def _read_lines(path: Path) -> list[str]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    return [line.strip() for line in decode(data, errors="replace").splitlines()]


# `[DEFAULT]` holds nbdev's keys. `configparser` normally copies that section into all the others,
# which would make them look like misspellings in ours, so we turn that off.
def _read_sections(path: Path) -> dict[str, Mapping[str, str | None]]:
    parser = configparser.ConfigParser(
        default_section="",
        interpolation=None,
        inline_comment_prefixes=("#", ";"),
        allow_no_value=True,
    )
    try:
        parser.read_file(_read_lines(path), source=path.name)
    except configparser.Error as error:
        raise SettingsError(f"{path}: {' '.join(error.message.split())}") from None
    return {name: dict(parser[name]) for name in parser.sections()}


# A `settings.ini` that belongs to some other project is none of our business, and gives the
# defaults. But one of our keys under the wrong heading is a setting that someone believes to be in
# force.
def _course_section(path: Path) -> Mapping[str, str | None]:
    sections = _read_sections(path)
    for name, section in sections.items():
        if name == "course":
            continue
        if _resembles(name.strip(), ["course"]):
            raise SettingsError(f"{path}: the heading [{name}] should be [course].")
        for key in _PARSERS:
            if key in section and ("course" in sections or name == "DEFAULT"):
                raise SettingsError(f"{path}: {key} is under [{name}]. Move it under [course].")
    return sections.get("course", {})


# The format is checked first, because a newer one would explain any keys that we do not know.
def _from_file(path: Path) -> dict[str, Any]:
    section = dict(_course_section(path))
    version = (section.pop("format", None) or str(FORMAT)).strip("\"'")
    if version != str(FORMAT):
        raise SettingsError(
            f"{path}: format is {version!r}, but this agentscratch reads format {FORMAT}. "
            "Upgrade it, or delete the file and run `agentscratch learn` for a new one."
        )
    values: dict[str, Any] = {}
    for key, text in section.items():
        if key not in _PARSERS:
            meant = _resembles(key, [*_PARSERS, "format"])
            advice = f"Did you mean {meant}?" if meant else f"It takes {', '.join(_PARSERS)}."
            raise SettingsError(f"{path}: [course] has no setting {key!r}. {advice}")
        if text is None:
            raise SettingsError(f"{path}: {key} has no value. Write it as `{key} = ...`.")
        values |= _parse(key, text, f"{path}: {key}")
    return values


# Other programs may have variables with our prefix, so only a near miss is an
# error.
def _from_environment(environ: Mapping[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, text in environ.items():
        prefix, _, key = name.partition("_")
        if prefix != "AGENTSCRATCH" or not (meant := _resembles(key, _PARSERS)):
            continue
        if key != meant.upper():
            raise SettingsError(f"{name} is not a setting. Did you mean {prefix}_{meant.upper()}?")
        values |= _parse(meant, text, f"The environment variable {name}")
    return values


# Jupyter starts a kernel in its notebook's folder, which may be some way below the settings, so we
# walk upwards.
def load_settings(folder: Path | None = None, environ: Mapping[str, str] = os.environ) -> Settings:
    "The nearest `settings.ini` at or above `folder`, overridden by the environment."
    folder = (folder or Path.cwd()).resolve()
    candidates = (parent / "settings.ini" for parent in (folder, *folder.parents))
    path = next(filter(os.path.isfile, candidates), None)
    return Settings(**(_from_file(path) if path else {}) | _from_environment(environ))
