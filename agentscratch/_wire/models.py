"""What can be known about whatever an agent was given as its model.

That may be a `Client` or a bare function, so every fact is optional. Nothing else in the package
probes a model for attributes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentscratch.client import Usage


@dataclass(frozen=True)
class ModelFacts:
    name: str | None
    url: str  # where one of our clients sends its requests, or ""
    window: int | None  # how many tokens it can read at once
    cost: "Callable[[Usage], float | None]"  # the dollars for one call, or None if unknown
    settings: dict[str, Any]  # what one of our clients puts in every request, such as `max_tokens`
    marks_cache: bool  # whether it adds cache marks to a request that has none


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
        settings=dict(model._settings) if ours else {},
        marks_cache=ours and model._cache,
    )
