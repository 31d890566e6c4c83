"""A table of rates, and a list of entries that is swept before each request."""

KEYS = "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"


def cost(usage, price):
    rates = [price["input"] * factor for factor in (1, 1.25, 0.1)] + [price["output"]]
    return sum(usage[k] / 10**6 * r for k, r in zip(KEYS, rates, strict=True) if usage.get(k))


def predict_usage(requests, minimum=1024, ttl=300):
    entries, rows = [], []
    for now, prompt, output in requests:
        size = sum(block[1] for block in prompt)
        if size < minimum:
            rows.append((size, 0, 0, output))
            continue
        entries = [(blocks, dies) for blocks, dies in entries if dies > now]
        hit = max((b for b, _ in entries if prompt[: len(b)] == b), key=len, default=[])
        entries += [(hit, now + ttl), (prompt, now + ttl)]
        read = sum(block[1] for block in hit)
        rows.append((0, size - read, read, output))
    return [dict(zip(KEYS, row, strict=True)) for row in rows]


STORE = "last_used[tuple(prompt)] = now"
MISTAKES = {
    "ignores the cache": ({" + 1.25 * written + 0.1 * read": ""}, "1.25 times"),
    "None": ({'read_input_tokens") or 0': 'read_input_tokens", 0)'}, "missing or None"),
    "shortest": ({"len(prompt), 0, -1": "1, len(prompt) + 1"}, "longest entry"),
    "every prefix": (
        {STORE: "last_used |= {tuple(prompt[: n + 1]): now for n in range(len(prompt))}"},
        "whole earlier prompt",
    ),
    "one entry": ({STORE: "last_used = {tuple(prompt): now}"}, "Many entries"),
    "over the minimum": ({">= minimum": "> minimum"}, "at least minimum"),
    "lives too long": ({"< ttl": "<= ttl"}, "less than ttl"),
    "no renewal": ({"last_used[prefix] = now": "pass"}, "renews it"),
}
