"""Read, write, edit and patch files inside a workspace."""

from agentscratch.coder.files.tools import file_tools, paths_of, preview
from agentscratch.coder.workspace import Workspace

__all__ = ["Workspace", "file_tools", "paths_of", "preview"]
