"""Build an LLM agent from scratch."""

from ._plumbing.errors import ContextFull, ProviderError
from ._plumbing.failures import ToolError
from .agent import Agent, Plugin, Run, current_run
from .client import Client, Model, Prices, Reply, Usage
from .loop import repair
from .stops import Limits, Result, Stop
from .tools import Tool, ToolCall, ToolResult, tool

__version__ = "0.1.0"
__all__ = [
    "Agent",
    "Client",
    "ContextFull",
    "Limits",
    "Model",
    "Plugin",
    "Prices",
    "ProviderError",
    "Reply",
    "Result",
    "Run",
    "Stop",
    "Tool",
    "ToolCall",
    "ToolError",
    "ToolResult",
    "Usage",
    "current_run",
    "repair",
    "tool",
]
