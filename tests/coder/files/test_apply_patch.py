import random
import shutil

import pytest
from file_helpers import Desk, git, snapshot

from agentscratch import ToolCall
from agentscratch.coder.files.tools import paths_of, preview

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


@pytest.mark.parametrize("patch", ["", "hello", "*** Begin Patch\n*** End Patch"])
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


@pytest.mark.parametrize("header", ["@@ -0,0 +1,4 @@", "@@ -0,0 +1 @@", "@@"])
@pytest.mark.parametrize(
    "tail",
    ["two\n", "\ndef g():\n", "diff = 1\n", "```\ncode\n```\n", "\\end{document}\n", "*** a ***\n"],
)
def test_a_new_file_whose_last_lines_lack_a_plus_is_refused(desk, header, tail):
    patch = f"--- /dev/null\n+++ b/n.py\n{header}\n+one\n{tail}"
    assert "not understood" in desk.refused("apply_patch", patch=patch)


@pytest.mark.parametrize(
    "patch", ["--- /dev/null\n+++ b/n.py\ndef f():\n", f"{HEAD}@@\n one\n+two\nthree\n"]
)
def test_other_new_lines_that_lack_a_plus_are_refused(desk, patch):
    desk.put("f", "one\n")
    assert "not understood" in desk.refused("apply_patch", patch=patch)


@pytest.mark.parametrize(
    ("head", "count", "tail"),
    [("", 4, ""), ("```diff\n", 4, "```\nDone.\n"), ("", 1, "-- \n2.39.5\n")],
)
def test_a_miscount_or_a_remark_after_a_clear_end_is_forgiven(desk, head, count, tail):
    patch = f"{head}--- /dev/null\n+++ b/n.py\n@@ -0,0 +1,{count} @@\n+one\n{tail}"
    desk.ok("apply_patch", patch=patch)
    assert (desk.root / "n.py").read_bytes() == b"one\n"


def envelope(body):
    return f"*** Begin Patch\n{body}*** End Patch"


@pytest.mark.parametrize(
    "wrap", [str, "apply_patch <<'EOF'\n{}\nEOF\n".format, lambda x: x.replace("\n", "\r\n")]
)
def test_an_envelope_adds_updates_moves_and_deletes(desk, wrap):
    desk.put("a", "one\r\ntwo\r\n")
    desk.put("b", "x\n").chmod(0o755)
    desk.put("c", b"\0")
    desk.put(".env", "KEY=hidden\n")
    patch = envelope(
        "*** Add File: d/new one\n+--- a\n+\n+*** End Patch\n"
        "*** Update File: a\n one\n-two\n+2\n\n"
        "*** Update File: b\n*** Move to: moved\n@@\n-x\n+y\n"
        "*** Delete File: c\n*** Delete File: .env\n"
    )
    call = ToolCall("id", "apply_patch", {"patch": wrap(patch)})
    names = ["d/new one", "a", "b", "moved", "c", ".env"]
    assert paths_of(call, desk.workspace) == [desk.root / name for name in names]
    assert "-two\n+2\n" in preview(call, desk.workspace)
    assert "hidden" not in desk.ok("apply_patch", **call.input)
    assert state(desk.root) == {
        "a": (b"one\r\n2\r\n", 0),
        "moved": (b"y\n", 0o100),
        "d/new one": (b"--- a\n\n*** End Patch\n", 0),
    }


CLASSES = "class A:\n def f():\n  x\nclass B(A):\n def g():\n  x\n def f():\n  x\n"


@pytest.mark.parametrize(
    ("hunks", "changed"),
    [
        ("@@ class B\n-  x\n+  y\n", [6]),
        ("@@ class B(A):\n@@ def f():\n-  x\n+  y\n", [8]),
        ("@@ def g():\n  def g():\n-  x  \n+  y\n", [6]),
        ("@@ class B(A):\n-  x\n+  y\n@@ class B(A):\n-  x\n+  y\n", [6, 8]),
        ("@@\n-  x\n+  y\n*** End of File\n", [8]),
        ("@@\n-  x\n+  y\n" * 3, [3, 6, 8]),
        ("@@ -5,2 +5,2 @@\n  def g():\n-  x\n+  y\n@@\n-  x\n+  y\n", [6, 8]),
        ("@@ def g():\n+  y\n", [6]),
        ("@@\n+  y\n", [9]),
    ],
)
def test_an_envelopes_hunks_are_placed_by_heading_and_order(desk, hunks, changed):
    file = desk.put("f", CLASSES)
    desk.ok("apply_patch", patch=envelope(f"*** Update File: f\n{hunks}"))
    assert [n for n, x in enumerate(file.read_text().split("\n"), 1) if x == "  y"] == changed


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (envelope("*** Update File: f\n@@\n-  x\n+  y\n"), "fits in 3 places"),
        (envelope("*** Update File: f\n@@ class C:\n-  x\n+  y\n"), "fits in 3 places"),
        (envelope("*** Update File: f\n@@ class B\n-class A:\n+class C:\n"), "does not match"),
        (envelope("*** Update File: f\n"), "no hunks"),
        (envelope("*** Add File: n\n+one\ntwo\n"), "not understood: 'two'"),
        (envelope("*** Add File: f\n+one\n"), "already exists"),
        (envelope("*** Delete File: n\n"), "does not exist"),
        (envelope("*** Add File: ../n\n+one\n"), "outside the workspace"),
        ("*** Begin Patch\n*** Add File: n\n+one\n", "cut short"),
    ],
)
def test_a_doubtful_envelope_changes_nothing(desk, patch, cause):
    desk.put("f", CLASSES)
    assert cause in desk.refused("apply_patch", patch=patch)


def test_a_unified_diff_may_quote_an_envelope(desk):
    file = desk.put("f", "*** Add File: x\nold\n")
    desk.ok("apply_patch", patch=f"{HEAD}@@\n *** Add File: x\n-old\n+new\n")
    assert file.read_text() == "*** Add File: x\nnew\n"
