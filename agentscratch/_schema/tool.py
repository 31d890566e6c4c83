"""A function with its schema and options, which editors and `self` still treat as that function."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, overload

from agentscratch._schema.schemas import RawSchema, check_options
from agentscratch._schema.signatures import Signature, inherited, name_of
from agentscratch._wire.text import plain

Schema = dict[str, Any]
P = ParamSpec("P")
R = TypeVar("R")


class Options(TypedDict, total=False):
    name: str  # instead of the function's name
    description: str  # instead of its docstring
    input_schema: Schema  # instead of its signature
    read_only: bool  # it changes nothing, so it may run beside other calls
    timeout: float | None  # seconds to wait for it
    repeatable: bool  # calling it again and again is fine, as when polling


class Tool(Generic[P, R]):
    "A function and what a model needs to know to ask for it. It can still be called as before."

    def __init__(self, function: Callable[P, R], **options: Unpack[Options]) -> None:
        self.tool_options: Options = inherited(function, "tool_options", {}) | options
        self.function, given = function, self.tool_options
        self.name = given.get("name", name_of(function))
        check_options(function, self.name, given, known=Options.__annotations__)
        self.read_only, self.timeout = given.get("read_only", False), given.get("timeout")
        self.repeatable = given.get("repeatable", False)
        raw = given.get("input_schema")
        self.signature = Signature(function) if raw is None else RawSchema(self.name, raw, function)
        description = given.get("description", self.signature.description)
        schema = {
            "name": self.name,
            "description": description,
            "input_schema": self.signature.schema,
        }
        self.schema: Schema = plain({key: value for key, value in schema.items() if value})
        functools.update_wrapper(self, function, updated=())

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type) -> "Tool[..., R]":
        "On a method, pass the instance as `self`, as Python does for plain functions."
        is_bound = instance is not None and inspect.isfunction(self.function)
        return Tool(self.function.__get__(instance), **self.tool_options) if is_bound else self


@overload
def tool(function: Callable[P, R], /, **options: Unpack[Options]) -> Tool[P, R]: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Any = None, /, **options: Unpack[Options]) -> Any:
    "Make a function into a `Tool`."
    return functools.partial(Tool, **options) if function is None else Tool(function, **options)
