"""A project and a user's folders, all inside one test's temporary folder."""

import os
from pathlib import Path


def write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


class Places:
    def __init__(self, tmp_path, monkeypatch):
        self.home = tmp_path.resolve()
        self.root = self.home / "shop"
        self.root.mkdir()
        self.user = self.home / "config" / "agentscratch"
        self.data = self.home / "data" / "agentscratch"
        for name in list(os.environ):
            if name.startswith(("AGENTSCRATCH_", "ANTHROPIC_", "OPENAI_")):
                monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(self.home))
        monkeypatch.setenv("XDG_CONFIG_HOME", str(self.user.parent))
        monkeypatch.setenv("XDG_DATA_HOME", str(self.data.parent))

    def mine(self, text):
        return write(self.user / "config.toml", text)

    def theirs(self, text):
        return write(self.root / ".agentscratch" / "config.toml", text)
