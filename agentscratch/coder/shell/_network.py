"""The private network that a workspace's sandboxed commands share, once one starts a job.

bubblewrap can make a network, but cannot join one. So we have it make one, and keep that alive by
holding its namespaces open. `nsenter` then joins them, and starts each sandbox from inside. It
needs no rights, since the user namespace is ours. The network is a loopback, and leads nowhere.
"""

import os
import shutil
import subprocess
import threading
from weakref import WeakKeyDictionary, finalize

from agentscratch.coder.repository import system_path
from agentscratch.coder.workspace import Workspace

_WAY_IN: WeakKeyDictionary[Workspace, tuple[str, ...]] = WeakKeyDictionary()
_LOCK = threading.Lock()


def way_in(workspace: Workspace) -> tuple[str, ...]:
    "The words that join the workspace's network, or none if it has not been made."
    return _WAY_IN.get(workspace, ())


def make_network(workspace: Workspace, bwrap: str) -> None:
    with _LOCK:
        if workspace in _WAY_IN:
            return
        if not (nsenter := shutil.which("nsenter", path=system_path(workspace))):
            raise FileNotFoundError("a background job needs nsenter, which is part of util-linux")
        argv = [bwrap, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/"]
        argv += ["/bin/sh", "-c", "echo $$; read _"]
        pipe, words = subprocess.PIPE, [nsenter, "--preserve-credentials"]
        with subprocess.Popen(argv, env={}, stdin=pipe, stdout=pipe, stderr=pipe) as first:
            assert first.stdout and first.stderr
            if not (pid := first.stdout.readline()):
                raise OSError(first.stderr.read().decode(errors="replace").strip())
            for kind in ("user", "net"):
                held = os.open(f"/proc/{int(pid)}/ns/{kind}", os.O_RDONLY)
                finalize(workspace, os.close, held)
                words.append(f"--{kind}=/proc/{os.getpid()}/fd/{held}")
        _WAY_IN[workspace] = (*words, "--")
