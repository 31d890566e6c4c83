"""Copy the course to a place where a learner can change anything.

Part I's notebooks are the library's source, so a learner's experiments do not belong in `nbs/`:
they would be exported into the package, and collide with the next `git pull`. Learners work on a
copy, and one rule governs it. A file that exists is never written to.

A wheel carries `nbs/` and `settings.ini` inside the package, under `_course`. An editable install
finds them in the checkout. As in nbdev, names that start with a dot or an underscore are scratch. A
drill's notebook holds its answers, so the learner gets a practice notebook in its place. So it is
with an interview round.
"""

import hashlib
import json
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import agentscratch


class FolderError(Exception):
    "The course cannot be copied to that folder. The message says why."


def _package() -> Path:
    return Path(agentscratch.__file__).resolve().parent


def _learners_copy(path: Path, name: Path) -> bytes:
    if name.parent == Path("drills") and name.suffix == ".ipynb":
        from agentscratch.grader.catalog import read_drill
        from agentscratch.grader.handouts import as_notebook

        return as_notebook(read_drill(path)).encode()
    if name.parent == Path("interviews") and name.suffix == ".ipynb":
        from agentscratch.interviews import rounds

        return rounds.as_notebook(rounds.read_round(path)).encode()
    return path.read_bytes()


def _course_files(source: Path | None) -> dict[str, bytes]:
    shipped = _package() / "_course"
    source = source or (shipped if shipped.is_dir() else _package().parent)
    if not (source / "nbs" / "index.ipynb").is_file():
        raise FolderError("This copy of agentscratch has no lessons in it. Install it again.")
    files = {"settings.ini": (source / "settings.ini").read_bytes()}
    for path in sorted((source / "nbs").rglob("*")):
        name = path.relative_to(source / "nbs")
        scratch = any(part.startswith((".", "_")) for part in name.parts)
        if path.suffix in (".ipynb", ".png", ".svg") and not scratch:
            files[name.as_posix()] = _learners_copy(path, name)
    return files


# nbdev finds its project by walking up to a `pyproject.toml` that mentions it. From a working
# folder it would either reach the real project, or stop at our `settings.ini` with an error. So the
# folder is a small project of its own. It exports under another name, which can neither overwrite
# the real package nor hide it from `import`.
_PROJECT = b"""\
# Running nbdev-export here turns your copies of the lessons into a package of your own,
# my_agent. The installed agentscratch is not touched.
[project]
name = "my_agent"
requires-python = ">=3.11"

[tool.nbdev]
lib_path = "my_agent"
nbs_path = "."
recursive = false
update_pyproject = false
"""


# A new folder inside a checkout is fine, and is what `make learn` uses. The checkout itself and its
# source folders are not. We recognise a checkout by its contents, since the command may have been
# installed from somewhere else.
STATE = ".agentscratch"
_SOURCES = ("", "nbs", "agentscratch", "tests", "docs", "bench", "scripts", ".ci", ".git")


def _is_checkout(folder: Path) -> bool:
    try:
        project = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))
        return bool(project["project"]["name"] == "agentscratch")
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _is_source(folder: Path) -> bool:
    for root in filter(_is_checkout, (folder, *folder.parents)):
        if next(iter(folder.relative_to(root).parts), "").lower() in _SOURCES:
            return True
    return folder.is_relative_to(_package())


# Somebody else's project will not do either: its `pyproject.toml` would stay, and nbdev would
# export the lessons into that project's package.
def _check(folder: Path) -> None:
    advice = "Name a new folder, such as my-course."
    if _is_source(folder):
        raise FolderError(f"{folder} holds agentscratch's own sources. {advice}")
    if folder.exists() and not folder.is_dir():
        raise FolderError(f"{folder} is a file, not a folder. {advice}")
    project = folder / "pyproject.toml"
    if project.exists() and not (folder / STATE).is_dir() and project.read_bytes() != _PROJECT:
        raise FolderError(f"{folder} is already a Python project. {advice}")


# Just running a notebook changes its file, so comparing the learner's copy with ours tells us
# little. Instead we note a fingerprint of each file as we hand it over. If ours no longer matches
# that note, the course has moved on. Line endings do not count, as git may change them.
def _fingerprint(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _read_notes(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_bytes())["files"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


# Opening with `"x"` makes the operating system enforce our rule. A half-written file is removed, or
# the same rule would protect it for ever.
def create(path: Path, content: bytes) -> bool:
    "Write a new file, and say whether it was new."
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(content)
    except BaseException:
        path.unlink()
        raise
    return True


@dataclass(frozen=True)
class Copied:
    "Files that were `added`, that the course has `newer`, or that differ for reasons `unknown`."

    added: list[str] = field(default_factory=list)
    newer: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)


def copy_course(folder: Path, *, source: Path | None = None) -> Copied:
    "Add to `folder` whichever of the course's files it lacks."
    folder = folder.resolve()
    _check(folder)
    files = _course_files(source) | {"pyproject.toml": _PROJECT}
    notes_file = folder / STATE / "copied.json"
    notes_file.parent.mkdir(parents=True, exist_ok=True)
    notes, copied = _read_notes(notes_file), Copied()
    for name, content in files.items():
        path, ours = folder / name, _fingerprint(content)
        if create(path, content):
            copied.added.append(name)
        elif notes.get(name) != ours and _fingerprint(path.read_bytes()) != ours:
            (copied.newer if name in notes else copied.unknown).append(name)
            continue
        notes[name] = ours
    notes_file.write_text(json.dumps({"format": 1, "files": notes}, indent=1), encoding="utf-8")
    return copied
