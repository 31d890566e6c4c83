"""Put a Messages request together from a client's settings and its user's `options`."""

import re
from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]

USUAL_MAX_TOKENS = 16_000
_THINKING_MAX_TOKENS = 64_000  # every Claude model from 4.5 on can write this many
_VERSION = re.compile(r"claude-[a-z]+-(\d\d?)(?!\d)(?:[-.](\d\d?)(?!\d))?")


# Thinking counts against `max_tokens`, and from version 5 on a model thinks unasked.
def default_max_tokens(model: str, thinking: object) -> int:
    "Room for an answer, and for the thinking before it if the model is known to allow that much."
    found = _VERSION.search(model)
    version = (int(found[1]), int(found[2] or 0)) if found else (0, 0)
    return _THINKING_MAX_TOKENS if version >= ((4, 5) if thinking else (5, 0)) else USUAL_MAX_TOKENS


def with_options(request: Json, options: Mapping[str, Any]) -> Json:
    "A copy of `request` with `options` in it. Tools are appended, and `output_config` is merged."
    merged = request | dict(options)
    if tools := [*request.get("tools", ()), *options.get("tools", ())]:
        merged["tools"] = tools
    else:  # such as a request for a summary, where the API would refuse a choice of tool
        merged = {name: part for name, part in merged.items() if not name.startswith("tool")}
    if "output_config" in request and "output_config" in options:
        merged["output_config"] = options["output_config"] | request["output_config"]
    return merged
