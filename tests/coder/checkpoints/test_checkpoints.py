"""Going back, judged by what is on the disk."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from agentscratch import Agent, Client, current_run
from agentscratch.coder.checkpoints import Checkpoints, _changes
from agentscratch.coder.files import file_tools
from agentscratch.coder.planning import Plan
from agentscratch.coder.sessions import Session, SessionError, read_log
from agentscratch.coder.workspace import Workspace
from agentscratch.loop import without_thinking
from agentscratch.service import PauseBefore, decide, pending
from agentscratch.sim import call

DELETE = "--- a/run.sh\n+++ /dev/null\n@@ -1 +0,0 @@\n-echo\n"


def never(names):
    raise AssertionError(f"There was no need to ask about {names}.")


def always(names):
    return True


class Project:
    def __init__(self, simulator, folder):
        self.simulator, self.root, self.logs = simulator, folder / "project", folder / "logs"
        self.client, self.prompts = Client(base_url=simulator.url, api_key="any"), 0
        (self.root / ".git").mkdir(parents=True)
        (self.root / ".git" / "index").write_text("staged")
        (self.root / "a.txt").write_bytes(b"one\r\ntwo\r\n")
        (self.root / "run.sh").write_text("echo\n")
        (self.root / "run.sh").chmod(0o750)
        (self.root / "link").symlink_to("a.txt")
        self.open()

    def open(self):
        def shell():
            return "ran"

        def delegate():
            tools, plugins = file_tools(self.workspace), current_run().agent.plugins
            return Agent(self.client, tools=tools, plugins=plugins).run("errand").text

        self.workspace, self.plan = Workspace(self.root), Plan()
        tools = [*file_tools(self.workspace), self.plan.todos, shell, delegate]
        self.agent = Agent(self.client, tools=tools)
        options = {"workspace": self.root, "folder": self.logs, "state": {"plan": self.plan}}
        self.session = Session(self.agent, **options)
        self.checkpoints = Checkpoints(self.session, self.workspace)
        self.restore = self.checkpoints.restore

    def do(self, *calls):
        self.prompts += 1
        self.simulator.script(f"task {self.prompts}.", *calls, "Done.")
        self.agent.run(f"task {self.prompts}.")
        steps = read_log(self.session.path).steps[-1 - len(calls) :]
        return [c.result.content for step in steps for c in step.calls if c.result.is_error]

    def edit(self, old, new, path="a.txt"):
        change = call("edit", path=path, old_string=old, new_string=new)
        assert self.do(call("read_file", path=path), change) == []

    def tree(self):
        def describe(path):
            if path.is_symlink():
                return os.readlink(path)
            return path.is_dir() or (path.read_bytes(), path.stat().st_mode)

        return {str(path.relative_to(self.root)): describe(path) for path in self.root.rglob("*")}


@pytest.fixture
def project(simulator, tmp_path):
    simulator.thinking = True
    project = Project(simulator, tmp_path.resolve())
    yield project
    project.session.close()
    assert simulator.rejected == []


def test_every_checkpoint_comes_back_in_any_order_also_after_a_resume(project):
    def now():
        return project.tree(), without_thinking(project.agent.history), project.plan.text()

    moments = [now()]
    project.edit("one", "1", path="link")
    moments.append(now())
    new = call("write_file", path="new/deep/b.txt", content="b")
    assert project.do(new, call("todos", action="add", items=["Tidy"])) == []
    moments.append(now())
    assert project.do(call("read_file", path="run.sh"), call("apply_patch", patch=DELETE)) == []
    project.agent.rewrite([{"role": "user", "content": "A summary."}, *project.agent.history[-1:]])
    moments.append(now())
    assert project.do(call("write_file", path="run.sh/inner", content="x")) == []
    moments.append(now())
    assert project.checkpoints.create("the end").id == 5

    spent = project.session.usage
    project.session.close()
    project.open()
    project.session.resume()
    for id in (1, 5, 3, 2, 4, 1, 5, 2):
        restored = project.restore(str(id), confirm=never)
        assert now() == moments[id - 1] and (restored.failed, restored.uncovered) == ({}, {})
    assert project.session.usage == spent and read_log(project.session.path).history == now()[1]
    project.edit("two", "2")


@pytest.mark.parametrize("then_the_agent_edits", [False, True])
def test_the_users_change_is_asked_about_and_can_be_had_back(project, then_the_agent_edits):
    start, asked = project.tree(), []
    project.edit("one", "1")
    (project.root / "a.txt").write_text("mine\ntwo\n")
    if then_the_agent_edits:
        project.edit("two", "2")
    mine, log = project.tree(), project.session.path.read_bytes()
    assert project.restore(1, confirm=asked.append) is None and asked == [["a.txt"]]
    assert (project.tree(), project.session.path.read_bytes()) == (mine, log)
    restored = project.restore(1, confirm=always)
    assert project.tree() == start and restored.files == ("a.txt",)
    project.restore(restored.undo.id, confirm=never)
    assert project.tree() == mine
    assert project.restore(1, confirm=asked.append) is None and len(asked) == 2


def test_the_users_other_files_and_links_survive(project):
    project.do(call("write_file", path="new/b.txt", content="b"))
    (project.root / "new" / "mine.txt").write_text("mine")
    (project.root / "new" / "b.txt").unlink()
    (project.root / "new" / "b.txt").symlink_to("mine.txt")
    before = project.tree()
    restored = project.restore(1, confirm=always)
    assert os.listdir(project.root / "new") == ["mine.txt"]
    project.restore(restored.undo.id, confirm=never)
    assert project.tree() == before


def test_nothing_is_written_through_a_folder_that_became_a_link(project, tmp_path):
    project.do(call("write_file", path="new/b.txt", content="b"))
    shutil.move(project.root / "new", tmp_path / "moved")
    (project.root / "new").symlink_to(tmp_path / "moved")
    restored = project.restore(1, confirm=never)
    assert "now a link" in restored.failed["new/b.txt"] and (tmp_path / "moved" / "b.txt").exists()


@pytest.mark.parametrize("harm", ["copy", "log"])
def test_a_file_whose_original_is_lost_is_reported_and_left_alone(project, harm):
    project.edit("one", "1")
    (copy,) = project.session.journal.files.iterdir()
    assert (copy.stat().st_mode & 0o777, copy.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    project.edit("echo", "true", path="run.sh")
    project.session.close()
    path = copy if harm == "copy" else project.session.path
    path.write_bytes(path.read_bytes().replace(b"one" if harm == "copy" else b'"before"', b"?", 1))
    project.open()
    project.session.resume()
    restored = project.restore(1, confirm=never)
    assert restored.files == ("run.sh",) and "Could not restore a.txt" in str(restored)
    assert (project.root / "a.txt").read_bytes() == b"1\r\ntwo\r\n"


def test_a_sub_agents_edit_is_covered_and_other_calls_are_reported(project, simulator):
    start = project.tree()
    simulator.script("errand", call("write_file", path="b.txt", content="b"), "Back.")
    project.do(call("shell"))
    project.do(call("shell"), call("delegate"), call("shell"), call("read_file", path="a.txt"))
    assert [c.label for c in project.checkpoints.all()] == ["Before: task 1.", "Before: task 2."]
    restored = project.restore(2, confirm=never)
    assert restored.files == ("b.txt",) and project.tree() == start
    assert "Not undone: shell (2), delegate (1)." in str(restored)


def test_a_file_is_not_changed_if_it_cannot_be_copied(project, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    start = project.tree()
    monkeypatch.setattr("agentscratch.coder.checkpoints.snapshots.write_whole", full)
    change = call("edit", path="a.txt", old_string="one", new_string="1")
    (error,) = project.do(call("read_file", path="a.txt"), change)
    assert "No space left" in error and project.tree() == start


def test_one_copy_is_kept_for_many_edits_and_a_restore_forgets_what_was_read(project):
    edits = [call("edit", path="a.txt", old_string="o\n", new_string=f"{n}o\n") for n in range(5)]
    assert (
        project.do(call("read_file", path="a.txt"), *edits, call("read_file", path="run.sh")) == []
    )
    assert len(list(project.session.journal.files.iterdir())) == 1
    project.restore(1, confirm=never)
    assert project.do(call("write_file", path="run.sh", content="blind")) != []


def test_checkpoints_belong_to_their_session(project):
    project.edit("one", "1")
    with pytest.raises(SessionError, match="no checkpoint 'x'. The latest is 1"):
        project.restore("x", confirm=never)
    project.session.clear()
    with pytest.raises(SessionError, match="none yet"):
        project.restore(1, confirm=never)


def test_version_1_still_restores(project):
    samples = Path(__file__).parents[1] / "samples"
    shutil.copytree(samples / "session-v1.files", project.logs / "session-v1.files")
    text = (samples / "session-v1.jsonl").read_text("utf-8").replace("/project", str(project.root))
    (project.logs / "session-v1.jsonl").write_text(text, "utf-8")
    project.session.resume("tax")
    assert project.restore(1, confirm=always).files == ("shop.py",)
    assert (project.root / "shop.py").read_text() == "TAX = 20\n" and project.agent.history == []


def approve(agent):
    (waiting,) = pending(agent.history)
    agent.rewrite(decide(agent.history, waiting["id"], approve=True))


@pytest.fixture
def approved(project):
    project.agent.plugins = (PauseBefore("shell"), *project.agent.plugins)
    project.do([call("shell"), call("write_file", path="b.txt", content="")])
    approve(project.agent)
    return project


def test_calls_that_ran_after_a_pause_are_in_their_step_and_in_the_report(approved):
    assert approved.agent.run().text == "Done."
    log = read_log(approved.session.path)
    shell, write = log.steps[0].calls
    assert shell.result.content == "ran" and not write.result.is_error
    assert shell.started <= shell.finished <= write.started <= write.finished
    assert "lost" not in str([each.before for each in log.rewrites]).lower()
    assert approved.restore(1, confirm=never).uncovered == {"shell": 1}


def test_a_restore_does_not_let_one_approval_run_a_call_twice(approved):
    agent, mark = approved.agent, approved.checkpoints.create()
    agent.run()
    assert approved.restore(mark.id, confirm=never).uncovered == {"shell": 1}
    assert agent.run().stop == "paused"
    assert approved.restore(mark.id, confirm=never).uncovered == {"shell": 1}
    approve(agent)
    assert agent.run().text == "Done."
    assert approved.restore(mark.id, confirm=never).uncovered == {"shell": 2}


@pytest.mark.parametrize("way_out", [1, 2])
def test_an_interrupted_restore_says_how_to_finish_or_undo_it(project, monkeypatch, way_out):
    before, done, put_back = project.tree(), [], _changes.put_back
    project.do([call("write_file", path=name, content="x") for name in "xyz"])
    after, history = project.tree(), without_thinking(project.agent.history)

    def interrupted(*arguments):
        if done:
            raise KeyboardInterrupt
        done.append(put_back(*arguments))

    with monkeypatch.context() as patch:
        patch.setattr(_changes, "put_back", interrupted)
        patch.setattr(project.agent, "notify", (heard := []).append)
        with pytest.raises(KeyboardInterrupt) as raised:
            project.restore(1, confirm=never)
    assert heard == raised.value.__notes__ and "1 to finish it, or 2 to take it back" in heard[0]
    assert project.tree() not in (before, after)
    project.restore(way_out, confirm=never)
    expected = (before, []) if way_out == 1 else (after, history)
    assert (project.tree(), without_thinking(project.agent.history)) == expected


def test_undo_takes_back_one_turn_at_a_time(project):
    def now():
        return project.tree(), without_thinking(project.agent.history)

    start = now()
    project.edit("one", "1")
    first = now()
    project.edit("two", "2")
    second = now()
    project.checkpoints.create("Before: lunch")
    taken_back = project.checkpoints.undo(confirm=never)
    assert now() == first
    project.restore(taken_back.undo.id, confirm=never)
    assert now() == second
    project.checkpoints.undo(confirm=never)
    project.edit("two", "deux")
    for moment in first, start:
        project.checkpoints.undo(confirm=never)
        assert now() == moment
    with pytest.raises(SessionError, match="no turn to take back"):
        project.checkpoints.undo(confirm=never)


def test_undo_passes_over_a_prompt_that_failed(project):
    def down(messages, **options):
        raise ConnectionError

    start = project.tree()
    project.edit("one", "1")
    project.agent.reconfigure(client=down)
    with pytest.raises(ConnectionError):
        project.agent.run("Hello?")
    project.checkpoints.undo(confirm=never)
    assert (project.tree(), project.agent.history) == (start, [])


def move(project, name):
    "Rename the project and resume there. Returns its old place."
    id, old = project.session.id, project.root
    project.session.close()
    project.root = old.rename(old.with_name(name))
    project.open()
    project.session.resume(id)
    return old


@pytest.mark.parametrize("released_log", [False, True])
def test_a_renamed_project_is_restored_where_it_is_now(project, released_log):
    start = project.tree()
    project.edit("one", "1")
    if released_log:
        log = project.session.path
        project.session.close()
        records = [json.loads(line) for line in log.read_text().splitlines()]
        kept = [{k: v for k, v in each.items() if not k.startswith("root")} for each in records]
        log.write_text("".join(json.dumps(each) + "\n" for each in kept))
    gone = [move(project, "second")]
    project.edit("two", "2")
    assert project.do(call("write_file", path="new/b.txt", content="b")) == []
    gone.append(move(project, "third"))
    assert project.restore(1, confirm=never).files == ("a.txt", "new/b.txt")
    assert project.tree() == start and not any(map(os.path.exists, gone))


def test_a_new_project_under_the_old_name_is_left_alone(project):
    start = project.tree()
    project.edit("one", "1")
    old = move(project, "second")
    shutil.copytree(project.root, old)
    project.restore(1, confirm=never)
    assert project.tree() == start and (old / "a.txt").read_bytes() == b"1\r\ntwo\r\n"


def test_a_project_renamed_under_a_running_agent_is_not_made_again(project):
    project.edit("one", "1")
    project.root.rename(project.root.with_name("second"))
    with pytest.raises(SessionError, match="is gone"):
        project.restore(1, confirm=always)
    assert "is gone" in project.do(call("write_file", path="b.txt", content="b"))[0]
    assert not project.root.exists()
