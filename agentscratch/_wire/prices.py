"""List prices and context windows, from the table that ships with genai-prices.

The table is read from the installed package at first use and never updated over the network. A
model that it lacks has no price, which is not the same as being free.

Our sum agrees with the library's for each of Anthropic's models, on both sides of every tier.
"""

from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


@cache
def _lookup(model: str) -> "tuple[Provider, ModelInfo] | None":
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(model, None, "anthropic", None)
    except LookupError:
        return None


def list_window(model: str) -> int | None:
    "How many tokens the model can read at once, if known."
    found = _lookup(model)
    return found[1].context_window if found else None


# Some models charge more for every token of a long request, so price one call at a time: the price
# of a sum is not the sum of the prices.
#
# The library's own `calc_price` checks its table again on every call, which would be a sixth of the
# CPU of a short step. So where the table lists all four of our rates, we do the sum ourselves.
_RATES = ("input_mtok", "cache_write_mtok", "cache_read_mtok", "output_mtok")


def _rate(price: Any, size: int) -> Any:
    "Dollars per million tokens, in a request of `size` input tokens."
    if not hasattr(price, "tiers"):
        return price
    return next((tier.price for tier in reversed(price.tiers) if size > tier.start), price.base)


def list_cost(
    model: str,
    *,
    input_tokens: int = 0,
    output_tokens: int = 0,
    cache_creation_input_tokens: int = 0,
    cache_read_input_tokens: int = 0,
) -> float | None:
    "The dollars that one call costs at list price, if known."
    if not (found := _lookup(model)):
        return None
    inputs = input_tokens, cache_creation_input_tokens, cache_read_input_tokens
    size, listed = sum(inputs), vars(found[1].get_prices(datetime.now(UTC)))
    if all(listed.get(name) for name in _RATES) and not listed.get("requests_kcount"):
        counts = zip(_RATES, (*inputs, output_tokens), strict=True)
        return float(sum(_rate(listed[name], size) * count for name, count in counts) / 1_000_000)
    from genai_prices import Usage

    usage = Usage(
        input_tokens=size,  # unlike the API, this library counts cached tokens as input too
        cache_write_tokens=cache_creation_input_tokens,
        cache_read_tokens=cache_read_input_tokens,
        output_tokens=output_tokens,
    )
    return float(found[1].calc_price(usage, found[0]).total_price)
