"""Where settings are read from, and where what is kept about a project goes."""

import hashlib
from pathlib import Path

from platformdirs import user_config_path, user_data_path


def user_file() -> Path:
    return user_config_path("agentscratch") / "config.toml"


def project_file(project: Path) -> Path:
    return project / ".agentscratch" / "config.toml"


def file_for(project: Path, kind: str) -> Path:
    """Where the `memory`, `trust`, `rules` or `prompts` of the real path `project` are kept.

    They are in the user's data folder, where no clone can plant them. Each project has a file of
    its own, so agents in two projects never have to merge their changes to one.
    """
    name = hashlib.sha256(bytes(project)).hexdigest()[:32]
    return user_data_path("agentscratch") / kind / f"{name}.json"
