"""What a broken rule looks like, and what to do about each one.

A problem has two readers. The server needs the API's own words, so that an error met here is
recognised in production. A person needs to know where to look and what to change.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Problem:
    "One broken rule. The API rejects an error; it may or may not accept a warning."

    rule: str
    severity: Literal["error", "warning"]
    path: str
    message: str


def error(rule: str, path: str, text: str, *, reported: str | None = None) -> Problem:
    """An error at `path`, which its message calls `reported` if that is given.

    `path` counts messages as the caller wrote them. The message counts them as the API does, which
    for some rules is after it has merged neighbours of one role.
    """
    place = path if reported is None else reported
    return Problem(rule, "error", path, f"{place}: {text}" if place else text)


def warning(rule: str, path: str, text: str) -> Problem:
    "Something at `path` that is best avoided."
    return Problem(rule, "warning", path, f"{path}: {text}")


# Every rule that `lint` can report has its advice here, and `agentscratch lint` prints it.
ADVICE = {
    "unanswered-call": "Every tool call needs a result in the very next user message, ahead of "
    "any text. If the tool never ran, answer with an is_error result that says so.",
    "orphan-result": "This result answers no call in the assistant message just before it. "
    "Append the whole reply before its results, and never trim between the two.",
    "duplicate-call": "Two calls in one turn share an id. Was the reply appended twice?",
    "duplicate-result": "One call has two results. Keep one.",
    "bad-id": "An id may hold only letters, digits, _ and -. Change it in both call and result.",
    "empty-text": "A text block is empty. Leave it out, even if the model sent it.",
    "blank-text": "There is nothing here but white space. Write something, or leave it out.",
    "empty-content": "A request needs a message, and every user message needs content.",
    "empty-error": "An error result must say something. Tell the model what went wrong.",
    "unknown-field": "The API does not know this field. Remove it, or check its spelling.",
    "missing-field": "The API needs this field. Add it.",
    "wrong-type": "This value is of a kind that the API does not take here. A tool's result, "
    "for example, must be a string or a list of blocks.",
    "invalid-json": "This cannot be sent as JSON in UTF-8. The usual cause is half of a "
    "character, from a file name or a text cut short: replace it before sending.",
    "tool-name": "Tools need different names, made of letters, digits, _ and -.",
    "schema-root": "Make the schema a plain object, and move the alternatives into a property.",
    "invalid-schema": "A tool's input_schema must be JSON Schema 2020-12 for an object, and its "
    "property names up to 64 letters, digits, _, . and -.",
    "cache-marks": "Four cache marks are the limit. Put them on the request as you send it, "
    "not in the stored history, where they pile up.",
    "too-long": "By the simulator's rough count, the input does not fit the model's window. "
    "Shorten old tool results or summarise old turns.",
    "prefill": "This model cannot continue an assistant message. End with a user message.",
    "forced-tool": "A tool call cannot be forced here. Use auto, and ask in the prompt.",
    "parameter": "This model does not take that setting. Remove it or change its value.",
    "reused-id": "An earlier turn has a call with this id. Give each call its own.",
    "text-after-call": "Text follows a tool call in one assistant turn. Put the text first.",
    "empty-reply": "An empty assistant message is in the history. Leave it out.",
    "empty-result-text": "A result holds an empty text block. Leave the block out.",
    "long-tool-name": "Some endpoints refuse a tool name of more than 64 characters.",
    "system-first": "The opening system prompt belongs in the request's system field.",
}
