"""The price look-ups by address that version 1 of the providers lesson imports."""

from agentscratch._wire.prices import list_cost, list_window


def listed_window(url: str, model: str) -> int | None:
    return list_window(model, url)


def listed_cost(url: str, model: str, usage: dict[str, int]) -> float | None:
    return list_cost(model, url, **usage)
