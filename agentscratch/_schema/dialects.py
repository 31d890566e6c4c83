"""Read schemas as programs in other languages write them.

The API takes JSON Schema 2020-12 only, while many MCP servers write an older draft. And a `pattern`
is in its author's dialect, with forms such as `\\p{L}` and `(?<year>...)` that `re` lacks.
"""

import copy
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

_HOLDS_SCHEMAS = """items prefixItems additionalItems unevaluatedItems contains additionalProperties
    unevaluatedProperties propertyNames allOf anyOf oneOf not if then else""".split()  # noqa: SIM905
_NAMES_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")


def schemas_in(schema: Any, path: str = "#") -> Iterator[tuple[str, dict[str, Any]]]:
    "Each schema within `schema`, with its path. A default or a property's name is never one."
    if isinstance(schema, list):
        for index, item in enumerate(schema):
            yield from schemas_in(item, f"{path}/{index}")
    elif isinstance(schema, dict):
        yield path, schema
        for key, value in schema.items():
            if key in _HOLDS_SCHEMAS:
                yield from schemas_in(value, f"{path}/{key}")
            elif key in _NAMES_SCHEMAS and isinstance(value, dict):
                for name, item in value.items():
                    yield from schemas_in(item, f"{path}/{key}/{name}")


def modernised(schema: Any) -> Any:
    "A copy of `schema` with older drafts' tuples and exclusive bounds as 2020-12 writes them."
    new = copy.deepcopy(schema)
    parts, moves = list(schemas_in(new)), []
    for path, part in parts:
        if isinstance(part.get("items"), list):
            for old_key, key in [("items", "prefixItems"), ("additionalItems", "items")]:
                if old_key in part and (value := part.pop(old_key)) != []:
                    part[key] = value
                    moves.append((f"{path}/{old_key}/", f"{path}/{key}/"))
        for flag, bound in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")]:
            if isinstance(part.get(flag), bool) and part.pop(flag) and bound in part:
                part[flag] = part.pop(bound)
    for _, part in parts:
        if isinstance(reference := part.get("$ref"), str):
            for old, moved in sorted(moves, key=lambda move: -len(move[0])):  # innermost first
                if f"{reference}/".startswith(old):
                    reference = (moved + f"{reference}/".removeprefix(old))[:-1]
            part["$ref"] = reference
    if new != schema:
        new.pop("$schema", None)
    return new


def _compiled(pattern: str) -> Any:
    try:
        return re.compile(pattern)
    except re.error:
        import regex

        # It knows JavaScript's forms, except for a named back-reference and a braced code point.
        pattern = re.sub(r"\\k<(\w+)>", r"(?P=\1)", pattern)
        pattern = re.sub(r"\\u\{(\w+)\}", lambda found: rf"\U{found[1]:0>8}", pattern)
        return regex.compile(pattern)


def check_schema(schema: Any) -> None:
    "Raise jsonschema's `SchemaError` unless `schema` is valid 2020-12."
    from jsonschema import Draft202012Validator, FormatChecker

    formats = FormatChecker(())
    formats.checks("regex", Exception)(lambda text: not isinstance(text, str) or _compiled(text))
    Draft202012Validator.check_schema(schema, format_checker=formats)


@cache
def _validator_class() -> Any:
    from jsonschema import Draft202012Validator, ValidationError, validators

    def pattern(validator: Any, wanted: str, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, str) and not _compiled(wanted).search(value):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    def by_key(keyword: str) -> Any:
        "jsonschema's own check, given the keys that match in place of the patterns."

        def check(validator: Any, _: Any, value: Any, schema: Any) -> Any:
            if isinstance(value, dict) and (patterns := schema.get("patternProperties")):
                fits = {
                    key: [s for p, s in patterns.items() if _compiled(p).search(key)]
                    for key in value
                }
                keys = {rf"^{re.escape(key)}\Z": {"allOf": s} for key, s in fits.items() if s}
                schema = {
                    name: part for name, part in schema.items() if name != "patternProperties"
                }
                if keys or keyword == "patternProperties":
                    schema["patternProperties"] = keys
            return Draft202012Validator.VALIDATORS[keyword](
                validator, schema[keyword], value, schema
            )

        return check

    keywords = ("patternProperties", "additionalProperties", "unevaluatedProperties")
    checks = {"pattern": pattern} | {keyword: by_key(keyword) for keyword in keywords}
    return validators.extend(Draft202012Validator, checks)  # type: ignore[no-untyped-call]


# A `$schema` would make jsonschema go back to a validator of its own at each `$ref` to it. The
# empty registry keeps a `$ref` in someone else's schema from fetching a URL.
def validator_for(schema: dict[str, Any]) -> Any:
    from referencing import Registry

    rules = {key: value for key, value in schema.items() if key != "$schema"}
    return _validator_class()(rules, registry=Registry())
