"""Saving, finding and resuming conversations."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from agentscratch import (
    Agent,
    Client,
    Limits,
    Plugin,
    ProviderError,
    Reply,
    Usage,
    current_run,
    tool,
)
from agentscratch._runtime import logfile
from agentscratch.coder.context.turns import NOTE
from agentscratch.coder.planning import Plan
from agentscratch.coder.sessions import (
    Session,
    SessionError,
    find_session,
    list_sessions,
    read_log,
)
from agentscratch.coder.steering import Steering
from agentscratch.loop import without_thinking
from agentscratch.sim import call, lint

SAMPLE = Path(__file__).parents[1] / "samples" / "session-v1.jsonl"


class Notices(Plugin):
    def __init__(self):
        self.said = []

    def on_event(self, run, event):
        if event.kind == "notice":
            self.said.append(event.text)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def begin(simulator, tmp_path, monkeypatch, ran):
    """Make a session on a new agent. Its first plugin collects the notices."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    simulator.thinking = True
    jobs = [call("work", job="a"), call("work", job="b")]
    simulator.script("go", call("todos", action="add", items=["Ship"]), jobs, "Done.")
    client, made = Client(base_url=simulator.url, api_key="any", max_retries=0), []

    def work(job: str):
        ran.append(job)
        return f"did {job}"

    def begin(*tools, plugins=(), workspace=tmp_path, model=client, **options):
        plan = Plan()
        tools = [work, plan.todos, *tools]
        agent = Agent(model, tools=tools, plugins=[Notices(), *plugins], **options)
        made.append(Session(agent, workspace=workspace, state={"plan": plan}))
        return made[-1]

    yield begin
    for session in made:
        session.journal.close()


def finished(session, *prompts):
    with session:
        for prompt in prompts:
            session.agent.run(prompt)
    return session


def said(session):
    return " ".join(session.agent.plugins[0].said)


def is_faithful(session):
    return read_log(session.path).history == without_thinking(session.agent.history)


def test_resume_restores_history_spending_and_state_and_goes_on(begin, simulator, ran):
    first = begin()
    results = [first.agent.run("go"), first.agent.run("My name is Ada. \u2028é")]
    first.close()
    second = begin(system="Another day.", limits=Limits(max_steps=1))
    log = second.resume()
    assert log.problems == () and said(second) == "" and second.id == first.id
    assert second.agent.history == without_thinking(first.agent.history) != first.agent.history
    assert second.usage == results[0].usage + results[1].usage
    assert second.cost == pytest.approx(results[0].cost + results[1].cost)
    assert second.state["plan"].text() == "[ ] 1. Ship" and ran == ["a", "b"]
    more = second.agent.run("go")
    assert more.stop == "max_steps" and read_log(second.path).usage == first.usage + more.usage
    assert is_faithful(second) and simulator.rejected == []


def test_the_log_is_private_and_has_one_writer(begin, tmp_path):
    first, second = begin(), begin()
    first.agent.run("Hello")
    assert first.path.parent == tmp_path / "data" / "agentscratch" / "sessions"
    assert (first.path.stat().st_mode & 0o777, first.folder.stat().st_mode & 0o777) == (
        0o600,
        0o700,
    )
    second.agent.run("go")
    with pytest.raises(SessionError, match="open in another agent"):
        second.resume(first.id)
    assert second.state["plan"].items and is_faithful(second)
    first.clear()
    second.resume()
    assert len(second.agent.history) == 2 and not second.state["plan"].items


def test_an_unused_session_leaves_no_file(begin, simulator):
    with begin() as session:
        session.agent.reconfigure(system="Be brief.")
        session.clear()
        with pytest.raises(SessionError, match="nothing to save"):
            session.save()
        with pytest.raises(SessionError, match="no earlier session"):
            session.resume()
        assert not session.folder.exists()
        simulator.fail("overloaded")
        with pytest.raises(ProviderError):
            session.agent.run("Hello")
    assert list(session.folder.iterdir()) == []


def test_clear_starts_afresh_and_keeps_the_old_conversation(begin):
    session = begin()
    session.agent.run("go")
    old = session.id
    session.clear()
    assert (session.agent.history, session.usage, session.cost) == ([], Usage(), 0)
    assert session.id != old and not session.state["plan"].items
    assert len(session.resume(old).history) == 6 and session.state["plan"].items


def test_sessions_are_listed_named_and_found(begin, tmp_path):
    first, second = begin(), begin(workspace=tmp_path / "other")
    first.save("login bug")
    finished(first, "Hello\n\x1b[2Jthere"), finished(second, "go")
    os.utime(first.path, (1, 1))
    assert [(s.id, s.name, s.title, s.steps) for s in list_sessions()] == [
        (second.id, None, "go", 3),
        (first.id, "login bug", r"Hello \x1b[2Jthere", 1),
    ]
    assert [s.id for s in list_sessions(workspace=tmp_path)] == [first.id]
    assert {find_session(r).id for r in ("login bug", first.id, first.id[:8])} == {first.id}
    shutil.copy(first.path, first.path.with_stem(f"{first.id}0"))
    assert find_session(first.id).id == first.id
    for reference, complaint in [(first.id[:8], "fits 2"), ("", "No session"), ("../x", "No sess")]:
        with pytest.raises(SessionError, match=complaint):
            find_session(reference)
    third = begin()
    for name, complaint in [("login bug", "taken"), (second.id, "taken"), ("a\nb", "one line")]:
        with pytest.raises(SessionError, match=complaint):
            third.save(name)
    third.resume(second.id)
    assert "another folder" in said(third)


def test_a_log_cut_anywhere_resumes_and_is_mended_before_the_next_append(begin, ran):
    path = finished(begin(), "go").path
    data = path.read_bytes()
    ends = [i + 1 for i, byte in enumerate(data) if byte == 10]
    for size in [end + shift for end in ends[1:] for shift in (-9, -1, 0)]:
        path.write_bytes(data[:size])
        with begin() as session:
            session.resume()
            assert ("half a line" in said(session)) == (size + 9 in ends)
            assert lint(session.agent.history) == []
            session.save("mended")
            assert is_faithful(session) and read_log(path).problems == ()
    assert ran == ["a", "b"]


def test_a_call_is_on_disk_before_it_runs_and_one_that_is_held_has_not_started(begin, monkeypatch):
    synced, seen, fsync = [], [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda fd: (fsync(fd), synced.append(os.fstat(fd).st_size)))

    def look():
        calls = read_log(session.path).steps[-1].calls
        seen.append([logged.result.content[:7] for logged in calls])

    class Gate(Plugin):
        def around_tool(self, run, call, proceed):
            look()
            return proceed(call)

    def check():
        look()
        return str(synced[-1] == session.path.stat().st_size)

    def model(messages, **_):
        calls = [{"type": "tool_use", "id": id, "name": "check", "input": {}} for id in "ab"]
        return Reply(calls if len(messages) == 1 else [{"type": "text", "text": "Done."}])

    session = begin(check, plugins=[Gate()], model=model)
    session.agent.run("Check")
    assert seen == [
        ["Not run", "Not run"],
        ["Interru", "Not run"],
        ["True", "Not run"],
        ["True", "Interru"],
    ]


def test_damage_to_any_line_is_reported_and_the_rest_is_kept(begin, simulator):
    with begin() as first:
        first.agent.run("go")
        first.agent.rewrite([{"role": "user", "content": "A summary."}, *first.agent.history[3:]])
        first.agent.run("Hello")
        first.agent.rewrite([{"role": "user", "content": "Shorter."}, *first.agent.history[1:]])
    lines = first.path.read_bytes().splitlines(keepends=True)
    for index in range(1, len(lines)):
        damaged = b"".join([*lines[:index], b"\0\xff{\n", *lines[index + 1 :]])
        first.path.write_bytes(damaged)
        with begin() as session:
            session.resume()
            assert f"Line {index + 1} of the log is damaged" in said(session)
            text = str(session.agent.history)
            for word in ("did a", "did b", "Done.", "'Hello'"):
                assert word in text or word.strip("'").encode() in lines[index]
            assert "Not run" not in text
            assert session.agent.run("Hello").stop == "done" and is_faithful(session)
        assert first.path.read_bytes().startswith(damaged)
    assert simulator.rejected == []


@pytest.mark.parametrize(
    "record",
    [
        [],
        {"type": "mystery"},
        {"type": "message", "at": 2, "message": {"role": "system", "content": "x"}},
        {"type": "reply", "at": 2, "content": [7], "stop_reason": "end_turn", "usage": {}},
        {"type": "rewrite", "at": 2, "parts": [["a", "b"]]},
        {"type": "rewrite", "at": 2, "parts": [3]},
        {"type": "spent", "usage": {"input_tokens": "many"}, "cost": 0},
    ],
)
def test_valid_json_that_is_no_record_counts_as_damage(begin, record):
    session = finished(begin(), "Hello")
    with open(session.path, "a", encoding="utf-8") as file:
        print(json.dumps(record and record | {"time": 0}), file=file)
    assert "damaged" in read_log(session.path).problems[0] and is_faithful(session)


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        (b'"session","version":1', b'"session","version":2', "version 2 log"),
        (b'{"type":"session"', b"???", "first line is damaged"),
        (b'"value":{"version":1', b'"value":{"version":2', "saved plan.*newer"),
    ],
)
def test_a_log_that_cannot_be_used_is_refused_and_nothing_changes(begin, old, new, complaint):
    other, session = finished(begin(), "go"), begin()
    other.path.write_bytes(data := other.path.read_bytes().replace(old, new))
    session.agent.run("go")
    with pytest.raises(SessionError, match=complaint):
        session.resume(other.id)
    assert other.path.read_bytes() == data and len(list_sessions()) == 2
    assert session.id != other.id and session.state["plan"].items and is_faithful(session)


@pytest.mark.parametrize("fault", ["max_tokens", "refusal", "empty", "overloaded", "interrupt"])
def test_the_log_follows_the_history_however_a_run_ends(begin, simulator, fault):
    def halt():
        raise KeyboardInterrupt

    simulator.script("halt", [call("work", job="a"), call("halt"), call("work", job="b")])
    session = begin(halt)
    session.agent.run("Hello")
    if fault != "interrupt":
        simulator.fail(fault)
    try:
        session.agent.run("halt")
    except (KeyboardInterrupt, ProviderError):
        assert fault not in ("refusal", "empty")
    assert is_faithful(session) and read_log(session.path).problems == ()
    session.agent.history[0]["content"] = "Edited in place."
    session.agent.run("Hello")
    assert is_faithful(session)


def test_a_rewrite_in_the_middle_of_a_step(begin, simulator):
    def forget():
        current_run().agent.rewrite([{"role": "user", "content": "forget"}])

    simulator.script("forget", [call("work", job="a"), call("forget")], "Done.")
    session = begin(forget)
    finished(session, "Hello", "forget")
    assert is_faithful(session) and len(session.agent.history) == 4


def test_pruning_at_every_step_keeps_the_log_linear(begin):
    class Prune(Plugin):
        def before_model(self, run):
            if len(history := run.agent.history) > 8:
                old = {"role": "user", "content": [history[-7]["content"][0] | {"content": "-"}]}
                run.agent.rewrite([*history[:-7], old, *history[-6:]])

    def model(messages, **_):
        thought = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
        job = {"job": f"{len(messages)} " * 50}
        return Reply([thought, {"type": "tool_use", "id": "c", "name": "work", "input": job}])

    sizes = []
    for steps in (30, 120):
        session = finished(
            begin(plugins=[Prune()], model=model, limits=Limits(max_steps=steps)), "x"
        )
        sizes.append(session.path.stat().st_size / steps)
    assert sizes[1] < 1.2 * sizes[0] and is_faithful(session) and session.cost == 0
    rewrite = read_log(session.path).rewrites[0]
    assert rewrite.steps == 4 and rewrite.before[2] != rewrite.after[2]


def test_sub_agents_spend_but_stay_out_of_the_history(begin, simulator, ran):
    @tool(read_only=True)
    def delegate(n: int):
        parent = current_run().agent
        helper = Agent(parent.client, tools=[parent.tools.get("work")], plugins=parent.plugins)
        helper.run("the secret errand")
        helper.rewrite([])
        on_disk.append(read_log(session.path).usage)
        return "delegated"

    simulator.script("share", [call("delegate", n=n) for n in range(4)], "Done.")
    simulator.script("errand", call("work", job="a"), "Back.")
    session, on_disk = begin(delegate), []
    result = session.agent.run("share")
    log = read_log(session.path)
    assert ran == ["a"] * 4 and b"errand" not in session.path.read_bytes() and is_faithful(session)
    assert len(log.steps) == 2 and (log.usage, log.cost) == (result.usage, result.cost)
    assert all(usage.output_tokens > log.steps[0].reply.usage.output_tokens for usage in on_disk)
    session.charge(Usage(5), 1.0)
    assert read_log(session.path).cost == pytest.approx(result.cost + 1)


def test_a_full_disk_stops_the_tools_and_the_log_heals(begin, monkeypatch, ran):
    pwrite, size = os.pwrite, finished(begin(), "go").path.stat().st_size
    for room in range(10, size - 100, size // 25):

        def cramped(descriptor, data, at, room=room):
            if at >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return pwrite(descriptor, data[: room - at], at)

        ran.clear()
        session = begin()
        monkeypatch.setattr(os, "pwrite", cramped)
        with pytest.raises(SessionError, match=f"Cannot write.*{session.id}.*No space left"):
            session.agent.run("go")
        if ran:
            logged = [c for step in read_log(session.path).steps for c in step.calls if c.started]
            assert ran == [c.call.input["job"] for c in logged[1:]]
        monkeypatch.setattr(os, "pwrite", pwrite)
        assert session.agent.run("Hello").stop == "done"
        assert is_faithful(session) and read_log(session.path).problems == ()


def test_a_deleted_log_is_not_written_into_the_void(begin, ran):
    session = begin()
    session.agent.run("Hello")
    session.path.unlink()
    with pytest.raises(SessionError, match="deleted"):
        session.agent.run("go")
    assert ran == []
    session.agent.history.append({"role": "user", "content": "Unsaved."})
    session.clear()
    assert "not all saved" in said(session) and session.agent.run("go").stop == "done"


def test_switching_is_refused_during_a_run_and_after_closing(begin):
    session = begin()
    next(stream := session.agent.stream("go"))
    with pytest.raises(SessionError, match="in progress"):
        session.clear()
    stream.close()
    session.close()
    with pytest.raises(SessionError, match="closed"):
        session.clear()
    assert session.agent.run("Hello").stop == "done"


def test_version_1_still_loads(begin):
    session = begin()
    session.folder.mkdir(parents=True)
    shutil.copy(SAMPLE, session.folder)
    log = session.resume("tax")
    assert log.history[0] == {"role": "user", "content": "Summary: the tax is being raised."}
    assert [block["content"][:7] for block in log.history[-1]["content"]] == ["Interru", "Not run"]
    assert session.state["plan"].text() == "[ ] 1. Raise the tax" and lint(log.history) == []
    assert session.usage == sum((step.reply.usage for step in log.steps), Usage()) != Usage()
    assert session.cost == pytest.approx(sum(step.cost for step in log.steps))
    assert log.rewrites[0].before[0] == log.steps[0].prompts[0]
    assert all(0 < call.started <= call.finished for call in log.steps[0].calls)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.EIO, "I/O error")])
def test_a_log_that_was_stopped_as_it_was_made_is_made_again(begin, monkeypatch, error):
    def fail(folder):
        raise error

    session = begin()
    with monkeypatch.context() as patch:
        patch.setattr(logfile, "sync_folder", fail)
        with pytest.raises((KeyboardInterrupt, SessionError)):
            session.agent.run("go")
    assert session.agent.run("go").text == "Done."
    assert read_log(session.path).history == without_thinking(session.agent.history)


def test_a_replys_reported_cost_is_logged(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    reply = Reply([{"type": "text", "text": "Yes."}], model="m-1", id="msg_1", cost=0.25)
    agent = Agent(lambda messages, system, tools: reply)
    with Session(agent, workspace=tmp_path) as session:
        agent.run("Go")
    log = read_log(session.path)
    assert (log.cost, log.steps[0].cost, log.history) == (0.25, 0.25, agent.history)


def test_steering_is_logged_as_a_message_and_live_output_is_not_logged(begin, simulator):
    steering = Steering()

    def build():
        current_run().report("halfway", "halfway")
        steering.add("Use tabs.")
        return "built"

    simulator.script("Build.", call("build"))
    session = begin(build, plugins=[steering])
    session.agent.run("Build.")
    log = read_log(session.path)
    assert log.history == without_thinking(session.agent.history) and log.rewrites == ()
    assert log.steps[1].prompts == ({"role": "user", "content": "Use tabs."},)
    assert "halfway" not in session.path.read_text()


def test_a_note_of_ours_is_no_title(begin):
    session = begin(history=[{"role": "user", "content": f"{NOTE}the mode has changed.]"}])
    session.agent.run("go")
    assert find_session(session.id).title == "go"
