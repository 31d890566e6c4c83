"""Find files by name and by content."""

from agentscratch.coder.search._lines import counted
from agentscratch.coder.search._tools import search_tools
from agentscratch.coder.search.ignores import ignores_for

__all__ = ["counted", "ignores_for", "search_tools"]
