"""A scratch workspace, with its tools called as a model calls them."""

import os
import subprocess
from pathlib import Path

from agentscratch import ToolCall
from agentscratch.coder.files import Workspace, file_tools
from agentscratch.coder.search import search_tools
from agentscratch.tools import Toolbox


class Desk:
    def __init__(self, root: Path, **options):
        root.mkdir(parents=True, exist_ok=True)
        self.workspace = Workspace(root, **options)
        self.root = self.workspace.root
        self.tools = Toolbox(file_tools(self.workspace) + search_tools(self.workspace))

    def put(self, name: str, data: bytes | str) -> Path:
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data.encode() if isinstance(data, str) else data)
        return file

    def ok(self, name: str, **arguments) -> str:
        result = self.tools.run(ToolCall("id", name, arguments))
        assert not result.is_error, result.content
        return result.content

    def refused(self, name: str, **arguments) -> str:
        "The error for a call that must fail on purpose, and change nothing."
        before = snapshot(self.root.parent)
        result = self.tools.run(ToolCall("id", name, arguments))
        assert result.is_error and "The tool raised" not in result.content, result.content
        assert snapshot(self.root.parent) == before
        return result.content


def snapshot(folder: Path) -> dict:
    paths = (path for path in folder.rglob("*") if ".git" not in path.parts)
    return {
        str(path.relative_to(folder)): os.path.isfile(path) and path.read_bytes() for path in paths
    }


def git(folder: Path, *arguments: str) -> bytes:
    clean = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *arguments], cwd=folder, env=clean)
