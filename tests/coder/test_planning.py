"""The plan and the memory."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agentscratch import ToolCall, ToolError
from agentscratch.coder.planning import Memory, Plan
from agentscratch.tools import Toolbox

SAMPLE = Path(__file__).parent / "samples" / "memory-v1.json"
NOTES = "- tests: Run them with make check.\n- office: Tromsø"


def use(function, **arguments):
    return Toolbox([function]).run(ToolCall("id", function.__name__, arguments))


@pytest.fixture
def plan():
    plan = Plan()
    plan.todos("add", items=["one", "two\n[x] 3. three"])
    return plan


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "memory.json"


def test_each_action_returns_the_whole_list(plan):
    assert (
        use(plan.todos, action="complete", id="1").content == "[x] 1. one\n[ ] 2. two [x] 3. three"
    )
    changed = use(plan.todos, action="update", id=2, status="in_progress", text="2nd")
    assert changed.content == use(plan.todos, action="list").content == "[x] 1. one\n[>] 2. 2nd"
    assert use(plan.todos, action="update", id=2, text="b").content.endswith("[>] 2. b")
    assert use(plan.todos, action="clear").content == "The plan is empty." and plan.text() == ""


@pytest.mark.parametrize(
    "arguments",
    [
        {"action": "add"},
        {"action": "add", "items": ["fine", " "]},
        {"action": "add", "items": ["x" * 301]},
        {"action": "add", "items": ["x"] * 99},
        {"action": "complete"},
        {"action": "complete", "id": 0},
        {"action": "complete", "id": 3},
        {"action": "update", "id": 1},
        {"action": "update", "id": 1, "status": "finished"},
        {"action": "remove", "id": 1},
    ],
)
def test_a_bad_call_changes_nothing(plan, arguments):
    before = plan.text()
    assert use(plan.todos, **arguments).is_error and plan.text() == before


def test_a_plan_loads_what_it_dumped_and_nothing_else(plan):
    other = Plan()
    other.load(json.loads(json.dumps(plan.dump())))
    for bad in ([], {"version": 1}, {"version": 1, "items": [{"text": "a", "status": "odd"}]}):
        with pytest.raises(ValueError, match="not a saved plan"):
            other.load(bad)
    with pytest.raises(ValueError, match="newer"):
        other.load({"version": 2})
    assert other.items == plan.items


def test_notes_outlast_their_memory_and_are_private(path):
    assert Memory(path).text() == "" and not path.parent.exists()
    Memory(path).memory("set", "a", "1")
    Memory(path).memory("set", " b ", "two\nlines")
    assert Memory(path).memory("get", "b") == "two lines"
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    Memory(path).memory("delete", "b")
    assert Memory(path).text().endswith("\n- a: 1")
    assert "The keys are: a." in use(Memory(path).memory, action="delete", key="b").content
    assert use(Memory(path).memory, action="set", key="c").is_error
    Memory(path).memory("clear")
    assert Memory(path).memory("list") == "No notes."


def test_a_full_memory_refuses_and_an_overfull_one_can_shrink(path):
    Memory(path).memory("set", "a", "x" * 30)
    Memory(path).memory("set", "b", "y" * 30)
    small = Memory(path, max_chars=40)
    with pytest.raises(ToolError, match="Delete or shorten"):
        small.memory("set", "c", "z")
    assert "[Cut." in small.text() and "y" not in small.text().splitlines()[2]
    small.memory("set", "a", "x" * 20)
    small.memory("delete", "b")
    assert small.memory("list") == "- a: " + "x" * 20


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_is_read_however_an_editor_saved_it(tmp_path, encoding):
    (tmp_path / "m.json").write_text(SAMPLE.read_text("utf-8"), encoding, newline="\r\n")
    assert Memory(tmp_path / "m.json").memory("list") == NOTES


@pytest.mark.parametrize(
    "data, cause",
    [
        (b'{"version": 1, "notes": {"a": "b",}}', "line 1"),
        (b'{"version": 1, "notes": {"a": "b", "a": "c"}}', "'a' appears twice"),
        (b'{"version": 1, "notes": {}, "note": {}}', "'note' is unknown"),
        (b'{"version": 1, "notes": {"port": 80}}', "'port' must be a string"),
        (b'{"version": 1, "notes": {"a": "\xf8"}}', "not UTF-8"),
        (b'{"version": 2, "pages": []}', "newer agentscratch"),
        (b'{"notes": {}}', "'version'"),
        (b"[]", "should look like"),
    ],
)
def test_a_corrupt_file_is_named_and_left_alone(tmp_path, data, cause):
    (path := tmp_path / "m.json").write_bytes(data)
    for action in ("set", "get", "delete", "list", "clear"):
        result = use(Memory(path).memory, action=action, key="a", value="b")
        assert result.is_error and str(path) in result.content and cause in result.content
    with pytest.raises(ValueError, match=cause):
        Memory(path).text()
    assert path.read_bytes() == data


def test_a_linked_file_stays_linked(tmp_path):
    (tmp_path / "link").symlink_to("real")
    Memory(tmp_path / "link").memory("set", "a", "b")
    assert (tmp_path / "link").is_symlink() and Memory(tmp_path / "real").memory("get", "a") == "b"


def test_another_process_and_several_threads_lose_no_note(path):
    code = (
        "import sys; from agentscratch.coder.planning import Memory; print(flush=True)\n"
        "for n in range(60): Memory(sys.argv[1]).memory('set', f'theirs {n}', 'x')"
    )
    with subprocess.Popen([sys.executable, "-c", code, path], stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: Memory(path).memory("set", f"ours {n}", "x"), range(60)))
    assert len(Memory(path).memory("list").splitlines()) == 120


def test_a_direct_call_with_a_wrong_argument_is_refused_and_changes_nothing(plan, path):
    before = plan.items
    with pytest.raises(ToolError, match="a list of tasks"):
        plan.todos("add", items="abc")
    with pytest.raises(ToolError, match="action must be"):
        plan.todos("remove", id=1)
    with pytest.raises(ToolError, match="action must be"):
        Memory(path).memory("remove", "tests")
    assert plan.items == before and not path.exists()


def test_several_changes_in_one_call(plan):
    changes = [{"id": 1, "status": "completed"}, {"id": 2, "status": "in_progress", "text": "b"}]
    assert use(plan.todos, action="update", changes=changes).content == "[x] 1. one\n[>] 2. b"
    begun = use(plan.todos, action="add", items=["c"], changes=[{"id": 3, "status": "in_progress"}])
    assert begun.content.endswith("[>] 3. c")
    assert plan.todos("complete", id=2, changes=[{"id": 3}]).count("[x]") == 3
    before = plan.items
    changes = [{"id": 1, "status": "cancelled"}, {"id": 9, "status": "completed"}]
    assert use(plan.todos, action="add", items=["d"], changes=changes).is_error
    assert plan.items == before


def test_the_user_lists_and_deletes_notes(path):
    notes = Memory(path)
    notes.memory("set", "a", "1")
    notes.memory("set", "b", "2")
    notes.delete("a")
    assert Memory(path).notes() == {"b": "2"}
    with pytest.raises(ValueError, match="no note 'a'. The keys are: b"):
        notes.delete("a")
