"""Lend an MCP server's tools to an agent."""

from agentscratch.coder.mcp.server import Server
from agentscratch.coder.mcp.tools import connect

__all__ = ["Server", "connect"]
