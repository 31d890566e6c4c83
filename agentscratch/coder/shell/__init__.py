"""Run commands, with or without a sandbox."""

from agentscratch.coder.shell.tool import SECRET_PATTERNS, shell_tool

__all__ = ["SECRET_PATTERNS", "shell_tool"]
