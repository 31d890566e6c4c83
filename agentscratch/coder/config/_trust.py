"""Keep the fingerprint of what the user has allowed a project, and hash its tool files."""

import hashlib
import json
from pathlib import Path

from agentscratch._runtime.failures import ToolError
from agentscratch._runtime.storage import private_folder, write_whole
from agentscratch.coder.config._layers import mistake
from agentscratch.coder.config._paths import file_for
from agentscratch.coder.custom_tools import python_files
from agentscratch.coder.files.textfiles import read_bytes


# A record that cannot be read grants nothing, and the user is simply asked again.
def stored_fingerprint(project: Path) -> object:
    path = file_for(project, "trust")
    try:
        record = json.loads(path.read_bytes())
        is_newer, fingerprint = record["version"] > 1, record.get("fingerprint")
    except (OSError, ValueError, LookupError, TypeError):
        return None
    if is_newer:
        raise mistake(str(path), "It was written by a newer agentscratch. Upgrade, or delete it.")
    return fingerprint


def store_fingerprint(project: Path, fingerprint: str) -> None:
    path = file_for(project, "trust")
    record = {"version": 1, "project": str(project), "fingerprint": fingerprint}
    try:
        private_folder(path.parent)
        write_whole(path, json.dumps(record, indent=2).encode() + b"\n")
    except OSError as error:
        raise mistake(str(path), f"Cannot save your answer: {error.strerror}.") from None


# Tool files are hashed and never run. We list them with the loader's own function, so that the two
# cannot disagree about which files count.
def tool_files(project: Path) -> dict[str, str]:
    "The name and SHA-256 of each of the project's tool files."
    found = {}
    for path in python_files([project / ".agentscratch" / "tools"], []):
        try:
            digest = hashlib.sha256(read_bytes(path, path.name) or b"").hexdigest()
        except ToolError as error:  # what we cannot fingerprint must never be loaded
            raise mistake(str(path.parent), str(error).split(". ")[0]) from None
        found[f".agentscratch/tools/{path.name}"] = digest
    return found
