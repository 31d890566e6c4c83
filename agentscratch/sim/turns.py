"""Read a conversation as the API sees it.

There are several ways to write one conversation. Content may be a string or a list of blocks, and
neighbouring messages of one role count as a single turn. These helpers hide the differences. They
take anything, however malformed, because `lint` has to keep going after its first complaint.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


def objects(value: object) -> list[Json]:
    "The items of a list, with `{}` in place of any that is no object, so that positions hold."
    if not isinstance(value, list):
        return []
    return [item if isinstance(item, dict) else {} for item in value]


def blocks_of(content: object) -> list[Json]:
    "Content as a list of blocks."
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return objects(content)


def text_of(content: object) -> str:
    "The text blocks of some content, one a line."
    texts = (block.get("text") for block in blocks_of(content) if block.get("type") == "text")
    return "\n".join(text for text in texts if isinstance(text, str))


def setting(request: Json, name: str, key: str = "type") -> Any:
    "A field of one of the request's option objects, such as the type of its `thinking`."
    options = request.get(name)
    return options.get(key) if isinstance(options, dict) else None


@dataclass(slots=True)
class Turn:
    """Neighbouring messages of one role. `sizes` has the number of blocks in each.

    A turn remembers where each block was written, so that a problem can point there.
    """

    role: object
    start: int
    blocks: list[Json]
    sizes: list[int]

    def path(self, position: int) -> str:
        "Where this turn's block at `position` stands in the messages as written."
        message = self.start
        for size in self.sizes:
            if position < size:
                break
            message, position = message + 1, position - size
        return f"messages.{message}.content.{position}"


def turns_of(messages: object) -> list[Turn]:
    "Merge neighbouring messages of one role."
    turns: list[Turn] = []
    for index, message in enumerate(objects(messages)):
        role, blocks = message.get("role"), blocks_of(message.get("content"))
        if turns and turns[-1].role == role:
            turns[-1].blocks += blocks
            turns[-1].sizes.append(len(blocks))
        else:
            turns.append(Turn(role, index, blocks, [len(blocks)]))
    return turns


def in_reading_order(request: Json) -> Iterator[tuple[object, Json]]:
    """Each tool and block of the request, with the section or role that it belongs to.

    The model reads tools, then the system prompt, then the messages. Token counts, the cache and
    thinking signatures all follow that order.
    """
    for tool in objects(request.get("tools")):
        yield "tools", tool
    for block in blocks_of(request.get("system")):
        yield "instructions", block
    for message in objects(request.get("messages")):
        role = message.get("role")
        for block in blocks_of(message.get("content")):
            yield role, block


def marks_on(block: Json) -> list[Any]:
    "The cache marks on a block and on the blocks inside it."
    marks = [block["cache_control"]] if block.get("cache_control") else []
    for inner in objects(block.get("content")):
        marks += marks_on(inner)
    return marks


def is_paused(blocks: list[Json]) -> bool:
    "Whether an assistant turn stopped amid server tools, so that sending it back resumes it."
    last = str(blocks[-1].get("type")) if blocks else ""
    return last.endswith(("_tool_use", "_tool_result"))
