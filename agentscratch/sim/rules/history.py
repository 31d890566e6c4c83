"""The rules on histories: calls need results, and nothing may be empty.

These are the rules that hand-written agent loops break. They also do the most harm, because the
faulty message stays in the history and every later request fails with it.

White space is fine beside other blocks, and an empty result is fine unless it is an error.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from agentscratch.sim.rules.problems import Problem, error, warning
from agentscratch.sim.turns import Json, Turn, blocks_of, objects, text_of, turns_of


def check_text(content: object, path: str) -> Iterator[Problem]:
    "Empty text blocks in the content at `path`, or content that is all white space."
    blocks, section, blank = blocks_of(content), path.partition(".")[0], 0
    for index, block in enumerate(blocks):
        text = block.get("text") if block.get("type") == "text" else None
        if text == "":
            complaint = "text content blocks must be non-empty"
            yield error("empty-text", f"{path}.{index}", complaint, reported=section)
        blank += isinstance(text, str) and text.isspace()
    if blocks and blank == len(blocks):
        complaint = "text content blocks must contain non-whitespace text"
        yield error("blank-text", path, complaint, reported=section)


def check_content(messages: list[Json]) -> Iterator[Problem]:
    "Messages that say nothing."
    for index, message in enumerate(messages):
        role, content, path = message.get("role"), message.get("content"), f"messages.{index}"
        if content not in ("", []):
            yield from check_text(content, f"{path}.content")
        elif role == "user":
            yield error("empty-content", path, "user messages must have non-empty content")
        elif role == "assistant" and index < len(messages) - 1:
            yield warning("empty-reply", path, "an assistant message has no content")


_ID = re.compile(r"[a-zA-Z0-9_-]+")
_BAD_ID = f"String should match pattern '^{_ID.pattern}$'"
_OWNERS = (("tool_use", "assistant"), ("thinking", "assistant"), ("tool_result", "user"))


def _check_owners(turn: Turn) -> Iterator[Problem]:
    for position, block in enumerate(turn.blocks):
        for kind, role in _OWNERS:
            if block.get("type") == kind and turn.role != role:
                text = f"`{kind}` blocks can only be in `{role}` messages"
                yield error("wrong-type", turn.path(position), text)


def _ids(turn: Turn, kind: str, field: str) -> list[tuple[int, str]]:
    "The position and id of each block of one kind."
    return [
        (position, block[field])
        for position, block in enumerate(turn.blocks)
        if block.get("type") == kind and isinstance(block.get(field), str)
    ]


def _check_calls(
    turn: Turn, number: int, calls: list[tuple[int, str]], earlier: set[str]
) -> Iterator[Problem]:
    seen = set()
    for position, call_id in calls:
        if not _ID.fullmatch(call_id):
            yield error("bad-id", f"{turn.path(position)}.tool_use.id", _BAD_ID)
        if call_id in seen:
            text, merged = "`tool_use` ids must be unique", f"messages.{number}.content.{position}"
            yield error("duplicate-call", turn.path(position), text, reported=merged)
        elif call_id in earlier:
            text = f"the id {call_id} was used in an earlier turn"
            yield warning("reused-id", turn.path(position), text)
        seen.add(call_id)
    for position in range(calls[0][0] + 1, len(turn.blocks)):
        if turn.blocks[position].get("type") == "text":
            yield warning("text-after-call", turn.path(position), "text follows a `tool_use` block")


def _check_result(turn: Turn, position: int) -> Iterator[Problem]:
    result = turn.blocks[position]
    content = result.get("content")
    if not _ID.fullmatch(result["tool_use_id"]):
        yield error("bad-id", f"{turn.path(position)}.tool_result.tool_use_id", _BAD_ID)
    hollow = [block.get("text") == "" for block in objects(content)]
    if result.get("is_error") is True and (content in (None, "", []) or (hollow and all(hollow))):
        text = "content cannot be empty if `is_error` is true"
        yield error("empty-error", f"{turn.path(position)}.tool_result", text)
    elif any(hollow):
        yield warning("empty-result-text", turn.path(position), "a result has an empty text block")


def _check_results(turn: Turn, number: int, expected: set[str]) -> Iterator[Problem]:
    finished = set()
    for position, call_id in _ids(turn, "tool_result", "tool_use_id"):
        yield from _check_result(turn, position)
        merged = f"messages.{number}.content.{position}"
        if call_id not in expected:
            text = (
                f"unexpected `tool_use_id` found in `tool_result` blocks: {call_id}. Each "
                "`tool_result` block must have a corresponding `tool_use` block in the previous "
                "message."
            )
            yield error("orphan-result", turn.path(position), text, reported=merged)
        elif call_id in finished:
            text = (
                "each tool_use must have a single result. "
                f"Found multiple `tool_result` blocks with id: {call_id}"
            )
            yield error("duplicate-result", turn.path(position), text, reported=merged)
        if turn.blocks[position].get("status") != "running":
            finished.add(call_id)


def _check_answered(
    turn: Turn, number: int, calls: list[tuple[int, str]], following: list[Json]
) -> Iterator[Problem]:
    """Calls with no result at the start of the next turn. One that follows text is too late.

    Text after a call is merely a warning, with one exception that the API is known to have refused:
    a server tool's call, sent back as a client's, in the middle of the text that followed from it.
    """
    opening = takewhile(lambda block: block.get("type") == "tool_result", following)
    answered = {str(result.get("tool_use_id")) for result in opening}
    missing = {
        call_id: position
        for position, call_id in calls
        if call_id not in answered
        or (call_id.startswith("srvtoolu_") and text_of(turn.blocks[position:]))
    }
    if missing:
        text = (
            "`tool_use` ids were found without `tool_result` blocks immediately after: "
            f"{', '.join(missing)}. Each `tool_use` block must have a corresponding `tool_result` "
            "block in the next message."
        )
        path = turn.path(min(missing.values()))
        yield error("unanswered-call", path, text, reported=f"messages.{number}")


def check_pairs(messages: list[Json]) -> Iterator[Problem]:
    """Tool calls and results that do not pair up.

    A result with the status `running` keeps its call open for more results in later turns.
    """
    turns = turns_of(messages)
    calls: list[tuple[int, str]] = []
    earlier: set[str] = set()
    running: set[str] = set()
    for number, turn in enumerate(turns):
        yield from _check_owners(turn)
        if turn.role == "user":
            asked = {call_id for _, call_id in calls}
            yield from _check_results(turn, number, asked | running)
            earlier |= asked
            for block in turn.blocks:
                if block.get("type") == "tool_result":
                    note = running.add if block.get("status") == "running" else running.discard
                    note(str(block.get("tool_use_id")))
        if calls:
            yield from _check_answered(turns[number - 1], number - 1, calls, turn.blocks)
        calls = _ids(turn, "tool_use", "id") if turn.role == "assistant" else []
        if calls:
            yield from _check_calls(turn, number, calls, earlier)
    if calls:
        yield from _check_answered(turns[-1], len(turns) - 1, calls, [])
