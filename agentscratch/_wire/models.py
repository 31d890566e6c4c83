"""What can be known about whatever an agent was given as its model.

That may be a `Client` or a bare function, so every fact is optional. Nothing else in the package
probes a model for attributes.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from agentscratch._wire.request import USUAL_MAX_TOKENS, with_options

if TYPE_CHECKING:
    from agentscratch.client import Usage

_M = TypeVar("_M")


@dataclass(frozen=True)
class ModelFacts:
    name: str | None
    url: str  # where one of our clients sends its requests, or ""
    window: int | None  # how many tokens it can read at once
    cost: "Callable[[Usage], float | None]"  # the dollars for one call, or None if unknown
    settings: dict[str, Any]  # what one of our clients puts in every request, such as `max_tokens`
    marks_cache: bool  # whether it adds cache marks to a request that has none


def _settings_of(model: Any) -> dict[str, Any]:
    "Its settings and options, but for `mcp_servers`, whose tokens must not be saved or shown."
    options = {k: v for k, v in getattr(model, "_options", {}).items() if k != "mcp_servers"}
    return with_options(model._settings, options)


def describe_model(model: Any) -> ModelFacts:
    # Not `isinstance`, since the `Client` that lesson 0 defines is not the exported class. Someone
    # else's `_settings` may hold a key, and must not reach a saved recording.
    ours = all(
        hasattr(model, name) for name in ("reply_pieces", "_connection", "_settings", "_cache")
    )
    return ModelFacts(
        name=str(getattr(model, "model", None) or "").strip() or None,
        url=getattr(model._connection, "url", "") if ours else "",
        window=getattr(model, "window", None) or None,
        cost=getattr(model, "cost", lambda usage: None),
        settings=_settings_of(model) if ours else {},
        marks_cache=ours and model._cache,
    )


def with_settings(client: _M, **settings: Any) -> _M:
    "One of our clients again, on the same connection, with these in each request."
    twin: Any = copy(client)
    twin._settings = twin._settings | settings
    return twin  # type: ignore[no-any-return]


def held_to(model: Any, schema: dict[str, Any]) -> Any:
    "`model` in its provider's schema mode, or `None` if it is not one of our clients."
    return model._with_output_format(schema) if hasattr(model, "_with_output_format") else None


# A reply's cost is known only afterwards, so a run can pass its cost limit by one reply. A client's
# default leaves room for long thinking, and that room is given only as far as it can be paid for.
def capped(model: Any, affordable: float) -> Any:
    "`model`, for a call that can pay for so many output tokens. A chosen `max_tokens` stands."
    tokens = max(USUAL_MAX_TOKENS, affordable)
    if getattr(model, "_max_tokens_is_default", False) and tokens < model._settings["max_tokens"]:
        return with_settings(model, max_tokens=int(tokens))
    return model
