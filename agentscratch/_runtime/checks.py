"""Catch a setting that makes no sense where it is given, not deep inside a run.

A limit of `"10"` would fail at its first comparison, and a limit of `nan` would never be reached at
all.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from inspect import iscoroutinefunction
from itertools import repeat
from typing import Any, TypeVar

from agentscratch._wire.text import valid_text

_T = TypeVar("_T")
_HOOKS = ("before_run", "before_model", "around_tool", "on_model_error", "on_event", "after_run")
_NOT_OPTIONS = {
    "model": "give it to the client itself",
    "max_tokens": "give it to the client itself",
    "messages": "they come with each call",
    "system": "it comes with each call, or from Agent(system=...)",
    "stream": "a client always streams",
}
_OPTION_TYPES: dict[str, type] = {"tools": list, "betas": list, "output_config": dict}


def check_numbers(*, zero: bool = False, whole: bool = False, **settings: object) -> None:
    "Raise unless each setting is a number above zero (or zero itself, with `zero`)."
    for name, value in settings.items():
        wanted = f"a {'whole ' * whole}number {'from 0 up' if zero else 'above 0'}"
        if isinstance(value, bool) or not isinstance(value, int if whole else int | float):
            raise TypeError(f"{name} must be {wanted}, not {value!r}.")
        if not (value > 0 or (zero and value == 0)):
            raise ValueError(f"{name} must be {wanted}, not {value!r}.")


def check_limits(*, zero: bool = False, whole: bool = False, **settings: object) -> None:
    "Like `check_numbers`, but `None` is allowed, to mean no limit."
    given = {name: value for name, value in settings.items() if value is not None}
    check_numbers(zero=zero, whole=whole, **given)


def check_client(
    model: object,
    max_tokens: object,
    thinking: object,
    max_retries: object,
    prices: object,
    window: object,
    timeout: object,
) -> None:
    if not (isinstance(model, str) and model.strip()):
        raise TypeError(f"model must be a model's name, not {model!r}.")
    if not isinstance(thinking, bool | dict | None):
        raise TypeError(f"thinking must be True or the API's thinking object, not {thinking!r}.")
    if prices is not None and not hasattr(prices, "cost"):
        raise TypeError(f"prices must be Prices(input=..., output=...), not {prices!r}.")
    check_numbers(max_retries=max_retries, whole=True, zero=True)
    check_numbers(timeout=timeout)
    check_limits(max_tokens=max_tokens, window=window, whole=True)


def check_extras(effort: object, options: Any, headers: Any) -> None:
    "Check a client's `effort`, `options` and `headers`. No error quotes a header's value."
    if not (effort is None or (isinstance(effort, str) and effort.strip())):
        raise TypeError(f'effort must be a level such as "low" or "high", not {effort!r}.')
    for name, given in (("options", options), ("headers", headers)):
        if not isinstance(given, Mapping | None):
            raise TypeError(f"{name} must be a dict, not {type(given).__name__}.")
    for name, value in (options or {}).items():
        if name in _NOT_OPTIONS:
            raise ValueError(f"options cannot set {name!r}: {_NOT_OPTIONS[name]}.")
        if not isinstance(value, kind := _OPTION_TYPES.get(name, object)):
            raise TypeError(f"options[{name!r}] must be a {kind.__name__}, not {value!r:.80}.")
    if not all(isinstance(beta, str) for beta in (options or {}).get("betas", ())):
        raise TypeError(f"options['betas'] must be a list of names, not {options['betas']!r:.80}.")
    check_headers(headers or {})


def check_headers(headers: Mapping[Any, Any]) -> None:
    for name, value in headers.items():
        if not (isinstance(name, str) and re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII)):
            raise ValueError(f"{name!r} cannot be the name of a header.")
        if not (isinstance(value, str) and re.fullmatch(r"([!-~]([ -~]*[!-~])?)?", value)):
            raise ValueError(f"The header {name} must be ASCII text, with no space at either end.")


def check_messages(messages: Any) -> list[dict[str, Any]]:
    "`messages` as a new list. Only their shape is checked: the rest is for the API to judge."
    if not (isinstance(messages, list | tuple) and all(map(isinstance, messages, repeat(dict)))):
        raise TypeError('messages must be a list of dicts: [{"role": "user", "content": "Hi"}].')
    return list(messages)


def check_model(client: Any) -> Any:
    if not callable(client) or isinstance(client, type):
        hint = f" For a model by name, pass Client({client!r})." if isinstance(client, str) else ""
        raise TypeError(f"client must be a Client() or a function like one, not {client!r}.{hint}")
    return client


def check_system(system: object) -> str | None:
    "`system` as text that the API accepts, or `None` if it is blank."
    if not isinstance(system, str | None):
        raise TypeError(f"system must be a string, not {type(system).__name__}.")
    return valid_text(system) if system and system.strip() else None


def check_run_limits(limits: dict[str, object]) -> None:
    for name, value in limits.items():
        whole = name in ("max_steps", "max_input_tokens", "max_repeats", "result_chars")
        spent = name in ("max_steps", "max_input_tokens", "max_cost", "max_seconds")
        check_limits(whole=whole, zero=spent, **{name: value})  # what is left of a budget may be 0


def check_agent(limits: object, plugins: Iterable[_T]) -> tuple[_T, ...]:
    "The plugins, as a tuple."
    if not hasattr(limits, "max_steps") or isinstance(limits, type):
        raise TypeError(f"limits must be a Limits(...), not {limits!r}.")
    for plugin in (plugins := tuple(plugins)):
        if not hasattr(plugin, "around_tool") or isinstance(plugin, type):
            raise TypeError(f"Each plugin must be an instance of Plugin, not {plugin!r}.")
        if late := [name for name in _HOOKS if iscoroutinefunction(getattr(plugin, name, None))]:
            raise TypeError(f"{type(plugin).__name__}.{late[0]} is async, and would never be run.")
    return plugins


NO_PRICE = (
    "max_cost needs the model's price, which is not known. Give it in dollars per million tokens: "
    "Client(model, prices=Prices(input=..., output=...))."
)


def gives_pieces(model: object) -> bool:
    "Can `model` stream? Not if a subclass has changed `__call__`, which must not be bypassed."
    owners = [vars(c) for c in type(model).__mro__ if "__call__" in vars(c)]
    return bool(owners) and "reply_pieces" in owners[0]


def check_reply(reply: _T) -> _T:
    if not all(hasattr(reply, name) for name in ("content", "message", "usage")):
        raise TypeError(f"A model must return a Reply(content, stop_reason), not {reply!r:.80}.")
    return reply


def layer(plugin: Any, run: object, proceed: Callable[[Any], _T]) -> Callable[[Any], _T]:
    "`plugin.around_tool` as a function of the call alone, checked to return a result."

    def checked(call: Any) -> _T:
        result: _T = plugin.around_tool(run, call, proceed)
        if not hasattr(result, "is_error"):
            name = type(plugin).__name__
            raise TypeError(f"{name}.around_tool must return a ToolResult, not {result!r:.80}.")
        return result

    return checked
