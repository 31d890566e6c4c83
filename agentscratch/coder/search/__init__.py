"""Find files by name and by content."""

from agentscratch.coder.search._tools import search_tools

__all__ = ["search_tools"]
