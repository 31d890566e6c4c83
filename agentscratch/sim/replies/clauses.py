"""Split a prompt into the things that it asks, without the courtesies.

A built-in policy must understand every clause, or pass. Acting on the words that it knows and
skipping the rest would turn "Do not refund order A1042" into a refund.
"""

import re

MAX_LENGTH = 1000  # a longer prompt is not read at all, which bounds the time that patterns take

_BREAK = re.compile(
    r"[?;\n]|(?<![\d)])!|\.(?!\d)|(?:\band )?\bthen\b|"
    r"(?:,|\band) (?=add|subtract|multiply|divide|double|triple|halve|square|what)",
    re.IGNORECASE,
)
GREETING = r"(?:hello|hi|hey|good (?:morning|afternoon|evening|day))(?: there| again)?"
_TOOLS = r"(?:the|your|a) (?:tools?|calculator)"
_ANYWHERE = (
    r"please|thanks|thank you|now|again|be brief|"
    rf"(?:use|using|with) {_TOOLS}(?: to| for (?:each|every) step)?"
)
_BEFORE = re.compile(
    rf"(?:(?:{GREETING}|{_ANYWHERE}|ok|okay|so|and|also|next|finally|(?:can|could|would|will) you|"
    r"tell me|i (?:need|want|would like) to know)\b[,: ]*)*",
    re.IGNORECASE,
)
_AFTER = re.compile(rf"(?:[, ]+(?:{_ANYWHERE}|for me|exactly|step by step))*[, ]*$", re.IGNORECASE)


def clauses(prompt: str) -> list[str]:
    "Each question or request in `prompt`. There are none in one that is too long to read."
    if len(prompt) > MAX_LENGTH:
        return []
    parts = (" ".join(part.split()).strip('"`') for part in _BREAK.split(prompt.replace("’", "'")))
    bare = (_AFTER.sub("", _BEFORE.sub("", part, count=1), count=1) for part in parts)
    return [clause for clause in bare if clause]


def match_all(pattern: str, prompt: str) -> list[re.Match[str]]:
    "A match for each clause if `pattern` covers every one of them, and otherwise nothing."
    matches = [re.fullmatch(pattern, clause, re.IGNORECASE) for clause in clauses(prompt)]
    return [match for match in matches if match] if all(matches) else []
