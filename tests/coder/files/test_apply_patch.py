import random
import shutil

import pytest
from file_helpers import Desk, git, snapshot

from agentscratch import ToolCall
from agentscratch.coder.files.tools import preview

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
LINES = [
    "",
    " ",
    "a",
    "a",
    "b",
    "-- a",
    "++ b",
    "@@ -1 +1 @@",
    "\\ x",
    "\té語",
    "diff --git a b",
    "- ",
]
NAMES = ["f", "a/f", "b/f", "two words", "café", 'quo"te', "d/e/f"]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "ws")


def versions(rng, endings):
    "A file's bytes, and its bytes after some random changes."
    old = [rng.choice(LINES) + rng.choice(endings) for _ in range(rng.randrange(25))]
    new = old.copy()
    for _ in range(rng.randrange(4)):
        at = rng.randint(0, len(new))
        added = [rng.choice(LINES) + rng.choice(endings) for _ in range(rng.randrange(3))]
        new[at : at + rng.randrange(3)] = added
    bom = "\ufeff" * (rng.random() < 0.1)
    texts = (bom + "".join(lines) for lines in (old, new))
    return [(text.rstrip("\r\n") if rng.random() < 0.2 else text).encode() for text in texts]


def state(folder):
    files = {name: data for name, data in snapshot(folder).items() if data is not False}
    return {name: (data, (folder / name).stat().st_mode & 0o100) for name, data in files.items()}


@needs_git
@pytest.mark.parametrize("seed", range(8))
def test_what_git_diff_writes_applies_byte_for_byte(desk, tmp_path, seed):
    rng, repo = random.Random(seed), Desk(tmp_path / "repo")
    git(repo.root, "init", "-q")
    context = [3, 3, 1, 0][seed % 4]
    kinds = [["\n"], ["\r\n"], ["\n", "\r\n"]] if context else [["\n"]]
    files = {f"{n}/{name}": versions(rng, rng.choice(kinds)) for n in range(8) for name in NAMES}
    for name, (old, _) in files.items():
        if rng.random() < 0.9:
            repo.put(name, old)
            desk.put(name, old)
    git(repo.root, "add", "-A")
    tree = git(repo.root, "write-tree").decode().strip()
    for name, (_, new) in files.items():
        file, luck = repo.put(name, new), rng.random()
        if luck < 0.1:
            file.unlink()
        elif luck < 0.2:
            file.rename(file.with_name(file.name + " moved"))
        elif luck < 0.3:
            file.chmod(0o755)
    git(repo.root, "add", "-A")
    desk.ok("apply_patch", patch=git(repo.root, "diff", "--cached", f"-U{context}", tree).decode())
    assert state(desk.root) == state(repo.root)


@needs_git
def test_git_can_apply_the_diffs_that_we_show(desk):
    rng, patch, wanted = random.Random(1), "", {}
    for n in range(100):
        old, new = (data.removeprefix("\ufeff".encode()) for data in versions(rng, ["\n"]))
        desk.put(str(n), old)
        desk.ok("read_file", path=str(n))
        call = ToolCall("id", "write_file", {"path": str(n), "content": new.decode()})
        patch, wanted[str(n)] = patch + preview(call, desk.workspace), new
    git(desk.root, "init", "-q")
    git(desk.root, "apply", "--whitespace=nowarn", str(desk.put("../change.diff", patch)))
    assert snapshot(desk.root) == wanted


HEAD, BODY = "--- a/f\n+++ b/f\n", " one\n \n-two\n+2\n"
SLIPS = {
    "wrong numbers": f"{HEAD}@@ -70,1 +70,9 @@\n{BODY}",
    "no numbers": f"{HEAD}@@\n{BODY}",
    "no prefixes": f"--- f\t2026-01-01\n+++ f\t2026-01-02\n@@ ... @@\n{BODY}",
    "a bare empty line": f"{HEAD}@@ -1,3 +1,3 @@\n one\n\n-two\n+2\n\n\n",
    "a fence and chatter": f"Here:\n- a fix\n```diff\n{HEAD}@@ -1,3 +1,3 @@\n{BODY}```\nDone.",
    "saved with CRLF": f"{HEAD}@@ -1,3 +1,3 @@\n{BODY}".replace("\n", "\r\n"),
    "no last newline": f"{HEAD}@@ -1,3 +1,3 @@\n{BODY}"[:-1],
    "an email": f"Subject: x\n---\n f | 2 +-\n\n{HEAD}@@ -1,3 +1,3 @@\n{BODY}-- \n2.39.5\n",
    "one file twice": f"{HEAD}@@\n-two\n+deux\n{HEAD}@@\n-deux\n+2\n",
    "hunks out of order": f"{HEAD}@@\n-two\n+2\n@@\n-one\n+one\n",
}


@pytest.mark.parametrize("slip", SLIPS)
def test_harmless_slips_are_forgiven(desk, slip):
    file = desk.put("f", "one\n\ntwo\nx\nx\n")
    desk.ok("apply_patch", patch=SLIPS[slip])
    assert file.read_bytes() == b"one\n\n2\nx\nx\n"


@pytest.mark.parametrize(
    "patch, cause",
    [
        (f"{HEAD}@@\n-twos\n+2\n", "nearest lines are:\n3\ttwo"),
        (f"{HEAD}@@ -1 +1 @@\n-x\n+y\n", "fits in 2 places"),
        (f"{HEAD}@@\n+where?\n", "fits in 6 places"),
        (f"{HEAD}@@\n{BODY}@@\n-two\n+3\n", "overlap"),
        (f"{HEAD}@@\n-one\n+1\n\ntwo\n-x\n", "not understood: 'two"),
        (f"{HEAD}-one\n+1\n", "not understood"),
        (HEAD, "no hunks"),
        ("--- a/g\n+++ b/g\n@@\n-x\n+y\n", "g does not exist"),
        ("--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+y\n", "f already exists"),
        ("--- a/f\n+++ /dev/null\n@@\n-one\n", "every one of its lines"),
        ("--- a/f\n+++ /dev/null\n", "every one of its lines"),
        ("--- a/f\n+++ b/g\n@@\n-one\n+1\n", "names both"),
        ("diff --git a/f b/first\nrename from f\nrename to first\n", "already exists"),
        ("diff --git a/link b/g\nrename from link\nrename to g\n", "is a link"),
        ("diff --git a/g b/g\nnew file mode 120000\n", "link"),
        ("diff --git a/f b/f\nindex 1..2\nBinary files a/f and b/f differ\n", "binary"),
        (
            "--- /dev/null\n+++ b/n\n@@\n+x\n--- /dev/null\n+++ b/n/m\n@@\n+x\n",
            "No file was changed",
        ),
    ],
)
def test_a_bad_third_file_changes_nothing(desk, patch, cause):
    desk.put("f", "one\n\ntwo\nx\nx\n")
    desk.put("first", "1\n")
    (desk.root / "link").symlink_to("f")
    good = "--- first\n+++ first\n@@\n-1\n+2\n--- /dev/null\n+++ b/d/second\n@@ -0,0 +1 @@\n+2\n"
    assert cause in desk.refused("apply_patch", patch=good + patch)


@pytest.mark.parametrize(
    "patch", ["", "hello", "*** Begin Patch\n*** Update File: f\n@@\n-a\n+b\n"]
)
def test_another_format_is_told_the_right_one(desk, patch):
    assert "Send a unified diff" in desk.refused("apply_patch", patch=patch)


def test_a_line_number_chooses_between_equal_lines(desk):
    file = desk.put("f", "x\nx\nx\n")
    desk.ok("apply_patch", patch=f"{HEAD}@@ -2 +2 @@\n-x\n+y\n")
    assert file.read_text() == "x\ny\nx\n"


def test_a_binary_file_can_be_moved_with_its_mode(desk):
    desk.put("f", b"\0\1").chmod(0o700)
    desk.ok("apply_patch", patch="diff --git a/f b/g\nrename from f\nrename to g\n")
    assert state(desk.root) == {"g": (b"\0\1", 0o100)}


@pytest.mark.parametrize("tail", ["line two\nline three\n", "\ndef g():\n    pass\n", "diffuse\n"])
def test_a_hunk_that_stops_short_at_an_unmarked_line_is_refused(desk, tail):
    patch = f"--- /dev/null\n+++ b/n.py\n@@ -0,0 +1,4 @@\n+one\n{tail}"
    assert "not understood" in desk.refused("apply_patch", patch=patch)


@pytest.mark.parametrize(("count", "tail"), [(4, ""), (4, "```\nDone.\n"), (1, "That is all.\n")])
def test_a_miscount_alone_or_a_remark_alone_is_forgiven(desk, count, tail):
    desk.ok("apply_patch", patch=f"--- /dev/null\n+++ b/n.py\n@@ -0,0 +1,{count} @@\n+one\n{tail}")
    assert (desk.root / "n.py").read_bytes() == b"one\n"
