"""The one error that the user of a session sees."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class SessionError(Exception):
    "A session cannot be found, read or written. The message is meant for the user."


@contextmanager
def explained(doing: str, path: Path) -> Iterator[None]:
    "Turn an `OSError` into a `SessionError` that says what could not be done, and why."
    try:
        yield
    except OSError as error:
        raise SessionError(f"Cannot {doing} {path}: {error.strerror or error}.") from error
