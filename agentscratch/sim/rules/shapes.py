"""Which fields go where, and of what type.

Before the API looks at what a conversation means, it checks its form. The tables here follow the
request types of the anthropic SDK, beta included, and a test holds them to the installed version.
They are written out because importing the SDK takes far longer than checking a request.

A shape is written as a line of fields. `!` marks a required one, and a type may follow a colon. An
optional field may be `null`, as it is in a dumped SDK object.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from agentscratch.sim.rules.problems import Problem, error
from agentscratch.sim.turns import Json

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "str": ((str,), "string"),
    "int": ((int,), "integer"),
    "number": ((int, float), "number"),
    "bool": ((bool,), "boolean"),
    "list": ((list,), "list"),
    "dict": ((dict,), "dictionary"),
    "content": ((str, list), "list"),
    "": ((str, int, float, bool, list, dict), "value"),
}


@dataclass(frozen=True)
class Shape:
    "The fields of an object, each with its Python types and the API's word for them."

    fields: dict[str, tuple[tuple[type, ...], str]]
    required: tuple[str, ...]


def shape(line: str) -> Shape:
    "Read a shape such as `id!:str note`."
    fields = re.findall(r"(\w+)(!?):?(\w*)", line)
    return Shape(
        {name: _TYPES[kind] for name, _, kind in fields},
        tuple(name for name, required, _ in fields if required),
    )


def _tagged(**lines: str) -> dict[str, Shape]:
    return {tag: shape(f"type {line}") for tag, line in lines.items()}


_MARK = "cache_control:dict"
_CALL = f"id!:str name!:str input!:dict {_MARK}"
_SERVER_RESULT = f"tool_use_id!:str content! {_MARK}"

_MEDIA = _tagged(
    text=f"text!:str citations:list {_MARK}",
    image=f"source!:dict transformations {_MARK}",
    document=f"source!:dict citations context title {_MARK}",
    search_result=f"content!:list source!:str title!:str citations {_MARK}",
)
RESULT_BLOCKS = _MEDIA | _tagged(
    tool_reference=f"tool_name!:str {_MARK}",
    browser_state=f"tabs! state_changes {_MARK}",
)
BLOCKS = _MEDIA | _tagged(
    thinking="thinking!:str signature!:str",
    redacted_thinking="data!:str",
    tool_use=f"{_CALL} caller toolset_name",
    tool_result=f"tool_use_id!:str content:content is_error:bool status:str toolset_name {_MARK}",
    server_tool_use=f"{_CALL} caller",
    web_search_tool_result=f"{_SERVER_RESULT} caller",
    web_fetch_tool_result=f"{_SERVER_RESULT} caller",
    code_execution_tool_result=_SERVER_RESULT,
    bash_code_execution_tool_result=_SERVER_RESULT,
    text_editor_code_execution_tool_result=_SERVER_RESULT,
    tool_search_tool_result=_SERVER_RESULT,
    advisor_tool_result=_SERVER_RESULT,
    container_upload=f"file_id!:str {_MARK}",
    mcp_tool_use=f"{_CALL} server_name!:str",
    mcp_tool_result=f"tool_use_id!:str content is_error:bool {_MARK}",
    mcp_tool_listing="mcp_server_name!:str tools!",
    compaction=f"content encrypted_content signature tool_changes {_MARK}",
    tool_addition=f"tool! {_MARK}",
    tool_removal=f"tool! {_MARK}",
    fallback="from! to! trigger",
)
_IMAGE_SOURCES = _tagged(base64="media_type!:str data!:str", url="url!:str", file="file_id!:str")
_SOURCES = {
    "image": _IMAGE_SOURCES,
    "document": _IMAGE_SOURCES | _tagged(text="media_type!:str data!:str", content="content!"),
}
_MARKS = _tagged(ephemeral="ttl:str scope")


# Anthropic's own tools are known by type only. The simulator never runs them, so their options are
# not its business.
CUSTOM_TOOL = shape(
    f"name!:str input_schema!:dict description:str type strict:bool defer_loading:bool {_MARK} "
    "allowed_callers eager_input_streaming input_examples"
)
_TOOL_VERSIONS = {
    "advisor": ["20260301"],
    "bash": ["20241022", "20250124"],
    "browser_toolset": ["20260801"],
    "code_execution": ["20250522", "20250825", "20260120", "20260521"],
    "computer": ["20241022", "20250124", "20251124"],
    "computer_toolset": ["20260801"],
    "memory": ["20250818"],
    "text_editor": ["20241022", "20250124", "20250429", "20250728"],
    "tool_search_tool_bm25": ["20251119"],
    "tool_search_tool_regex": ["20251119"],
    "wait": ["20261101"],
    "web_fetch": ["20250910", "20260209", "20260309", "20260318"],
    "web_search": ["20250305", "20260209", "20260318"],
}
TOOL_TYPES = (
    *("custom", "mcp_toolset", "tool_search_tool_bm25", "tool_search_tool_regex"),
    *(f"{name}_{date}" for name, dates in _TOOL_VERSIONS.items() for date in dates),
)


REQUEST = shape(
    "messages!:list model:str max_tokens:int system:content tools:list tool_choice:dict "
    "thinking:dict stream:bool stop_sequences:list temperature:number top_p:number top_k:int "
    f"metadata:dict output_config:dict {_MARK} billing_policy compaction container "
    "context_management diagnostics fallback_credit_token fallbacks inference_geo mcp_servers "
    "output_format resumption server_timeout_minutes service_tier speed thread"
)
_MESSAGE = shape("role!:str content!:content")
_SYSTEM_MESSAGE = shape("role!:str content:content clear_at output_config")
_PARALLEL = "disable_parallel_tool_use:bool"
OPTIONS = {
    "cache_control": _MARKS,
    "tool_choice": _tagged(auto=_PARALLEL, any=_PARALLEL, tool=f"name!:str {_PARALLEL}", none=""),
    "thinking": _tagged(
        enabled="budget_tokens!:int display block_binding:dict",
        adaptive="display block_binding:dict",
        between_tools="",
        disabled="",
    ),
}


def _not_a(path: str, word: str) -> Problem:
    return error("wrong-type", path, f"Input should be a valid {word}")


def _unknown_tag(path: str, tag: object, known: Mapping[str, Shape] | tuple[str, ...]) -> Problem:
    expected = ", ".join(map(repr, sorted(known)))
    text = f"Input tag '{tag}' found using 'type' does not match any of the expected tags"
    return error("wrong-type", path, f"{text}: {expected}")


def check_fields(value: object, expected: Shape, path: str) -> Iterator[Problem]:
    "Missing, unknown and mistyped fields of the object at `path`."
    if not isinstance(value, dict):
        yield _not_a(path, "dictionary")
        return
    prefix = f"{path}." if path else ""
    for name in expected.required:
        if name not in value:
            yield error("missing-field", prefix + name, "Field required")
    for name, field in value.items():
        if name not in expected.fields:
            yield error("unknown-field", f"{prefix}{name}", "Extra inputs are not permitted")
            continue
        types, word = expected.fields[name]
        if type(field) not in types and (field is not None or name in expected.required):
            yield _not_a(prefix + name, word)


def check_tagged(value: object, shapes: Mapping[str, Shape], path: str) -> Iterator[Problem]:
    """The problems of an object whose `type` picks one of `shapes`, and of the objects inside it.

    The API puts that tag into the path of a complaint, as in `messages.2.content.0.tool_result.id`.
    """
    if not isinstance(value, dict):
        yield _not_a(path, "dictionary")
    elif "type" not in value:
        yield error("missing-field", f"{path}.type", "Field required")
    elif not isinstance(tag := value["type"], str) or tag not in shapes:
        yield _unknown_tag(path, tag, shapes)
    else:
        path = f"{path}.{tag}"
        yield from check_fields(value, shapes[tag], path)
        if isinstance(value.get("cache_control"), dict):
            yield from check_tagged(value["cache_control"], _MARKS, f"{path}.cache_control")
        if tag in _SOURCES and isinstance(value.get("source"), dict):
            yield from check_tagged(value["source"], _SOURCES[tag], f"{path}.source")
        if tag == "tool_result":
            for index, block in _numbered(value.get("content")):
                yield from check_tagged(block, RESULT_BLOCKS, f"{path}.content.{index}")


def _numbered(value: object) -> Iterator[tuple[int, Any]]:
    return enumerate(value if isinstance(value, list) else ())


def _check_message(message: object, path: str) -> Iterator[Problem]:
    if not isinstance(message, dict):
        yield _not_a(path, "dictionary")
        return
    role = message.get("role")
    if isinstance(role, str) and role not in ("user", "assistant", "system"):
        text = f'Unexpected role "{role}". Allowed roles are "user" or "assistant"'
        yield error("wrong-type", f"{path}.role", text)
    yield from check_fields(message, _SYSTEM_MESSAGE if role == "system" else _MESSAGE, path)
    for index, block in _numbered(message.get("content")):
        yield from check_tagged(block, BLOCKS, f"{path}.content.{index}")


def is_custom(tool: Json) -> bool:
    "Whether a tool is the caller's own, and not one of Anthropic's."
    return tool.get("type") in (None, "custom")


def _check_tool(tool: object, path: str) -> Iterator[Problem]:
    if not isinstance(tool, dict) or is_custom(tool):
        yield from check_fields(tool, CUSTOM_TOOL, f"{path}.custom")
    elif tool["type"] not in TOOL_TYPES:
        yield _unknown_tag(path, tool["type"], TOOL_TYPES)


def check_shapes(request: Json, required: tuple[str, ...]) -> Iterator[Problem]:
    "Every fault of form in a request, which must have `messages` and the `required` fields."
    yield from check_fields(request, Shape(REQUEST.fields, REQUEST.required + required), "")
    for name, shapes in OPTIONS.items():
        if isinstance(request.get(name), dict):
            yield from check_tagged(request[name], shapes, name)
    for index, sequence in _numbered(request.get("stop_sequences")):
        if not isinstance(sequence, str):
            yield _not_a(f"stop_sequences.{index}", "string")
    for index, tool in _numbered(request.get("tools")):
        yield from _check_tool(tool, f"tools.{index}")
    for index, block in _numbered(request.get("system")):
        yield from check_tagged(block, {"text": BLOCKS["text"]}, f"system.{index}")
    for index, message in _numbered(request.get("messages")):
        yield from _check_message(message, f"messages.{index}")
