"""A cautious guess at the size of something that the API has not counted yet.

Budgets are checked before a call, when the newest messages have no reported size. English runs at
about four bytes a token, and code and JSON at fewer, so we assume three. An image is billed by its
pixels, not by the length of its base64, and gets a flat figure on the high side.
"""

_IMAGE_BYTES = 3 * 5000


def _size(value: object) -> int:
    if isinstance(value, dict):
        if value.get("type") == "image" and "source" in value:
            return _IMAGE_BYTES
        return sum(_size(key) + _size(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return sum(map(_size, value))
    return len(str(value).encode("utf-8", "replace")) + 2


def estimate_tokens(value: object) -> int:
    "Roughly how many tokens a piece of a request holds, erring towards too many."
    return -(-_size(value) // 3)
