"""Jobs, folders, caches and limits in the sandbox. Its walls are tested with the approvals."""

import gc
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from shell_helpers import Desk

from agentscratch import Limits
from agentscratch.coder.shell import Jobs, why_no_sandbox
from agentscratch.coder.shell._scratch import scratch_for
from agentscratch.coder.workspace import Workspace

PROBLEM = why_no_sandbox(Workspace(Path(__file__).parent))
pytestmark = pytest.mark.skipif(bool(PROBLEM), reason=str(PROBLEM))

SERVER = """
import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], file=open("port", "w"), flush=True)
print("listening")
while True:
    with server.accept()[0] as client:
        client.send(b"hello")
"""


def put(path, text="text\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("agentscratch.coder.shell.jobs._SETTLE", 0)
    return put(tmp_path.resolve() / "ws/server.py", SERVER).parent


@pytest.fixture
def desk(root):
    with Jobs() as jobs:  # with a time limit, each call has a thread that ends before its job
        yield Desk(Workspace(root), jobs, sandboxed=True, limits=Limits(max_seconds=100))


def serve(desk, **more):
    """Start a server, and return the result and a command that reads from it."""
    result = desk.shell(f"{sys.executable} -S server.py", background=True, **more)
    desk.job(1, wait=60, until="listening")
    return result, f"cat </dev/tcp/127.0.0.1/{(desk.workspace.root / 'port').read_text().strip()}"


def test_later_commands_reach_a_server_and_nothing_else(desk):
    result, fetch = serve(desk)
    assert "only sandboxed commands can reach" in result.content
    assert desk.shell(fetch).content == "hello\n[exit code 0]"
    with socket.create_server(("127.0.0.1", 0)) as ours:
        assert desk.shell(f"echo >/dev/tcp/127.0.0.1/{ours.getsockname()[1]}").is_error
    assert "CapEff:\t0000000000000000" in desk.shell("cat /proc/self/status").content
    assert Desk(Workspace(desk.workspace.root), sandboxed=True).shell(fetch).is_error
    desk.job(1, stop=True)
    assert desk.shell(fetch).is_error


def test_a_client_in_the_sandbox_is_told_of_a_server_outside(desk):
    _, fetch = serve(desk, outside_sandbox=True)
    assert "inside the sandbox, and job 1 runs outside it" in desk.shell(fetch).content
    assert desk.shell(fetch, outside_sandbox=True).content == "hello\n[exit code 0]"


def test_a_client_outside_is_told_of_a_server_in_the_sandbox(desk):
    desk.shell("sleep 60", background=True)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and does not listen
        fetch = f"cat </dev/tcp/127.0.0.1/{ours.getsockname()[1]}"
        assert "job 1 runs inside it" in desk.shell(fetch, outside_sandbox=True).content
    assert desk.shell("false", outside_sandbox=True).content == "[exit code 1]"


def test_the_guards_hold_for_as_long_as_a_job_runs(desk, root):
    plant = "mkdir -p .agentscratch; touch .agentscratch/config.toml"
    desk.shell(f"until test -e go; do sleep 0.02; done; {plant}", background=True)
    desk.shell("touch go")
    result = desk.job(1, wait=60)
    assert result.is_error and "ran in a sandbox" in result.content
    assert sorted(os.listdir(root)) == ["go", "server.py"]


@pytest.mark.parametrize("end", ["2>&1 | tail", "; echo done"])
def test_a_blocked_write_is_explained_whatever_follows_it(desk, end):
    result = desk.shell(f"touch ../new {end}")
    assert "ran in a sandbox" in result.content and result.is_error == ("|" in end)


def test_a_writable_folder_can_be_changed_except_for_settings_and_keys(desk, root):
    home = root.parent / "home"
    kept = [put(home / name, "hunter2") for name in (".ssh/id", ".config/gh/hosts.yml")]
    settings = put(home / "conf/agent/config.toml")
    desk.writable, desk.protected = ["~", "~/missing"], [settings.parent, home / "later/agent"]
    text = desk.shell("""cd; touch new; cat .ssh/id .config/gh/*; mv conf moved; mv .config moved
        mkdir -p later/agent; touch later/agent/x; echo changed > conf/agent/config.toml
        touch ../other; ln -s .. missing""").content
    desk.shell("touch ~/missing/other")
    assert sorted(os.listdir(home)) == [".config", ".ssh", "conf", "missing", "new"]
    assert "hunter2" not in text and all(map(os.path.exists, kept))
    assert settings.read_text() == "text\n" and not (root.parent / "other").exists()


def test_a_writable_folder_above_the_workspace_frees_none_of_its_guards(desk, root):
    put(root / ".env", "hunter2"), put(root / ".git/config")
    desk.writable = [".."]
    text = desk.shell("touch ../new; cat .env; echo x >.git/config; mv ../ws ../moved").content
    assert (root.parent / "new").exists() and "hunter2" not in text
    assert (root / ".git/config").read_text() == "text\n"


def test_the_whole_disk_cannot_be_made_writable(desk):
    desk.writable = ["/"]
    assert "/ cannot be made writable" in desk.shell("true").content


def test_caches_can_be_written_and_downloads_can_still_be_read(root, monkeypatch):
    real = root.parent / "home/.cache"
    put(real / "models/small", "weights\n"), put(real / "uv/old")
    monkeypatch.setenv("PATH", f"{real}:{os.environ['PATH']}")  # or it is hidden with /tmp
    monkeypatch.setenv("GOCACHE", str(root / "go"))
    desk = Desk(Workspace(root), sandboxed=True)
    make = "mkdir $UV_CACHE_DIR $npm_config_cache $GOCACHE $XDG_CACHE_HOME/new"
    text = desk.shell(f"{make} && cat $XDG_CACHE_HOME/models/small").content
    assert text == "weights\n[exit code 0]" and (root / "go").is_dir()
    scratch = scratch_for(desk.workspace)
    del desk
    gc.collect()
    assert not scratch.exists() and (real / "models/small").exists()


def test_an_archive_is_said_to_lack_the_secrets(desk, root):
    put(root / ".env", "hunter2")
    assert "hid these secret files: .env." in desk.shell("tar cf /tmp/all.tar .").content
    assert desk.shell("touch start").content == "[exit code 0]"


def test_a_long_command_runs_in_the_sandbox(desk):
    assert desk.shell(f"echo {'x' * 200_000} | wc -c").content == "200001\n[exit code 0]"


@pytest.mark.parametrize("committed", [False, True])
def test_thousands_of_secrets_are_guarded_by_their_folder(desk, root, committed):
    for number in range(3100):
        put(root / f"certs/{number}.pem", "hunter2")
    if committed:
        commit = "git -c user.name=t -c user.email=t@example.com commit -qm first"
        subprocess.run(f"git init -q && git add . && {commit}", shell=True, cwd=root, check=True)
    text = desk.shell("touch ran; cat certs/7.pem; echo changed >certs/7.pem").content
    assert (root / "ran").exists() and ("hunter2" in text) == committed
    assert (root / "certs/7.pem").read_text() == "hunter2"


def test_too_many_scattered_secrets_are_refused_with_the_cure(desk, root):
    for name in ("README", *(f"{number}.pem" for number in range(600))):
        put(root / "certs" / name)
    text = desk.shell("touch ran").content
    assert "limit is 500" in text and "are in certs" in text and "folder of their own" in text
    assert not (root / "ran").exists() and not (root / ".git").exists()


@pytest.mark.parametrize(
    "complaint",
    [
        "loopback: Failed RTM_NEWADDR: Operation not permitted",
        "setting up uid map: Permission denied",
    ],
)
def test_the_cure_for_ubuntu_is_named(root, monkeypatch, complaint):
    fake = put(root.parent / "bin/bwrap", f"#!/bin/sh\necho 'bwrap: {complaint}'; exit 1")
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", f"{fake.parent}:{os.environ['PATH']}")
    assert "bwrap-userns-restrict" in why_no_sandbox(Workspace(root))
