"""Read, write, edit and patch files inside a workspace."""

from agentscratch.coder.files.tools import file_tools
from agentscratch.coder.workspace import Workspace

__all__ = ["Workspace", "file_tools"]
