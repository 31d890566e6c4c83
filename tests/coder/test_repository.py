"""The state of a working tree and its diff, in real repositories."""

import os
import subprocess

import pytest
from config_helpers import Places, write

from agentscratch import Client
from agentscratch.coder import CodingAgent
from agentscratch.coder.repository import diff, state
from agentscratch.coder.workspace import Workspace
from agentscratch.sim import call


def git(root, *words, check=True):
    me = ["-c", "user.name=A", "-c", "user.email=a@a.test"]
    subprocess.run(["git", *me, *words], cwd=root, check=check, capture_output=True)


def commit(root):
    git(root, "add", "-A")
    git(root, "commit", "-m", "Work")


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = Places(tmp_path, monkeypatch).root
    git(root, "init", "-b", "trunk")
    write(root / "api/cart.py", "total = 1\n")
    return root


def test_before_the_first_commit_and_outside_a_repository(root):
    git(root, "add", "-A")
    assert "+total = 1" in diff(Workspace(root))
    assert "No commits yet on trunk. Uncommitted: A api/cart.py." in state(Workspace(root))
    assert state(Workspace(root.parent)) == ""
    with pytest.raises(ValueError, match="not a git repository"):
        diff(Workspace(root.parent))


def test_the_diff_has_new_files_and_no_secrets(root):
    write(root / ".env", "KEY=swordfish 1\n")
    write(root / "old.pem", "swordfish 2\n")
    write(root / ".gitignore", "build/\n")
    commit(root)
    assert diff(Workspace(root)) == ""
    assert state(Workspace(root)) == "Git branch: trunk. Uncommitted: nothing."
    write(root / "api/cart.py", "total = 2\n")
    write(root / "api/café *.py", "new = 1\nnewer = 2\n")
    write(root / "logo.bin", "\0\1")
    for name in (".env", "api/id_rsa", "build/out.txt", "../outside.txt"):
        write(root / name, "swordfish 3\n")
    (root / "old.pem").unlink()
    (root / "link").symlink_to("../outside.txt")
    text = diff(Workspace(root))
    assert "-total = 1\n+total = 2\n" in text and "swordfish" not in text
    assert "+++ b/api/café *.py\n@@ -0,0 +1,2 @@\n+new = 1\n+newer = 2\n" in text
    assert "Binary" in text and "A link to ../outside.txt" in text
    assert text.endswith("[Left out as secret: .env, old.pem, api/id_rsa]\n")
    assert diff(Workspace(root), ".env") == "[Left out as secret: .env]\n"

    inner = Workspace(root / "api")
    assert "+++ b/cart.py" in diff(inner) and "logo" not in diff(inner) + state(inner)
    assert "Uncommitted: M cart.py, ?? café *.py" in state(inner)
    with pytest.raises(ValueError, match="outside the workspace"):
        diff(inner, "..")


def test_both_are_bounded(root):
    write(root / "a.lock", "")
    commit(root)
    write(root / "a.lock", "x\n" * 5000)
    write(root / "api/cart.py", "total = 2\n")
    for n in range(300):
        write(root / f"new{n}\n# Orders", "y\n" * 50)
    text = diff(Workspace(root), room=2000)
    assert "+total = 2" in text and "for lack of room: a.lock, " in text and len(text) < 3000
    assert diff(Workspace(root), "a.lock", room=2000).endswith("\n[Cut for lack of room.]\n")
    line = state(Workspace(root))
    assert line.endswith("and 292 more.") and "\n" not in line and len(line) < 400


def test_an_unfinished_merge_is_named(root):
    commit(root)
    for branch in ("other", "mine"):
        git(root, "checkout", "-b", branch, "trunk")
        write(root / "api/cart.py", f"total = {branch}\n")
        commit(root)
    git(root, "merge", "other", check=False)
    expected = "Git branch: mine. A merge is unfinished. Uncommitted: UU api/cart.py."
    assert state(Workspace(root)) == expected and "+<<<<<<<" in diff(Workspace(root))


def test_a_repositorys_own_programs_are_not_run(root):
    inner = write(root / "vendor/lib.py", "total = 1\n").parent
    git(inner, "init")
    for folder in (inner, root):
        write(folder / ".gitattributes", f"*.py filter=a={folder.name} diff=odd\n")
        commit(folder)
    program = f"touch {root.parent}/ran; cat"
    for folder in (inner, root):
        keys = [f"filter.a={folder.name}.clean", "diff.odd.textconv", "diff.external"]
        for key in (*keys, "diff.odd.command", "core.fsmonitor"):
            git(folder, "config", key, program)
        git(folder, "config", f"filter.a={folder.name}.required", "true")
    for path in (root / "api/cart.py", inner / "lib.py"):
        os.utime(write(path, "total = 2\n"), (1, 1))
    assert "M api/cart.py" in state(Workspace(root)) and "+total = 2" in diff(Workspace(root))
    assert not (root.parent / "ran").exists()
    git(root, "-c", "core.fsmonitor=false", "status", check=False)  # as plain git does run them
    assert (root.parent / "ran").exists()


def test_a_repository_cannot_name_another_folder_as_its_tree(root):
    git(root, "config", "core.worktree", str(write(root / "../mine/diary", "Dear").parent))
    assert "diary" not in state(Workspace(root))
    with pytest.raises(ValueError, match="somewhere else"):
        diff(Workspace(root))


@pytest.mark.parametrize("mode", ["on-request", "plan"])
def test_the_reviewer_sees_the_diff_with_no_question(root, simulator, mode):
    simulator.script("Begin", call("code_reviewer", task="Look"), "{result}")
    simulator.script("Look", call("show_diff"), "{result}")
    with (
        Client(base_url=simulator.url, api_key="k") as client,
        CodingAgent(root, client=client, approval=mode, ask=pytest.fail) as agent,
    ):
        assert "+total = 1" in agent.run("Begin").text and not agent.tools.get("show_diff")
