"""Say why a model declined, and what can be done about it."""

from collections.abc import Mapping
from typing import Any

from agentscratch._wire.text import valid_text


def refusal_detail(stop_details: Mapping[str, Any] | None) -> str:
    "The category and explanation of a refusal, either of which may be missing, and a way on."
    details = stop_details or {}
    category, explanation = details.get("category"), str(details.get("explanation") or "").strip()
    said = (
        f"The model declined to go on ({category})." if category else "The model declined to go on."
    )
    if explanation:
        said += f" {explanation}" if explanation.endswith((".", "!", "?")) else f" {explanation}."
    other = details.get("recommended_model") or "another model"
    return valid_text(
        f"{said} The same conversation is likely to be refused again: reword the request, "
        f"go back to before its cause, or switch to {other}."
    )
