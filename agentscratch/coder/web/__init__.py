"""Search the web and read pages."""

from agentscratch.coder.web._tools import web_tools

__all__ = ["web_tools"]
