"""A cautious guess at the size of something that the API has not counted yet.

Budgets are checked before a call, when the newest messages have no reported size. English runs at
about four bytes a token, and code and JSON at fewer, so we assume three. An image is billed by its
pixels, not by the length of its base64, and gets a flat figure on the high side. So does each page
of a PDF, which is read both as text and as a picture.
"""

import base64
from contextlib import suppress
from functools import lru_cache

from agentscratch._wire.media import PDF, count_pages

_IMAGE_BYTES = 3 * 5000
_PAGE_BYTES = 3 * 4000


@lru_cache(maxsize=8)  # compaction sizes one history many times over
def _pages(data: str) -> int:
    with suppress(ValueError):
        if pages := count_pages(base64.b64decode(data)):
            return pages
    return 1 + len(data) // 100_000  # they cannot be seen, so we guess


def _size(value: object) -> int:
    if isinstance(value, dict):
        if value.get("type") == "image" and "source" in value:
            return _IMAGE_BYTES
        if value.get("media_type") == PDF and value.get("type") == "base64":
            return _PAGE_BYTES * _pages(str(value.get("data")))
        return sum(_size(key) + _size(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return sum(map(_size, value))
    return len(str(value).encode("utf-8", "replace")) + 2


def estimate_tokens(value: object) -> int:
    "Roughly how many tokens a piece of a request holds, erring towards too many."
    return -(-_size(value) // 3)
