"""List prices and context windows, from the table that ships with genai-prices.

The table is read from the installed package at first use and never updated over the network. A
model that it lacks has no price, which is not the same as being free.

One model has different prices at different hosts, so `url` says whose list applies. `None` means
Anthropic's. An address that the table does not know has no price, even on this computer: it may be
a proxy for a paid one.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_RATES = {
    "input_tokens": "input_mtok",
    "cache_creation_input_tokens": "cache_write_mtok",
    "cache_read_input_tokens": "cache_read_mtok",
    "output_tokens": "output_mtok",
}


# The course's `prices` setting, by model. It stands above the table, so that the spending cap and
# every client that a lesson makes agree. Each turns a `usage` object into dollars.
GIVEN: dict[str, Callable[[dict[str, Any]], float]] = {}


@cache
def _lookup(model: str, url: str | None) -> "tuple[Provider, ModelInfo] | None":
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(model, None, None if url else "anthropic", url)
    except LookupError:
        return None


def list_window(model: str, url: str | None = None) -> int | None:
    "How many tokens the model can read at once, if known."
    found = _lookup(model, url)
    return found[1].context_window if found else None


def list_cost(model: str, url: str | None = None, /, **usage: Any) -> float | None:
    """The dollars for one call at list price, if known. `usage` is the Messages API's object.

    Some models charge more for every token of a long request, so price one call at a time: the
    price of a sum is not the sum of the prices.
    """
    if url is None and (given := GIVEN.get(model)):
        return given(usage)
    if not (found := _lookup(model, url)):
        return None
    provider, info = found
    usage = dict.fromkeys(_RATES, 0) | usage
    listed = vars(info.get_prices(datetime.now(UTC)))
    # The library's `calc_price` checks its table again on every call, which would be a sixth of the
    # CPU of a short step. So four counts at four listed rates are summed here.
    if _is_simple(usage, listed):
        size = sum(usage.values()) - usage["output_tokens"]
        total = sum(_rate(listed[_RATES[name]], size) * count for name, count in usage.items())
        return float(total / 1_000_000)
    from genai_prices.data_snapshot import get_snapshot

    anthropic = get_snapshot().find_provider(None, "anthropic", None)
    _, counts = anthropic.extract_usage({"model": model, "usage": usage})
    return float(info.calc_price(counts, provider).total_price)


def _is_simple(usage: dict[str, Any], listed: dict[str, Any]) -> bool:
    counts = all(name in _RATES and type(n) is int and n >= 0 for name, n in usage.items())
    return counts and all(map(listed.get, _RATES.values())) and not listed.get("requests_kcount")


def _rate(price: Any, size: int) -> Any:
    "Dollars per million tokens, in a request of `size` input tokens."
    if not hasattr(price, "tiers"):
        return price
    return next((tier.price for tier in reversed(price.tiers) if size > tier.start), price.base)
