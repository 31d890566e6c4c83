import os
import random
import shutil
import subprocess

import pytest
from file_helpers import Desk, git

from agentscratch.coder.search import _ripgrep as ripgrep
from agentscratch.coder.search import counted
from agentscratch.coder.search._patterns import glob_matcher

RG = shutil.which("rg")
needs_rg = pytest.mark.skipif(not RG, reason="ripgrep is not installed")


@pytest.fixture(params=[pytest.param("rg", marks=needs_rg), "python"])
def desk(request, tmp_path, monkeypatch):
    if request.param == "python":
        monkeypatch.setenv("PATH", "")
    return Desk(tmp_path / "ws")


def rows(text):
    return [row for row in text.split("\n") if row[0] != "[" and row != "Nothing found."]


def test_grep_options(desk):
    desk.put("a.py", "Lamp\nlamp\n")
    desk.put("src/b.md", "a lamp -n\n")
    desk.put(".github/c.yml", "lamp")
    desk.put(".git/config", "lamp")
    desk.put("late.bin", "lamp\n" * 50_000 + "\0")

    def grep(pattern="lamp", **options):
        return rows(desk.ok("grep", pattern=pattern, **options))

    a, b, c = "a.py:2:lamp", "src/b.md:1:a lamp -n", ".github/c.yml:1:lamp"
    assert grep() == [c, a, b]
    assert grep(case_insensitive=True, path="a.py") == ["a.py:1:Lamp", a]
    assert grep(glob="*.{py,md}") == grep(glob="!*.yml") == [a, b]
    assert grep(path="src") == grep(glob="src/**") == grep(glob="*.md") == grep("-n") == [b]
    assert "binary" in desk.refused("grep", pattern="lamp", path="late.bin")
    assert "does not exist" in desk.refused("grep", pattern="lamp", path="missing")


def test_grep_reads_what_read_file_reads(desk):
    text = "one\ncafé\n"
    forms = [text.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")]
    forms += [text.replace("\n", ending).encode() for ending in ("\r\n", "\r")]
    for n, data in enumerate(forms):
        desk.put(str(n), data)
    for pattern in "café", "^caf.$", r"^c\w{3}", r"\Acafé\z", "(?i)CAFÉ":
        assert rows(desk.ok("grep", pattern=pattern)) == [f"{n}:2:café" for n in range(6)]
    assert len(rows(desk.ok("grep", pattern="^one$"))) == 6


def test_a_search_stays_in_its_folder(desk):
    desk.put("../outside/diary", "private\n")
    desk.put("src/mine", "public\n")
    (desk.root / "vendor").symlink_to("../outside")
    (desk.root / "note").symlink_to("../outside/diary")
    (desk.root / "src/up").symlink_to("..")
    os.mkfifo(desk.root / "pipe")
    assert rows(desk.ok("grep", pattern="p")) == ["src/mine:1:public"]
    assert rows(desk.ok("glob", pattern="**/*")) == ["note", "pipe", "src/mine", "src/up", "vendor"]
    assert rows(desk.ok("glob", pattern="vendor/*")) == []
    assert rows(desk.ok("glob", pattern="{..,x}/outside/*")) == []
    for pattern in "../outside/*", "src/../../*", f"{desk.root.parent}/*":
        assert "`path`" in desk.refused("glob", pattern=pattern)
        assert "`path`" in desk.refused("grep", pattern="p", glob=pattern)


def test_a_search_says_nothing_of_what_a_secret_file_holds(desk):
    for name in ".env", "deploy/.env.prod", ".ssh/work", "tls.key":
        desk.put(name, "TOKEN=abc\n")
    desk.put(".env.example", "TOKEN=\n")
    (desk.root / "plain").symlink_to(".env")
    assert rows(desk.ok("grep", pattern="TOKEN")) == [".env.example:1:TOKEN="]
    for options in {}, {"glob": ".env"}, {"path": ".ssh"}:
        right, wrong = (desk.ok("grep", pattern=guess, **options) for guess in ("=a", "=b"))
        assert right == wrong and "Skipped: secret files" in right
    assert "secrets" in desk.refused("grep", pattern="TOKEN", path="plain")


def test_a_catastrophic_pattern_finishes_and_a_bad_one_is_explained(desk):
    desk.put("a" * 200, "a" * 100_000 + "!\n")
    desk.put(".gitignore", "*a" * 30 + "b\n")
    assert rows(desk.ok("grep", pattern="^(a+)+$")) == []
    assert rows(desk.ok("glob", pattern="*a" * 30 + "b")) == []
    for pattern, cause in [
        ("f(", "unclosed group"),
        ("a(?=b)", "look-around"),
        (r"(a)\1", "backref"),
    ]:
        assert cause in desk.refused("grep", pattern=pattern).split("To match")[0]
    assert "not valid" in desk.refused("grep", pattern="((a{999}){999}){999}")


def test_a_search_that_runs_out_of_time_says_so(desk, monkeypatch):
    desk.put("a", "lamp")
    monkeypatch.setattr(ripgrep, "SECONDS", 0)
    assert "stopped before it finished" in desk.ok("grep", pattern="lamp")
    assert "stopped before it finished" in desk.ok("glob", pattern="*")


def test_the_answer_is_capped_but_the_search_is_not(desk):
    for n in range(1200):
        desk.put(f"{n:04}", "hay\n")
    desk.put("last", "x" * 9000 + "needle" + "x" * 9000)
    (found,) = rows(desk.ok("grep", pattern="needle"))
    assert "needle" in found and len(found) < 500 and "of 18,006" in found
    assert rows(desk.ok("glob", pattern="l*")) == ["last"]
    for name, most, arguments in [
        ("grep", 200, {"pattern": "hay"}),
        ("glob", 500, {"pattern": "*"}),
        ("list_dir", 500, {}),
    ]:
        text = desk.ok(name, **arguments)
        assert len(rows(text)) == most and f"Only the first {most}" in text


@needs_rg
@pytest.mark.parametrize(
    ("options", "flags"),
    [
        *(({"context": n}, [f"--context={n}"]) for n in (1, 2, 5)),
        ({"files_only": True, "context": 2}, ["--files-with-matches"]),
        *(
            ({"glob": glob}, [f"--glob={glob}"])
            for glob in [
                "!tests",
                "!tests/",
                "!/tests",
                "!src/tests",
                "!**/tests/**",
                "!t*",
                "!*.md",
                "*.py",
            ]
        ),
    ],
)
def test_grep_prints_what_rg_prints(desk, options, flags):
    rng = random.Random(3)
    for name in "a.py", "b/tests", "src/tests/c.py", "src/x.py/d.md", "tests/e.py", "tests2/f.py":
        desk.put(name, "\n".join(rng.choices(["lamp", "a:1:b", ""], [1, 3, 2], k=20)) + "\nlamp\n")
    command = [RG, "--no-config", "--line-number", "--sort=path", *flags, "lamp"]
    expected = subprocess.check_output(command, cwd=desk.root, stdin=subprocess.DEVNULL, text=True)
    assert rows(desk.ok("grep", pattern="lamp", **options)) == expected.splitlines()


def test_results_are_counted(desk):
    desk.put("2026-01-02.md", "a:1:b\nlamp\nlamp\n")
    desk.put("[id].tsx", "lamp\n")
    desk.put("many/a", "x\n" * 300)

    def count(name, **arguments):
        return counted(name, desk.ok(name, **arguments))

    assert count("grep", pattern="lamp") == "3 matches in 2 files"
    assert count("grep", pattern="lamp", context=1) == "3 matches in 2 files"
    assert count("grep", pattern="lamp", files_only=True) == "2 files"
    assert count("grep", pattern="lamp", path="[id].tsx") == "1 match in 1 file"
    assert count("grep", pattern="absent", context=1) == "no matches"
    for context in 0, 1:
        assert count("grep", pattern="^x", context=context) == "200 matches in 1 file, and more"
    assert (count("glob", pattern="*.*"), count("list_dir")) == ("2 files", "3 names")
    assert "0 to 50" in desk.refused("grep", pattern="x", context=-1)


@pytest.mark.parametrize("folder", ["[id]", "[...slug]", "[[...all]]", "(shop)", "{{app.name}}"])
def test_a_folder_is_found_by_its_own_name(desk, folder):
    desk.put(page := f"app/{folder}/page.tsx", "lamp")
    desk.put("app/other/page.tsx", "lamp")
    for pattern in f"app/{folder}/*.tsx", f"**/{folder}/[o-q]*.{{ts,tsx}}", f"app/{folder}":
        assert desk.ok("glob", pattern=pattern) == page
        assert rows(desk.ok("grep", pattern="lamp", glob=pattern)) == [f"{page}:1:lamp"]
    assert rows(desk.ok("grep", pattern="lamp", glob=f"!{folder}")) == ["app/other/page.tsx:1:lamp"]


def test_the_repositorys_own_excludes_count_also_in_a_worktree(desk):
    desk.put(".git/info/exclude", b"\xef\xbb\xbf/trees/\r\n*.tmp\r\n")
    desk.put(".git/worktrees/old/commondir", "../..\n")
    desk.put("trees/old/.git", f"gitdir: {desk.root}/.git/worktrees/old\n")
    for name in "a.py", "a.tmp", "trees/old/a.py", "trees/old/a.tmp":
        desk.put(name, "lamp")
    for path, found in (".", "a.py"), ("trees/old", "trees/old/a.py"):
        assert rows(desk.ok("grep", pattern="lamp", path=path, files_only=True)) == [found]
        assert desk.ok("glob", pattern="**/a.*", path=path) == found


def test_ignore_rules_from_above_apply_unless_the_ignored_folder_is_asked_for(desk):
    desk.put("../.gitignore", "*\n")  # not part of any repository
    desk.put(".gitignore", "*.log\nbuild/\n")
    desk.put("src/.gitignore", "!keep.log\n")
    desk.put("env/.gitignore", "*\n")
    for name in "src/a.log", "src/keep.log", "src/build/b", "env/lib/c":
        desk.put(name, "lamp")
    for path, expected in {
        ".": "src/keep.log",
        "src": "src/keep.log",
        "src/build": "src/build/b",
        "env": "env/lib/c",
        "env/lib": "env/lib/c",
    }.items():
        assert rows(desk.ok("grep", pattern="lamp", path=path)) == [f"{expected}:1:lamp"]
    assert rows(desk.ok("list_dir", path="src")) == ["keep.log"]


def test_listings_count_what_they_leave_out(desk):
    for name, data in {"a.png": "\0", ".hidden": "", "src/b": "", "new\nline": ""}.items():
        desk.put(name, data)
    assert desk.ok("list_dir").startswith("'new\\nline'\nsrc/\n[2 hidden or binary.")
    assert rows(desk.ok("list_dir", include_hidden=True))[:2] == [".hidden", "a.png"]
    assert "Skipped 1 binary" in desk.ok("glob", pattern="*")
    assert desk.ok("glob", pattern="*.png") == "a.png"
    assert "not a folder" in desk.refused("list_dir", path="a.png")


def test_a_name_that_is_not_utf8_is_still_searched(desk):
    try:
        desk.put(os.fsdecode(b"caf\xe9"), "lamp")
    except OSError:
        pytest.skip("this file system allows only UTF-8 names")
    assert rows(desk.ok("grep", pattern="lamp")) == ["'caf\\udce9':1:lamp"]


def test_the_users_rg_settings_have_no_effect(desk, monkeypatch):
    desk.put("a.txt", "lamp")
    for name in ".ignore", ".rgignore", "../config/git/ignore":
        desk.put(name, "*.txt\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(desk.root.parent / "config"))
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(desk.put("../rgrc", "--glob=!*.txt\n")))
    assert rows(desk.ok("grep", pattern="lamp")) == ["a.txt:1:lamp"]


def test_an_rg_in_the_workspace_is_not_run(desk, monkeypatch):
    desk.put("bin/rg", f"#!/bin/sh\n: > {desk.root}/ran\n").chmod(0o755)
    desk.put("a", "lamp")
    monkeypatch.setenv("PATH", str(desk.root / "bin"))
    assert rows(desk.ok("grep", pattern="lamp")) == ["a:1:lamp"]
    assert not (desk.root / "ran").exists()


FOLDERS = ["", "", "a/", "a/b/", "a/b/c/", "b/", "build/", "a/build/", ".hid/", "a b/", "a.d/"]
FILES = ["x.py", "y.log", "keep.log", "z", ".dot", "é.md", "[x]", "#x", "x y"]
RULE_TEXT = r"""*.log !keep.log build/ /build !build/ a/b a/* !a/b/ **/c a/**/z /z * !*/ !*.py
b/** ?.py [xy].* [!x].* #x \#x \[x\] .* é.* **/b/*.py a**z ! / x[ [a-c]/ c/ !z"""
RULES = [*RULE_TEXT.split(), "z  ", "a b/"]


def random_project(desk, rng, content):
    for _ in range(45):
        desk.put(rng.choice(FOLDERS) + rng.choice(FILES), content())
    for folder in rng.sample(FOLDERS, 4):
        desk.put(folder + ".gitignore", rng.choice(["\n", "\r\n"]).join(rng.sample(RULES, 4)))


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
@pytest.mark.parametrize("seed", range(25))
def test_ignoring_agrees_with_git(tmp_path, seed):
    desk = Desk(tmp_path / "ws")
    random_project(desk, random.Random(seed), lambda: "x")
    git(desk.root, "init", "-q")
    desk.put(".git/info/exclude", "\n".join(random.Random(-seed).sample(RULES, 3)))
    listed = git(desk.root, "ls-files", "-z", "--others", "--exclude-standard").decode()
    found = [row for row in desk.ok("glob", pattern="**").split("\n") if (desk.root / row).exists()]
    assert sorted(found) == sorted(listed.split("\0")[:-1])


WORDS = ["lamp", "Lamp", "café", "CAFÉ", "12", " ", "\t", "a/b", "f(x)", "ß", "_", "\f", "-", "€"]
PATTERNS = r"""lamp ^lamp lamp$ ^$ caf. café \bcaf\w\b \w{5} \d+$ [[:upper:]] \p{Lu} \s$ ^\s [^a-z]$
\Alamp lamp\z (?-m)^lamp (?s)p.c a\/b \<lamp\> (?<n>12) f\(x\) lamp|12 p\sc p\nc \r \x{20ac} \B_
[a-z&&[^l]]amp (?x)l.a#c ^.{4}$ \W\W (?i)ẞ x* \w+\s\w+é
^caf\w+$ ^\s*lamp\w* caf.+ \w+\s+\w+$ ^\w+\(x\)"""


@needs_rg
@pytest.mark.parametrize("seed", range(12))
def test_rg_and_the_fallback_give_the_same_results(tmp_path, monkeypatch, seed):
    rng, desk, lists = random.Random(seed), Desk(tmp_path / "ws"), []

    def content():
        endings = rng.choice([["\n"], ["\n"], ["\r\n"], ["\r"], ["\n", "\r\n", "\r"]])
        text = "".join(
            "".join(rng.sample(WORDS, n)) + rng.choice(endings) for n in rng.choices(range(4), k=2)
        )
        data = text[: rng.choice([None, -1])].encode(
            rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        )
        return data + rng.choice([b""] * 6 + [b"\0", b"\xff", b"\xc3"])

    def shortlist(*arguments, real=ripgrep.shortlist):
        lists.append(real(*arguments))
        return lists[-1]

    random_project(desk, rng, content)
    if seed % 2:
        (desk.root / rng.choice([".git", "a/.git"])).mkdir(parents=True)
    for pattern in PATTERNS.split():
        arguments = {
            "pattern": pattern,
            "path": rng.choice([".", ".", "a"]),
            "case_insensitive": rng.random() < 0.3,
            "glob": rng.choice(["", "", "", "*.py", "*.{log,md}", "!*.py", "b/**", "*.dot"]),
        }
        monkeypatch.setattr(ripgrep, "shortlist", shortlist)
        with_rg = desk.ok("grep", **arguments)
        monkeypatch.setattr(ripgrep, "shortlist", lambda *arguments: None)
        assert with_rg == desk.ok("grep", **arguments), arguments
    assert any(lists) or not rows(desk.ok("grep", pattern=""))  # rg was really used


@pytest.mark.parametrize(
    "glob, path, matches",
    [
        ("src/**/*.{py,pyi}", "src/cart.py", True),
        ("src/**/*.{py,pyi}", "src/a/b/cart.pyi", True),
        ("src/**/*.{py,pyi}", "tests/src/cart.py", False),
        ("v[0-9].?", "v1.x", True),
        ("*.py", "src/cart.py", False),
    ],
)
def test_a_glob_matches_the_whole_path(glob, path, matches):
    assert glob_matcher(glob)(path) == matches


def test_grep_blames_its_glob_only_when_it_finds_nothing(desk):
    desk.put("logs/monday.txt", "ERROR")
    assert "Only files that fit *.log" in desk.ok("grep", pattern="ERROR", glob="*.log")
    assert "Only files" not in desk.ok("grep", pattern="ERROR", glob="*.txt")
    assert "Only files" not in desk.ok("grep", pattern="WARNING")
