"""A JSON Schema for any reasonable function, and real Python values from a model's JSON."""

import functools
import inspect
import json
import re
import sys
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from agentscratch._wire.text import plain

if TYPE_CHECKING:
    from pydantic import TypeAdapter

EMPTY = inspect.Parameter.empty


# The name, docstring and annotations of a partial or a decorated function live underneath it.
def _layers(function: Any) -> list[Any]:
    "`function`, and what it wraps through partials and decorators, from the outside in."
    if isinstance(function, functools.partial):
        return [function, *_layers(function.func)]
    inner = getattr(function, "__wrapped__", None)
    return [function, *_layers(inner)] if inner else [function]


def inherited(function: Any, attribute: str, default: Any) -> Any:
    "The outermost value of an attribute among those layers."
    useless = (None, "", functools.partial.__doc__)
    values = (getattr(layer, attribute, None) for layer in _layers(function))
    return next((value for value in values if value not in useless), default)


def name_of(function: Any) -> str:
    return str(inherited(function, "__name__", type(_layers(function)[-1]).__name__))


def _definition(function: Any) -> Any:
    core = _layers(function)[-1]
    is_object = not (inspect.isroutine(core) or inspect.isclass(core))
    return inspect.unwrap(type(core).__call__) if is_object else core


def fixed_names(function: Any) -> set[str]:
    "The keyword arguments that partials have fixed."
    partials = [layer for layer in _layers(function) if isinstance(layer, functools.partial)]
    return {name for partial in partials for name in partial.keywords}


# From Python 3.14, reading a signature evaluates all its annotations, unless we ask for an unknown
# name to be left as a reference.
def _signature(function: Any) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def _offered(function: Any) -> list[inspect.Parameter]:
    "The parameters left for a model to fill: not those a partial has fixed, nor a method's `self`."
    fixed = fixed_names(function)
    parameters = list(_signature(function).parameters.values())
    if parameters and parameters[0].name == "self" and parameters[0].annotation is EMPTY:
        fixed.add("self")
    return [parameter for parameter in parameters if parameter.name not in fixed]


# Annotations are resolved one at a time, so that an error can name its parameter and a return type
# that exists only for the type checker does no harm.
def _annotation(parameter: inspect.Parameter, function: Any) -> Any:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise TypeError("*args and **kwargs have no names to fill in.")
    if not re.fullmatch(r"[a-zA-Z0-9_]{1,64}", parameter.name):
        raise TypeError("the API allows only names of up to 64 ASCII characters.")
    if parameter.annotation is EMPTY:
        if type(parameter.default) in (bool, int, float, str):
            return type(parameter.default)
        raise TypeError(f"it needs a type annotation, such as `{parameter.name}: str`.")
    definition = _definition(function)
    module = getattr(sys.modules.get(definition.__module__), "__dict__", {})
    owner = inherited(function, "__self__", _layers(function)[-1])
    holder = type("holder", (), {"__annotations__": {"it": parameter.annotation}})
    names = {**vars(type(owner)), **getattr(definition, "__globals__", module)}
    try:
        return typing.get_type_hints(holder, names, {}, include_extras=True)["it"]
    except (NameError, AttributeError, SyntaxError) as error:
        raise TypeError(f"{error}. Define or import the type at the module's top level.") from None


# Each parameter gets a pydantic adapter of its own. One model for the whole signature would be
# shorter, but would choke on names that pydantic reserves, such as `model_config` or `_id`.
@dataclass(frozen=True)
class _Parameter:
    adapter: "TypeAdapter[Any]"
    default: Callable[[], Any] | None  # None when the parameter is required
    positional: bool
    notes: dict[str, Any]  # what the schema says besides the type


def _parameter(parameter: inspect.Parameter, function: Any) -> _Parameter:
    from pydantic import PydanticUserError, TypeAdapter
    from pydantic.fields import FieldInfo

    kind, value = _annotation(parameter, function), parameter.default
    texts = [extra for extra in getattr(kind, "__metadata__", ()) if isinstance(extra, str)]
    notes: dict[str, Any] = {"description": texts[-1]} if texts else {}
    default = None if value is EMPTY else lambda: value
    if isinstance(value, FieldInfo):
        kind = Annotated[kind, *value.metadata] if value.metadata else kind
        notes |= {"description": value.description} if value.description else {}
        make = functools.partial(value.get_default, call_default_factory=True)
        default = None if value.is_required() else make
    elif value is None:
        kind = kind | None if kind is not None else kind
    elif type(value) in (bool, int, float, str) and plain(value) == value:
        notes["default"] = value
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(kind)
        adapter.json_schema()
    except (PydanticUserError, NameError) as error:
        reason = str(error).split(". ")[0].splitlines()[0]
        raise TypeError(f"its type has no JSON form ({reason}).") from None
    return _Parameter(adapter, default, parameter.kind is parameter.POSITIONAL_ONLY, notes)


# Models sometimes quote a number or a whole list. The value is tried as it came, and only then as
# JSON inside a string, so a `str` parameter keeps a string that happens to look like JSON. pydantic
# would read `true` as 1 and `"NaN"` as a float, which is never what was meant.
def _bad_number(raw: Any, value: Any) -> bool:
    if isinstance(raw, list) and isinstance(value, list | tuple | set | frozenset):
        return any(map(_bad_number, raw, value))
    if isinstance(raw, dict):
        fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        return any(_bad_number(item, fields.get(key)) for key, item in raw.items())
    return type(value) in (int, float) and (isinstance(raw, bool) or value - value != 0)


def _convert(name: str, adapter: "TypeAdapter[Any]", raw: Any) -> Any:
    from pydantic import ValidationError

    problems = []
    for text in [json.dumps(raw), raw] if isinstance(raw, str) else [json.dumps(raw)]:
        try:
            value = adapter.validate_json(text)
            if _bad_number(json.loads(text), value):
                raise ValueError(f"{name}: Input should be a finite number, and not a boolean")
            return value
        except ValidationError as error:
            problems.append(error.errors()[:5])
    said = (".".join(map(str, (name, *p["loc"]))) + ": " + p["msg"] for p in problems[0])
    raise ValueError(f"{'; '.join(said)} (got {json.dumps(raw):.80})")


# Arguments that a partial has fixed are left out of the schema, and a model that sends one anyway
# is refused. That is how a program keeps, say, the customer's id in its own hands.
class Signature:
    "What a function takes, as a model needs to see it."

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._parameters = function, {}
        definition = _definition(function)
        if inspect.isgeneratorfunction(definition) or inspect.isasyncgenfunction(definition):
            raise TypeError(f"{name_of(function)} is a generator. A tool must return its result.")
        for parameter in _offered(function):
            try:
                self._parameters[parameter.name] = _parameter(parameter, function)
            except TypeError as error:
                where = f"Parameter {parameter.name!r} of {name_of(function)}"
                raise TypeError(f"{where} cannot be offered to a model: {error}") from None
        self.description, described = read_docstring(function)
        self.schema = _schema(self._parameters, described)

    def bind(self, arguments: dict[str, Any]) -> Callable[[], Any]:
        "The call that `arguments` ask for, ready to run. Raises `ValueError` if they do not fit."
        problems = [
            f"{name}: No such argument" for name in arguments if name not in self._parameters
        ]
        values = {}
        for name, parameter in self._parameters.items():
            try:
                if name in arguments:
                    values[name] = _convert(name, parameter.adapter, arguments[name])
                elif parameter.default:
                    values[name] = parameter.default()
                else:
                    problems.append(f"{name}: Missing")
            except ValueError as error:
                problems.append(str(error))
        if problems:
            raise ValueError("; ".join(problems))
        first = [values.pop(name) for name, p in self._parameters.items() if p.positional]
        return functools.partial(self._function, *first, **values)


def read_docstring(function: Any) -> tuple[str, dict[str, str]]:
    "The description of a function, and those of its parameters (Google, NumPy or Sphinx style)."
    text = inspect.cleandoc(inherited(function, "__doc__", _definition(function).__doc__) or "")
    if "\n" not in text:
        return text, {}
    import docstring_parser

    parsed = docstring_parser.parse(text)
    # The whole text is kept, since the parser drops whatever follows the last section it knows.
    return text, {p.arg_name: p.description for p in parsed.params if p.description}


def _schema(parameters: dict[str, _Parameter], described: dict[str, str]) -> dict[str, Any]:
    from pydantic import TypeAdapter

    types, shared = TypeAdapter.json_schemas(
        [(name, "validation", parameter.adapter) for name, parameter in parameters.items()]
    )
    properties = {
        name: types[name, "validation"]
        | ({"description": described[name]} if name in described else {})
        | parameter.notes
        for name, parameter in parameters.items()
    }
    required = [name for name, parameter in parameters.items() if not parameter.default]
    return {"type": "object", "properties": properties, "required": required, **shared}
