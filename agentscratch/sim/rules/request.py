"""Decide whether the API would accept a request.

`lint` gathers the rules on shapes and histories, and adds those on tools and on what each model
allows. It is a pure function. The server applies the same checks, and then the one thing that needs
a server: thinking signatures.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from agentscratch.sim.rules.history import check_content, check_pairs, check_text
from agentscratch.sim.rules.models import Profile, profile_of
from agentscratch.sim.rules.problems import Problem, error, warning
from agentscratch.sim.rules.shapes import check_shapes, is_custom
from agentscratch.sim.tokens import input_tokens, to_json
from agentscratch.sim.turns import (
    Json,
    blocks_of,
    in_reading_order,
    is_paused,
    marks_on,
    objects,
    setting,
)

_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")


def _is_plain(schema: Any) -> bool:
    "Whether a schema has only types, descriptions, properties and `required`, all well formed."
    if not isinstance(schema, dict):
        return False
    fields, required = schema.get("properties", {}), schema.get("required", [])
    return (
        schema.keys() <= {"type", "description", "properties", "required"}
        and schema.get("type") in _TYPES
        and isinstance(schema.get("description", ""), str)
        and isinstance(fields, dict)
        and isinstance(required, list)
        and len(required) == sum(name in required for name in fields)  # each a field, and once
        and all(map(_is_plain, fields.values()))
    )


# Checking a schema takes milliseconds, and an agent sends the same ones at every step.
@lru_cache(maxsize=1024)
def _schema_fault(schema: str) -> str | None:
    if _is_plain(json.loads(schema)):  # as most are, which spares a slow import
        return None
    from jsonschema import Draft202012Validator

    checker = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    fault = next(iter(checker.iter_errors(json.loads(schema))), None)
    return None if fault is None else f"{fault.message} at {fault.json_path}"


def _check_schema(schema: Json, path: str) -> Iterator[Problem]:
    if schema.keys() & {"oneOf", "allOf", "anyOf"}:
        text = "input_schema does not support oneOf, allOf, or anyOf at the top level"
        yield error("schema-root", path, text)
    elif "type" not in schema:
        yield error("missing-field", f"{path}.type", "Field required")
    elif schema["type"] != "object":
        yield error("invalid-schema", f"{path}.type", "Input should be 'object'")
    if fault := _schema_fault(to_json(schema)):
        text = f"JSON schema is invalid. It must match JSON Schema draft 2020-12 ({fault})"
        yield error("invalid-schema", path, text)
        return
    pattern = "[a-zA-Z0-9_.-]{1,64}"
    for key in schema.get("properties", {}):
        if not re.fullmatch(pattern, key):
            text = f"JSON schema is invalid. Property keys should match pattern '^{pattern}$'"
            yield error("invalid-schema", f"{path}.properties.{key}", text)


def _check_tools(tools: list[Json]) -> Iterator[Problem]:
    pattern, names = "[a-zA-Z0-9_-]{1,128}", set()
    for index, tool in enumerate(tools):
        name, path = tool.get("name"), f"tools.{index}.custom"
        if isinstance(name, str):
            if name in names:
                text = "Tool names must be unique."
                yield error("tool-name", f"tools.{index}.name", text, reported="tools")
            elif not re.fullmatch(pattern, name):
                text = f"String should match pattern '^{pattern}$'"
                yield error("tool-name", f"{path}.name", text)
            elif len(name) > 64:
                yield warning("long-tool-name", f"{path}.name", "longer than 64 characters")
            names.add(name)
        if is_custom(tool) and isinstance(tool.get("input_schema"), dict):
            yield from _check_schema(tool["input_schema"], f"{path}.input_schema")


def _check_thinking(request: Json, profile: Profile) -> Iterator[Problem]:
    kind = setting(request, "thinking")
    if kind in Profile().thinking and kind not in profile.thinking:
        others = " or ".join(f'"{each}"' for each in profile.thinking)
        text = f'"thinking.type.{kind}" is not supported for this model. Use {others}.'
        yield error("parameter", "thinking.type", text, reported="")
        return
    if kind != "enabled":
        return
    budget, limit = setting(request, "thinking", "budget_tokens"), request.get("max_tokens")
    path = "thinking.enabled.budget_tokens"
    if isinstance(budget, int) and budget < 1024:
        yield error("parameter", path, "Input should be greater than or equal to 1024")
    elif isinstance(budget, int) and isinstance(limit, int) and budget >= limit:
        text = "`max_tokens` must be greater than `thinking.budget_tokens`."
        yield error("parameter", path, text, reported="")


def _check_effort(request: Json, profile: Profile) -> Iterator[Problem]:
    effort = setting(request, "output_config", "effort")
    if effort is None or effort in profile.efforts:
        return
    levels = ", ".join(sorted(profile.efforts))
    text = f"This model does not support effort level {effort!r}. Supported levels: {levels}."
    if not profile.efforts:
        text = "This model does not support the effort parameter."
    yield error("parameter", "output_config.effort", text, reported="")


# Each sampling parameter, with the values that count as leaving it alone.
_SAMPLING = {"temperature": (None, 1), "top_p": (None, 0.99, 1), "top_k": (None,)}


def check_version(request: object, version: str) -> Iterator[Problem]:
    "Fields that the `anthropic-version` header rules out, whatever the model and their values."
    if isinstance(request, dict) and version >= "2026-10-21":
        for name in _SAMPLING:
            if name in request:
                yield error("unknown-field", name, "Extra inputs are not permitted")


def _check_settings(request: Json, profile: Profile) -> Iterator[Problem]:
    asked, limit = request.get("max_tokens"), profile.max_tokens
    if isinstance(asked, int) and asked < 0:
        yield error("parameter", "max_tokens", "Input should be greater than or equal to 0")
    if isinstance(asked, int) and limit and asked > limit:
        text = f"{asked} > {limit}, which is the maximum allowed number of output tokens"
        yield error("parameter", "max_tokens", f"{text} for {request['model']}")
    for name, defaults in _SAMPLING.items():
        if not profile.temperature and request.get(name) not in defaults:
            yield error("parameter", name, f"`{name}` is deprecated for this model.", reported="")
    can_force = profile.forced_tools and setting(request, "thinking") != "enabled"
    if setting(request, "tool_choice") in ("any", "tool") and not can_force:
        case = "with manual thinking" if profile.forced_tools else "for this model"
        yield error(
            "forced-tool", "tool_choice", f'type "tool" and "any" are not supported {case}.'
        )
    marks = sum(len(marks_on(block)) for _, block in in_reading_order(request))
    marks += bool(request.get("cache_control"))
    if marks > 4:
        text = f"A maximum of 4 blocks with cache_control may be provided. Found {marks}."
        yield error("cache-marks", "messages", text, reported="")


def _check_roles(messages: list[Json], profile: Profile) -> Iterator[Problem]:
    for index, message in enumerate(messages):
        if message.get("role") == "system" and not profile.system_messages:
            text = 'Unexpected role "system". This model takes a top-level `system` parameter.'
            yield error("wrong-type", f"messages.{index}.role", text)
        elif message.get("role") == "system" and index == 0:
            yield warning("system-first", "messages.0", "the first message has the system role")
    last = messages[-1] if messages else {}
    prefilled = last.get("role") == "assistant" and not is_paused(blocks_of(last.get("content")))
    if prefilled and not profile.prefill:
        text = (
            "This model does not support assistant message prefill. "
            "The conversation must end with a user message."
        )
        yield error("prefill", f"messages.{len(messages) - 1}", text, reported="")


def check_window(tokens: int, window: int | None) -> Iterator[Problem]:
    "Input that does not fit."
    if window is not None and tokens > window:
        text = f"prompt is too long: {tokens} tokens > {window} maximum"
        yield error("too-long", "messages", text, reported="")


def _unsendable(value: object, path: str = "") -> Iterator[Problem]:
    "What Python will write but JSON in UTF-8 cannot hold: half a surrogate pair, or a `NaN`."
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unsendable(key, path)
            yield from _unsendable(item, f"{path}.{key}" if path else str(key))
    elif isinstance(value, str) and re.search(r"[\ud800-\udfff]", value):
        yield not_json("no low surrogate in string", path)
    elif isinstance(value, float) and value - value != 0:
        yield not_json(f"{value} is not a number that JSON allows", path)


def not_json(reason: str, path: str = "") -> Problem:
    "The problem with a body that cannot be read."
    return error("invalid-json", path, f"The request body is not valid JSON: {reason}", reported="")


def _check_encoding(request: Json) -> Iterator[Problem]:
    # Encoding finds out quickly. The request is walked only to say where.
    try:
        json.dumps(request, ensure_ascii=False, allow_nan=False, check_circular=False).encode()
    except ValueError:
        yield from _unsendable(request)


def check(request: object, required: tuple[str, ...]) -> Iterator[Problem]:
    "Every problem but size in parsed JSON. With no `required` fields, it is a bare history."
    if not isinstance(request, dict):
        yield error("wrong-type", "", "The request body must be a JSON object.")
        return
    profile, messages = profile_of(request.get("model")), objects(request.get("messages"))
    yield from _check_encoding(request)
    yield from check_shapes(request, required)
    if required and request.get("messages") == []:
        yield error("empty-content", "messages", "at least one message is required")
    yield from _check_tools(objects(request.get("tools")))
    yield from check_text(request.get("system"), "system")
    yield from check_content(messages)
    yield from check_pairs(messages)
    yield from _check_roles(messages, profile)
    yield from _check_thinking(request, profile)
    yield from _check_effort(request, profile)
    yield from _check_settings(request, profile)


def _sdk_fields(value: Any) -> Any:
    "One of the SDK's block objects, which histories often hold, as the SDK would send it."
    if not hasattr(value, "model_dump"):
        raise TypeError(f"{type(value).__name__} objects cannot be written as JSON")
    hidden = getattr(value, "__api_exclude__", None)
    return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=hidden)


def lint(request: object) -> list[Problem]:
    """What the Messages API would object to in a request or in a bare history.

    A bare history is a list of messages, or a dict with neither `model` nor `max_tokens`. It may
    end with the assistant, which a request to a recent model may not.
    """
    try:
        sent = json.loads(json.dumps(request, default=_sdk_fields))
    except (TypeError, ValueError, RecursionError) as fault:
        return [not_json(str(fault))]
    sent = {"messages": sent} if isinstance(sent, list) else sent
    whole = isinstance(sent, dict) and bool(sent.keys() & {"model", "max_tokens"})
    try:
        problems = list(check(sent, ("model", "max_tokens") if whole else ()))
        if whole:
            problems += check_window(input_tokens(sent), profile_of(sent.get("model")).window)
    except RecursionError:
        return [not_json("it is nested too deeply")]
    return problems
