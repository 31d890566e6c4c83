"""A small course changes under a learner's folder. `tests/compat` does it with the released one."""

import itertools
import json
import os
import runpy
import shutil
import threading
from pathlib import Path

import pytest

from agentscratch._runtime.storage import locked
from agentscratch.course.settings import load_settings
from agentscratch.course.upgrade import RECORD, Copied, FolderError, upgrade

EXPORTS_TO_AGENT = '[project]\nname = "my_agent"\n[tool.nbdev]\nlib_path = "my_agent"\n'
OLD = {
    "settings.ini": "[course]\n",
    "pyproject.toml": EXPORTS_TO_AGENT,
    "00_same.ipynb": "same\n",
    "01_changed.ipynb": "old\n",
    "02_dropped.ipynb": "dropped\n",
    "kit/deep/page.ipynb": "page\n",
    "drills/loop.ipynb": "old task\n",
    "interviews/dropped.ipynb": "old round\n",
}
NEW = {
    "settings.ini": "[course]\n# new\n",
    "pyproject.toml": '[project]\nname = "my_agent"\n[tool.nbdev]\nlib_path = "my_library"\n',
    "00_same.ipynb": "same\n",
    "01_changed.ipynb": "new\n",
    "02_added.ipynb": "added\n",
    "drills/loop.ipynb": "new task\n",
    "my_agent/__init__.py": "# start\n",
    "my_agent/reference/loop.py": "# loop\n",
}


def give(folder, course, tell=lambda copied: None):
    return upgrade(folder, {name: text.encode() for name, text in course.items()}, tell)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    found = {path.relative_to(folder).as_posix(): path.read_bytes().decode() for path in files}
    return {name: text for name, text in found.items() if not name.startswith(".agentscratch/")}


def under(place, files):
    return {f"{place}/{name}": text for name, text in files.items()}


@pytest.fixture
def mine(tmp_path):
    give(tmp_path / "mine", OLD)
    return tmp_path / "mine"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_untouched_copies_are_replaced_or_removed_even_if_read_only(mine, ending):
    write(mine, {name: text.replace("\n", ending) for name, text in OLD.items()})
    for name in OLD:
        (mine / name).chmod(0o444)
    copied = give(mine, NEW)
    assert contents(mine) == NEW | {"00_same.ipynb": f"same{ending}"}
    assert not (mine / "kit").exists() and not (mine / "earlier").exists()
    assert [len(copied.added), len(copied.replaced), len(copied.removed)] == [3, 4, 3]
    assert give(mine, NEW) == Copied()


def test_edited_lessons_make_way_and_all_that_is_edited_is_named_once(mine):
    edited = {name: f"{text}# mine" for name, text in OLD.items()}
    write(mine, edited | (own := {"notes.txt": "notes", "kit/07_own.ipynb": "own"}))
    copied = give(mine, NEW)
    moved = ["01_changed.ipynb", "02_dropped.ipynb", "kit/deep/page.ipynb", "pyproject.toml"]
    assert copied.moved == [f"earlier/{name}" for name in moved]
    assert copied.newer == ["drills/loop.ipynb", "settings.ini"]
    assert copied.edited == ["00_same.ipynb", "interviews/dropped.ipynb"]
    kept = {f"earlier/{name}" if name in moved else name: edited[name] for name in edited}
    assert contents(mine) == NEW | kept | own
    assert give(mine, NEW) == Copied()

    (mine / "settings.ini").unlink()
    assert give(mine, NEW) == Copied(added=["settings.ini"])


def test_a_second_upgrade_overwrites_nothing_that_the_first_kept(mine):
    write(mine, {"01_changed.ipynb": "first"})
    give(mine, NEW)
    write(mine, {"01_changed.ipynb": "second"})
    assert give(mine, NEW | {"01_changed.ipynb": "newest"}).moved == ["earlier-2/01_changed.ipynb"]
    assert (mine / "earlier/01_changed.ipynb").read_text() == "first"
    assert (mine / "earlier-2/01_changed.ipynb").read_text() == "second"


@pytest.mark.parametrize("taken_by", ["nothing", "a file", "a link", "other settings"])
def test_a_moved_lesson_obeys_the_learners_settings(mine, tmp_path, taken_by):
    write(mine, {"settings.ini": "[course]\nmax_cost = 0.25", "02_dropped.ipynb": "work"})
    if taken_by == "a file":
        write(mine, {"earlier": ""})
    elif taken_by == "a link":
        (mine / "earlier").symlink_to(tmp_path)
    elif taken_by == "other settings":
        write(mine, {"earlier/settings.ini": "[course]\nmax_cost = 99"})
    (moved,) = give(mine, NEW).moved
    assert load_settings((mine / moved).parent, {}).max_cost == 0.25


def test_a_moved_lesson_still_finds_the_learners_files(mine, monkeypatch):
    lesson = "import runpy; runpy.run_path('helper.py'); open('data/a.txt').close()  # settings.ini"
    write(mine, {"02_dropped.ipynb": lesson, "helper.py": "", "data/a.txt": "", "other.txt": ""})
    give(mine, NEW)
    monkeypatch.chdir(mine / "earlier")
    runpy.run_path("02_dropped.ipynb")
    assert sorted(os.listdir()) == ["02_dropped.ipynb", "data", "helper.py"]


def test_jupyters_checkpoints_follow_their_lessons(mine):
    saved = {"01_changed.ipynb": "work", ".ipynb_checkpoints/01_changed-checkpoint.ipynb": "saved"}
    write(mine, saved | {"kit/deep/.ipynb_checkpoints/page-checkpoint.ipynb": "page\n"})
    copied = give(mine, NEW)
    assert copied.moved == ["earlier/01_changed.ipynb"] and len(copied.removed) == 3
    assert contents(mine) == NEW | under("earlier", saved) and not (mine / "kit").exists()


def test_a_file_of_the_learners_that_has_a_new_lessons_name_is_never_touched(mine):
    write(mine, {"02_added.ipynb": "own"})
    for course in (NEW, NEW | {"02_added.ipynb": "newest"}):
        assert give(mine, course).unknown == ["02_added.ipynb"]
    assert (mine / "02_added.ipynb").read_text() == "own"


@pytest.mark.parametrize("recorded", [True, False])
def test_an_export_and_its_project_move_out_of_the_agents_way(mine, recorded):
    export = {"my_agent/__init__.py": "# start\n", "my_agent/loop.py": "exported"}
    export["pyproject.toml"] = EXPORTS_TO_AGENT + "# edited"
    write(mine, export)
    if not recorded:
        (mine / RECORD).unlink()
    assert give(mine, NEW).moved == ["earlier/my_agent", "earlier/pyproject.toml"]
    assert contents(mine / "earlier") == export
    assert (mine / "pyproject.toml").read_text() == NEW["pyproject.toml"]
    assert sorted(contents(mine / "my_agent")) == ["__init__.py", "reference/loop.py"]


@pytest.mark.parametrize("lost", [None, RECORD, "my_agent/reference"])
def test_the_learners_agent_stays_where_it_is(mine, lost):
    give(mine, NEW)
    write(mine, parts := {"my_agent/loop.py": "part", "my_agent/__init__.py": "edited"})
    if lost:
        (mine / lost).rename(mine.parent / "lost")
    course = NEW | {"my_agent/__init__.py": "2", "my_agent/reference/loop.py": "2"}
    copied = give(mine, course)
    assert "my_agent/__init__.py" in copied.newer + copied.unknown
    assert contents(mine) == (NEW if lost == RECORD else course) | parts


def with_entry(name):
    def damage(record):
        return json.dumps(record | {"files": record["files"] | {name: record["files"][SAME]}})

    return damage


SAME = "00_same.ipynb"
DAMAGE = {
    "empty": lambda record: "",
    "cut short": lambda record: json.dumps(record)[:200],
    "a list": lambda record: "[]",
    "no table": lambda record: json.dumps(record | {"files": 3}),
    "no fingerprint": lambda record: json.dumps(record | {"files": {"02_dropped.ipynb": None}}),
    "a name above": with_entry("../outside"),
    "a name that climbs": with_entry("kit/../../outside"),
    "an absolute name": with_entry("OUTSIDE"),
}


@pytest.mark.parametrize("damage", [*DAMAGE, "missing"])
def test_without_a_sound_record_nothing_is_removed(mine, damage):
    write(mine.parent, {"outside": OLD[SAME]})
    record = json.loads((mine / RECORD).read_bytes())
    (mine / RECORD).unlink()
    if damage != "missing":
        text = DAMAGE[damage](record).replace("OUTSIDE", (mine.parent / "outside").as_posix())
        write(mine, {RECORD: text})
    copied = give(mine, NEW)
    assert {"01_changed.ipynb", "02_dropped.ipynb"} <= set(copied.unknown)
    project = {"pyproject.toml": NEW["pyproject.toml"], "earlier/pyproject.toml": EXPORTS_TO_AGENT}
    assert contents(mine) == NEW | OLD | project and (mine.parent / "outside").exists()
    saved = [(mine / name).read_text() for name in copied.damaged]
    assert saved == ([] if damage == "missing" else [text])


def test_a_later_format_is_refused(mine):
    write(mine, {RECORD: (later := '{"format": 2, "entries": []}')})
    with pytest.raises(FolderError, match="has format 2.*Upgrade agentscratch"):
        give(mine, NEW)
    assert contents(mine) == OLD and (mine / RECORD).read_text() == later


def test_nothing_is_changed_through_a_link(mine, tmp_path):
    write(mine, {"my_agent/loop.py": "exported"})
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for name in ("01_changed.ipynb", "kit", "my_agent"):
        (mine / name).rename(elsewhere / name)
        (mine / name).symlink_to(Path("../elsewhere", name))
    (mine / "02_added.ipynb").symlink_to("../elsewhere/absent")
    before = contents(elsewhere)
    copied = give(mine, NEW)
    assert contents(elsewhere) == before
    assert copied.moved == ["earlier/01_changed.ipynb", "earlier/my_agent"]
    assert (copied.edited, copied.unknown) == (["kit/deep/page.ipynb"], ["02_added.ipynb"])
    assert (mine / "earlier/01_changed.ipynb").read_text() == "old\n"
    assert (mine / "01_changed.ipynb").read_text() == "new\n"


def test_a_second_command_waits_for_the_first(mine):
    with locked(mine / RECORD):
        (second := threading.Thread(target=give, args=(mine, NEW))).start()
        second.join(0.2)
        assert contents(mine) == OLD
    second.join()
    assert contents(mine) == NEW


def test_an_interruption_at_any_file_operation_loses_nothing(mine, tmp_path, monkeypatch):
    work = {name: "see notes" for name in ("01_changed.ipynb", "kit/deep/page.ipynb")}
    work |= {"pyproject.toml": EXPORTS_TO_AGENT + "#", "my_agent/loop.py": "exported"}
    write(mine, work | {"drills/loop.ipynb": "answer", SAME: "work", "notes": "notes"})
    whole = shutil.copytree(mine, tmp_path / "whole")
    wanted = give(whole, NEW)
    assert len(wanted.moved) == 4 and wanted.newer and wanted.edited

    def interrupting(operation, steps, stop):
        def interrupted(*arguments, **options):
            if next(steps) == stop:
                raise KeyboardInterrupt
            return operation(*arguments, **options)

        return interrupted

    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    for stop in itertools.count():
        folder, steps, told = shutil.copytree(mine, tmp_path / str(stop)), itertools.count(), []
        with monkeypatch.context() as patch:
            for name in ("fsync", "mkdir", "rename", "replace", "rmdir", "symlink", "unlink"):
                patch.setattr(os, name, interrupting(getattr(os, name), steps, stop))
            try:
                give(folder, NEW, interrupting(told.append, steps, stop))
                break
            except KeyboardInterrupt:
                pass
        give(folder, NEW, told.append)
        assert contents(folder) == contents(whole) and not (folder / "kit").exists()
        for why in ("moved", "newer", "edited", "unknown"):
            assert getattr(told[0], why) == getattr(wanted, why)
        assert give(folder, NEW) == Copied()
    assert stop > 50
