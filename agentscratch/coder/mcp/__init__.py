"""Lend an MCP server's tools to an agent."""

from agentscratch.coder.mcp._server import Server, expanded
from agentscratch.coder.mcp._tools import Connections, connect

__all__ = ["Connections", "Server", "connect", "expanded"]
