"""CLAUDE.md, imports and the user's own guide."""

import re

import pytest
from config_helpers import Places, write

from agentscratch.coder.prompt import briefing
from agentscratch.coder.workspace import Workspace


@pytest.fixture
def at(tmp_path, monkeypatch):
    return Places(tmp_path, monkeypatch)


def read(root, **options):
    "The marks, such as `{one}`, that reach the prompt, and the warnings."
    warnings = []
    text = briefing(Workspace(root), warn=warnings.append, **options)
    return re.findall(r"\{(.+?)\}", text), warnings


def test_claude_md_is_read_in_each_folder_that_has_no_agents_md(at):
    for name in (
        "AGENTS.md",
        "CLAUDE.md",
        "a/CLAUDE.md",
        "a/CLAUDE.local.md",
        "b/.claude/CLAUDE.md",
    ):
        write(at.root / name, f"{{{name}}}")
    write(at.root / "c/CLAUDE.md", "@../AGENTS.md")
    marks = ["AGENTS.md", "a/CLAUDE.md", "a/CLAUDE.local.md", "b/.claude/CLAUDE.md"]
    assert read(at.root) == (marks, [])


def test_imports_are_followed_once_and_only_from_prose(at):
    for name in ("README", "docs/__a b__.md", "docs/deep.md", "code.md", "mail.md"):
        write(at.root / name, f"{{{name}}}")
    write(at.root / "docs/git.md", "{git} @deep.md#part @../CLAUDE.md")
    guide = """{guide} See @README, and (@docs/git.md). Ask @al, or me@mail.md, about @types/node.

- **@docs/__a\\ b__.md** and @README and `@code.md`

```
@code.md
```
<!-- @code.md -->
"""
    (at.root / "CLAUDE.md").write_bytes(guide.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read(at.root) == (["guide", "README", "git", "docs/deep.md", "docs/__a b__.md"], [])


@pytest.mark.parametrize("target", ["../mine.md", "~/mine.md", ".env", ".git/config", "link.md"])
def test_an_import_cannot_smuggle_a_file_into_the_prompt(at, target):
    for name in ("../mine.md", ".env", ".git/config"):
        write(at.root / name, "{swordfish}")
    (at.root / "link.md").symlink_to(".env")
    write(at.root / "CLAUDE.md", f"{{guide}} @{target}")
    marks, (warning,) = read(at.root)
    assert marks == ["guide"] and "imported by CLAUDE.md, was not read: it leads" in warning


def test_imports_are_bounded(at):
    write(at.root / "AGENTS.md", "@1.md")
    for n in range(1, 8):
        write(at.root / f"{n}.md", f"{{{n}}} @{n + 1}.md")
    marks, (warning,) = read(at.root)
    assert marks == list("12345") and "only 5 deep" in warning
    marks, warnings = read(at.root, room=70)
    assert marks == list("12") and "no room" in warnings[-1]


def test_the_users_guide_comes_before_the_projects(at):
    write(at.root / "AGENTS.md", "{project}")
    write(at.home / ".claude/CLAUDE.md", "{for Claude Code}")
    assert read(at.root) == (["project"], [])
    assert read(at.root, personal=True) == (["for Claude Code", "project"], [])
    write(at.home / "style.md", "{style}")
    write(at.home / ".netrc", "{swordfish}")
    write(at.user / "AGENTS.md", "{ours} @~/style.md @~/.netrc")
    marks, (warning,) = read(at.root, personal=True)
    assert marks == ["ours", "style", "project"] and "secrets" in warning
