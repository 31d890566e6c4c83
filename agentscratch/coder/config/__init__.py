"""The coding agent's settings: their layers, their checks, and which projects are trusted."""

from agentscratch.coder.config.load import load_config, untrusted
from agentscratch.coder.config.settings import ConfigError

__all__ = ["ConfigError", "load_config", "untrusted"]
