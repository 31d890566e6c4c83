"""Check that the fields of a record, from a file or from a caller, have their declared types.

A dataclass takes whatever it is given, so `enabled="no"` would count as true and `args="-v"` as two
arguments. pydantic checks each value against its annotation, strictly: `"10"` is not a number. A
message never quotes the value, which may be a secret.
"""

import dataclasses
import math
from collections.abc import Mapping
from functools import cache
from typing import Any


class FieldError(ValueError):
    "A field is missing or wrong. If it had to match a regular expression, that is `pattern`."

    def __init__(self, name: str, problem: str, pattern: str = "") -> None:
        super().__init__(name, problem, pattern)
        self.name, self.problem, self.pattern = name, problem, pattern

    def __str__(self) -> str:
        return f"{self.name}: {self.problem}."


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _checked(name: str, kind: Any, value: Any) -> Any:
    from pydantic import ValidationError

    try:
        return _adapter(kind).validate_python(value, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "sequence_str":
            raise FieldError(name, 'It must be a list, such as ["a", "b"]') from None
        raise FieldError(name, first["msg"], first.get("ctx", {}).get("pattern", "")) from None


def check_record(record: Any, kinds: Mapping[str, Any]) -> None:
    "Raise `FieldError` unless `record` has each of these fields. Any others are ignored."
    for name, kind in kinds.items():
        if not isinstance(record, dict) or name not in record:
            raise FieldError(name, "It is missing")
        _checked(name, kind, record[name])


def check_fields(record: Any) -> None:
    """For a dataclass's `__post_init__`: check each field, and that each timeout is usable.

    Lists become tuples and dicts are copied, so that the caller cannot change a checked record.
    """
    for field in dataclasses.fields(record):
        given = getattr(record, field.name)
        value: Any = dict(given) if isinstance(given, Mapping) else given
        _checked(field.name, field.type, value)
        if field.name.endswith("timeout") and not 0 < value < math.inf:
            raise ValueError(f"{field.name} must be a number of seconds above 0, not {value}.")
        object.__setattr__(record, field.name, tuple(value) if isinstance(value, list) else value)
