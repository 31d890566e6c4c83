"""Build an LLM agent from scratch."""

from agentscratch import _compat  # noqa: F401 (first, so that it sees every other import)
from agentscratch._runtime.failures import ToolError
from agentscratch._wire.attachments import attachment
from agentscratch._wire.errors import ContextFull, ProviderError
from agentscratch.agent import Agent, Plugin, Run, current_run
from agentscratch.client import Client, Model, Prices, Reply, Usage
from agentscratch.loop import repair
from agentscratch.stops import Limits, Result, Stop
from agentscratch.tools import Tool, ToolCall, ToolResult, tool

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
    "attachment",
    "current_run",
    "repair",
    "tool",
]
