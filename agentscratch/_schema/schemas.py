"""Check a hand-written JSON Schema when a tool is made, and arguments when it is called.

One bad tool definition makes the API reject every request, so it is refused at once.
"""

import functools
import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from agentscratch._runtime.checks import check_limits
from agentscratch._schema import dialects
from agentscratch._schema.signatures import fixed_names, read_docstring


def check_options(
    function: object, name: object, options: Mapping[str, object], *, known: Iterable[str]
) -> None:
    if not callable(function):
        raise TypeError(f"A tool is made from a function, not from {function!r:.80}.")
    if unknown := sorted(options.keys() - set(known)):
        raise TypeError(
            f"A tool has no option {unknown[0]!r}. The options are: {', '.join(known)}."
        )
    if not (isinstance(name, str) and re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name)):
        raise ValueError(
            f"A tool's name is 1 to 64 letters, digits, '_' or '-', which {name!r} is not. "
            "Give it one with tool(function, name=...)."
        )
    for option, kind in {"description": str, "read_only": bool, "repeatable": bool}.items():
        if not isinstance(options.get(option, kind()), kind):
            raise TypeError(f"{name}: {option} must be a {kind.__name__}.")
    check_limits(timeout=options.get("timeout"))


def _check_schema(name: str, schema: Any) -> None:
    from jsonschema import SchemaError

    try:
        dialects.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"{name}: bad JSON Schema at {error.json_path}: {error.message}") from None
    if not isinstance(schema, dict) or schema.get("type") != "object":
        raise ValueError(f'{name}: the schema must have "type": "object" at its top level.')
    if mixed := sorted(schema.keys() & {"anyOf", "oneOf", "allOf"}):
        raise ValueError(f"{name}: the API does not allow {mixed[0]} at a schema's top level.")
    for key in schema.get("properties", {}):
        if not re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key):
            raise ValueError(f"{name}: the API does not allow a property named {key!r}.")


# As with a signature, a quoted number or list is unquoted only where the string itself does not
# fit.
class RawSchema:
    "A function that takes, as keyword arguments, whatever a JSON Schema allows."

    def __init__(self, name: str, schema: dict[str, Any], function: Callable[..., Any]) -> None:
        self.schema, self._function = dialects.modernised(schema), function
        _check_schema(name, self.schema)
        self.description = read_docstring(function)[0]
        self._validator = dialects.validator_for(self.schema)

    def bind(self, arguments: dict[str, Any]) -> Callable[[], Any]:
        "The call that `arguments` ask for, ready to run. Raises `ValueError` with what is wrong."
        if fixed := sorted(fixed_names(self._function) & arguments.keys()):
            raise ValueError(f"{fixed[0]}: No such argument")
        errors = list(self._validator.iter_errors(arguments))
        unquoted = dict(arguments)
        for name in {str(error.path[0]) for error in errors if error.path}:
            with suppress(TypeError, ValueError):
                unquoted[name] = json.loads(arguments[name])
        if errors and (errors := list(self._validator.iter_errors(unquoted))):
            said = (f"{e.json_path.removeprefix('$.')}: {e.message:.200}" for e in errors[:5])
            raise ValueError("; ".join(said).replace("$: ", ""))
        return functools.partial(self._function, **unquoted)
