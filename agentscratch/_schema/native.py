"""Cut a JSON Schema down to what providers' schema modes take.

They refuse bounds, lengths and the like. The anthropic SDK knows which, and moves them into
descriptions. What is left is looser than the original, so an answer must still be validated.
"""

from typing import Any

from agentscratch._schema.dialects import schemas_in


def native_schema(schema: dict[str, Any]) -> dict[str, Any]:
    "`schema` for a schema mode. Raises `TypeError` where that mode would lose part of an answer."
    from anthropic import transform_schema

    for path, part in schemas_in(schema):
        if part.get("type") == "object" and "properties" not in part:
            problem = "a dict, whose keys are not known"  # the model could only write {}
        elif "prefixItems" in part:
            problem = "a tuple"
        elif not part.keys() & {"type", "anyOf", "oneOf", "allOf", "enum", "const", "$ref"}:
            problem = "a value of any type"
        else:
            continue
        advice = "Use lists and classes with named fields, or leave native out."
        raise TypeError(f"native=True cannot describe {problem} (at {path}). {advice}")
    return transform_schema(schema)
