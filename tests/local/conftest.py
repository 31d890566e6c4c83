import json
import os
import re
import socket
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants
from local_helpers import GRANITE, Site, tiny_granite

from agentscratch.local import _program


def only_loopback(host, *rest, resolve=socket.getaddrinfo, **options):
    if host != "127.0.0.1":
        pytest.fail(f"A test tried to reach {host}, past the mock.")
    return resolve(host, *rest, **options)


class FakeLlama:
    """A `llama-server` on PATH, and what became of it."""

    def __init__(self, folder):
        self.folder, self.program = folder, folder / "llama-server"
        script = Path(__file__).with_name("fake_llama_server.py")
        self.program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{script}" "$@"\n')
        self.program.chmod(0o755)
        self.behave("well")

    def behave(self, mode):
        (self.folder / "mode").write_text(mode)

    @property
    def starts(self):
        path = self.folder / "starts"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def flag(self, name):
        argv = self.starts[-1]["argv"]
        return argv[argv.index(name) + 1] if name in argv else None


@pytest.fixture
def site(tmp_path, monkeypatch):
    """An empty cache, and a mock in place of Hugging Face and conda-forge, for children too."""
    site = Site()
    site.publish(GRANITE, tiny_granite())
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)  # another test may have loaded it
    for name in [name for name in os.environ if re.match(r"(?i)HF_|LLAMA_|.*_proxy$", name)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("HF_ENDPOINT", site.url)
    monkeypatch.setattr(constants, "ENDPOINT", site.url)
    template = site.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    for name in ("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_IMPLICIT_TOKEN"):
        monkeypatch.setenv(name, "1")
        monkeypatch.setattr(constants, name, True)
    monkeypatch.setattr(_program, "_CHANNEL", f"{site.url}/channel")
    yield site
    site.shutdown()
    site.server_close()


@pytest.fixture
def llama(tmp_path, monkeypatch, site):
    if os.name != "posix":
        pytest.skip("the fake llama-server is a shell script")
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("FAKE_LLAMA", str(folder))
    return FakeLlama(folder)


@pytest.fixture
def gguf_file(tmp_path):
    (path := tmp_path / "my model.gguf").write_bytes(b"GGUF and the rest")
    return path
