"""The coding agent's settings: their layers, their checks, and which projects are trusted.

To add a setting, give `Config` a field in `_settings`. Files, variables and `/config` follow it.
"""

from agentscratch.coder.config._layers import (
    Setting,
    applied,
    from_environment,
    from_file,
    mistake,
    settings_in,
)
from agentscratch.coder.config._load import load_config, untrusted
from agentscratch.coder.config._paths import file_for, project_file, user_file
from agentscratch.coder.config._settings import Config, ConfigError

__all__ = [
    "Config",
    "ConfigError",
    "Setting",
    "applied",
    "file_for",
    "from_environment",
    "from_file",
    "load_config",
    "mistake",
    "project_file",
    "settings_in",
    "untrusted",
    "user_file",
]
