"""A coding agent, and the tools and plugins that it is made of."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentscratch.coder import config
    from agentscratch.coder.agent import CodingAgent

__all__ = ["CodingAgent", "config"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that whoever wants one tool does not pay for all the others.
    if name == "config":
        return import_module(".config", __name__)
    if name == "CodingAgent":
        return import_module(".agent", __name__).CodingAgent
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
