"""Make a record of settings refuse a value of the wrong type as soon as it is built.

A dataclass takes whatever it is given, so `enabled="no"` would count as true and `args="-v"` as two
arguments. pydantic can check a value against an annotation. The message leaves the value out, since
it may be a token.
"""

import dataclasses
import math
from typing import Any


def check_fields(record: Any) -> None:
    "Raise `ValueError` unless each field has its declared type, and each timeout is usable."
    from pydantic import TypeAdapter, ValidationError

    for field in dataclasses.fields(record):
        declared: Any = field.type
        try:
            value: Any = TypeAdapter(declared).validate_python(
                getattr(record, field.name), strict=True
            )
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{field.name}: {first['msg']}.") from None
        if field.name.endswith("timeout") and not 0 < value < math.inf:
            raise ValueError(f"{field.name} must be a number of seconds above 0, not {value}.")
        # Lists and dicts are copied, so that the caller cannot change a checked record.
        object.__setattr__(record, field.name, tuple(value) if isinstance(value, list) else value)


# What another program prints may be passed on to the user. It must not be able to steer their
# terminal, so control characters are taken out.
def printable(text: str) -> str:
    "`text` with no control characters but newlines and tabs."
    return "".join(c for c in text if c.isprintable() or c in "\n\t")
