"""What each model accepts, as dated data.

The API's rules differ from model to model, and they change. Keeping the differences in one table
means that no rule has to know a model's name. The table reflects the documentation as of December
2026. Where that says nothing about a model, it is assumed to behave like its predecessor.

The defaults are the most permissive choice, and they serve for any name that is not in the table. A
model released next month should not be refused because of a guess.
"""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches

EFFORTS = ("low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True, kw_only=True)
class Profile:
    "The limits of one model, and the features that it accepts."

    window: int | None = None
    cache_minimum: int = 1024
    prefill: bool = True
    forced_tools: bool = True
    max_tokens: int | None = None
    temperature: bool = True  # other than the default, and `top_p` and `top_k` likewise
    thinking: tuple[str, ...] = ("enabled", "adaptive", "between_tools", "disabled")
    thinks_unasked: bool = False
    efforts: tuple[str, ...] = EFFORTS
    system_messages: bool = True
    binds_thinking: bool = False

    @property
    def manual_thinking(self) -> bool:
        return "enabled" in self.thinking


_CLASSIC = Profile(
    window=200_000,
    max_tokens=64_000,
    thinking=("enabled", "disabled"),
    efforts=(),
    system_messages=False,
)
_SINCE_4_6 = replace(
    _CLASSIC,
    window=1_000_000,
    max_tokens=128_000,
    thinking=("enabled", "adaptive", "disabled"),
    efforts=("low", "medium", "high", "max"),
    prefill=False,
)
_SINCE_4_7 = replace(
    _SINCE_4_6,
    temperature=False,
    thinking=("adaptive", "disabled"),
    efforts=EFFORTS,
    system_messages=True,
)
_SINCE_5 = replace(_SINCE_4_7, thinks_unasked=True)
_SINCE_5_5 = replace(
    _SINCE_5, cache_minimum=512, thinking=("adaptive",), forced_tools=False, binds_thinking=True
)

_GENERATIONS = {
    "3-opus": replace(_CLASSIC, max_tokens=4096),
    "3-haiku": replace(_CLASSIC, max_tokens=4096, cache_minimum=2048),
    "3-5-haiku": replace(_CLASSIC, max_tokens=8192, cache_minimum=2048),
    "3-7-sonnet sonnet-4 sonnet-4-0 sonnet-4-5": _CLASSIC,
    "opus-4 opus-4-0 opus-4-1": replace(_CLASSIC, max_tokens=32_000),
    "haiku-4-5": replace(_CLASSIC, cache_minimum=4096),
    "opus-4-5": replace(_CLASSIC, cache_minimum=4096, efforts=("low", "medium", "high")),
    "sonnet-4-6": _SINCE_4_6,
    "opus-4-6": replace(_SINCE_4_6, cache_minimum=4096),
    "opus-4-7 opus-4-8": _SINCE_4_7,
    "opus-5 sonnet-5 fable-5 mythos-5": _SINCE_5,
    "haiku-5-5": replace(_SINCE_5_5, forced_tools=True, thinking=("adaptive", "disabled")),
    "sonnet-5-5 sonnet-5-6": replace(_SINCE_5_5, thinking=("adaptive", "between_tools")),
    "opus-5-5 opus-5-6 fable-5-1 fable-5-2 mythos-5-1 mythos-5-2": _SINCE_5_5,
}
PROFILES = {
    f"claude-{name}": profile for names, profile in _GENERATIONS.items() for name in names.split()
}


def profile_of(model: object) -> Profile:
    "The profile of `model`, with or without a date or `-latest` after its name."
    if not isinstance(model, str):
        return Profile()
    return PROFILES.get(re.sub(r"-(\d{8}|latest)$", "", model), Profile())


# The API answers 404 to a model that it does not have. We cannot know which those are, and tests
# like to invent names, so the server keeps its 404 for a name that is plainly a slip of the finger.
_FAMILIES = ("haiku", "sonnet", "opus", "fable", "mythos")


def is_misspelt(model: str) -> bool:
    """Whether `model` has a near miss where the name of a Claude family should be.

    The API answers 404 to a model that it does not have. Which those are cannot be known here, and
    tests like to invent names, so the 404 is kept for a plain slip of the finger.
    """
    found = re.match(r"claude-([a-z]+)-\d", model)
    if not found or found[1] in _FAMILIES:
        return False
    return bool(get_close_matches(found[1], _FAMILIES, cutoff=0.75))
