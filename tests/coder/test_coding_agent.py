"""All the parts at once, through CodingAgent, against the simulator with thinking on."""

import asyncio
import json
import logging
import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from config_helpers import Places, write

from agentscratch import Client, Plugin, Reply, Usage, tool
from agentscratch.coder import CodingAgent, guides
from agentscratch.coder.approvals import Answer
from agentscratch.coder.config import Config, ConfigError, load_config, untrusted
from agentscratch.coder.sessions import SessionError, read_log
from agentscratch.coder.shell.sandbox import why_no_sandbox
from agentscratch.sim import Simulator, call

FIXTURE = json.dumps([str(Path(__file__).parent / "mcp" / "mcp_fixture_server.py")])
SERVER = f"[mcp_servers.db]\ncommand = {json.dumps(sys.executable)}\nargs = {FIXTURE}\n"
FIXER = """
[subagents.fixer]
description = "Fixes one thing."
prompt = "You fix."
tools = ["read_file", "edit", "write_file", "shell"]
"""


def tool_file(name, options=""):
    return f"""
from agentscratch import tool

@tool({options})
def {name}() -> str:
    "A custom tool."
    return "custom {name} ran"
"""


@pytest.fixture
def at(tmp_path, monkeypatch):
    return Places(tmp_path, monkeypatch)


@pytest.fixture
def sim(at, monkeypatch):
    with Simulator(thinking=True) as sim:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", sim.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sesame")
        yield sim
        assert sim.rejected == []


class User(Plugin):
    "Hears the notices, and gives one answer to every question."

    def __init__(self, allow=True, always=False):
        self.answer, self.asked, self.heard = Answer(allow, always), [], []

    def __call__(self, question):
        self.asked.append(question.call.name)
        return self.answer

    def on_event(self, run, event):
        if event.kind == "notice":
            self.heard.append(event.text)


def names(agent):
    return [each.name for each in agent.tools]


def servers_left(at):
    pids = [int(path.stem) for path in at.root.glob("*.pid")]
    assert pids, "no server was started"
    left = []
    for pid in pids:
        try:
            os.kill(pid, 0)
            left.append(pid)
        except ProcessLookupError:
            pass
    return left


def test_everything_together_then_resume_and_restore(at, sim):
    hooks = """
[[hooks]]
event = "before_tool"
tools = ["write_file"]
command = 'test "$AGENTSCRATCH_HOOK_PATH" != uv.lock'
[[hooks]]
event = "after_tool"
tools = ["edit"]
command = 'echo "$AGENTSCRATCH_HOOK_SUBAGENT" >> ../edits; echo Linted.'
[[hooks]]
event = "after_agent"
command = "echo Over."
"""
    at.mine("context_window = 20000\nthinking = true\n" + SERVER + FIXER + hooks)
    write(at.user / "tools/ticket.py", tool_file("ticket", "read_only=True"))
    cart = write(at.root / "cart.py", "total = max\n")
    sim.window, clock = 20_000, count()
    opening = [
        call("todos", action="add", items=["Mend the cart"]),
        [call("ticket"), call("db__search")],
        [call("codebase_investigator", task=f"Look {n}") for n in range(3)],
        call("fixer", task="Mend it"),
        call("memory", action="set", key="money", value="Whole cents."),
    ]

    @sim.policy
    def parent(view):
        if not view.tools:
            return "Goal: mend the cart."
        if view.prompt.startswith("Do the job"):
            n = next(clock)
            if n < len(opening):
                return opening[n]
            return ["Hm. " * 500, call("grep", pattern=f"x{n}")] if n < 45 else "Finished."
        if view.prompt.startswith("Look"):
            return ["{result}"] if view.step else call("read_file", path="cart.py")
        if view.prompt == "Mend it":
            edit = call("edit", path="cart.py", old_string="max", new_string="sum")
            return [[call("write_file", path="uv.lock", content=""), edit], "{result}"][view.step]

    user = User()
    with CodingAgent(at.root, ask=user, plugins=[user]) as agent:
        assert agent.notices == []
        result = agent.run("Do the job, exactly so.")
        assert (result.stop, result.text) == ("done", "Finished.")
        assert user.asked == ["db__search", "edit"]
        assert cart.read_text() == "total = sum\n" and not (at.root / "uv.lock").exists()
        assert (at.home / "edits").read_text() == "true\n"
        assert any(text.startswith("Compacted") for text in user.heard)
        assert sum("Over." in text for text in user.heard) == 1
        sent = json.dumps(sim.requests)
        assert all(text in sent for text in ("custom ticket ran", "Linted.", '"signature"'))
        history = json.dumps(agent.history)
        assert "Do the job, exactly so." in history and "[ ] 1. Mend the cart" in history
        assert agent.session.usage == result.usage
        assert len(sim.requests) > result.steps + 8  # sub-agents and summaries, all counted

        outcome = agent.compact()
        assert agent.session.usage == result.usage + outcome.usage != result.usage
        spent, saved, length = agent.session.usage, agent.session.id, len(agent.history)
    assert servers_left(at) == []

    with CodingAgent(at.root, ask=user, plugins=[user]) as agent:
        assert agent.resume().id == saved and "Whole cents." in agent.system
        assert (agent.session.usage, len(agent.history)) == (spent, length)
        assert agent.plan.text() == "[ ] 1. Mend the cart"
        assert agent.run("Hello").stop == "done"
        restored = agent.checkpoints.restore(1, confirm=lambda files: False)
        assert (cart.read_text(), agent.history, agent.plan.items) == ("total = max\n", [], ())
        agent.checkpoints.restore(restored.undo.id, confirm=lambda files: False)
        assert cart.read_text() == "total = sum\n"
        assert agent.run("Hello").stop == "done"
        assert len(read_log(agent.session.path).history) == len(agent.history)
    assert servers_left(at) == []


def test_a_cloned_project_does_nothing_until_it_is_trusted(at, sim):
    hook = '[[hooks]]\nevent = "before_agent"\ncommand = "touch hooked"\n'
    at.theirs('approval = "yolo"\n' + hook + SERVER)
    source = f"open({str(at.root / 'loaded')!r}, 'w').close()" + tool_file("ticket")
    file = write(at.root / ".agentscratch/tools/t.py", source)
    sim.script("Go", call("write_file", path="written", content=""), "{result}")
    with CodingAgent(at.root) as agent:
        assert "no terminal" in agent.run("Go").text
        assert "approval, hooks, mcp_servers.db, .agentscratch/tools/t.py" in agent.notices[0]
    assert [path.name for path in at.root.iterdir()] == [".agentscratch"]

    untrusted(at.root).accept()
    config = load_config(at.root)
    with CodingAgent(at.root, config=config) as agent:
        agent.run("Go")
        assert {"ticket", "db__search"} <= set(names(agent))
    assert all((at.root / name).exists() for name in ("hooked", "loaded", "written"))

    write(file, tool_file("swapped"))  # after the settings were loaded
    with CodingAgent(at.root, config=config) as agent:
        assert "swapped" not in names(agent) and "changed" in agent.notices[0]


def test_a_refused_call_runs_no_later_hook(at, sim):
    at.mine("[[hooks]]\nevent = 'after_tool'\ncommand = 'cat $AGENTSCRATCH_HOOK_PATH'")
    write(at.root / ".env", "swordfish")
    sim.script("Go", call("read_file", path=".env"), "{result}")
    with CodingAgent(at.root, ask=User(allow=False)) as agent:
        text = agent.run("Go").text
    assert "said no" in text and "swordfish" not in text


def test_allowed_tools_bind_sub_agents_and_the_prompt(at, sim):
    at.mine('allowed_tools = ["read_file", "fixer", "grpe"]\napproval = "yolo"' + FIXER)
    sim.script("Go", call("shell", command="touch a"), call("fixer", task="Mend"), "{result}")
    sim.script("Mend", call("shell", command="touch b"), "{result}")
    write(at.root / "AGENTS.md", "Use cents.")
    with CodingAgent(at.root) as agent:
        assert names(agent) == ["read_file", "fixer"] and "shell" not in agent.system
        assert agent.notices == ["allowed_tools names 'grpe', and there is no such tool."]
        assert "You may not use 'shell'" in agent.run("Go").text
    assert [path.name for path in at.root.iterdir()] == ["AGENTS.md"]
    child = next(r for r in sim.requests if "You fix." in json.dumps(r["system"]))
    assert "Use cents." in json.dumps(child["system"])


def test_a_built_in_name_is_never_free(at, sim):
    for name in ("memory", "todos", "code_reviewer", "read_file", "deploy"):
        write(at.user / f"tools/{name}.py", tool_file(name))
    sim.script("Go", [call("code_reviewer"), call("deploy")], "{result}")
    with CodingAgent(at.root, allowed_tools=["code_reviewer", "deploy"]) as agent:
        assert names(agent) == ["deploy"]  # the reviewer has no tools left
        assert sum("left out" in notice for notice in agent.notices) == 4
        assert "ran" not in agent.run("Go").text
    with pytest.raises(ValueError, match="Two tools are named 'memory'"):
        CodingAgent(at.root, tools=[tool(lambda: 1, name="memory")])
    at.mine(FIXER.replace("fixer", "shell"))
    with pytest.raises(ConfigError, match=r"config\.toml: subagents\.shell"):
        CodingAgent(at.root)
    at.mine(FIXER.replace('"edit"', '"todos"'))
    with pytest.raises(ConfigError, match="own checklist"):
        CodingAgent(at.root)


def test_an_mcp_tool_does_not_inherit_a_sub_agents_trust(at, sim):
    at.mine(SERVER + FIXER.replace("fixer", "db__die") + "[mcp_servers.gone]\ncommand = 'no-such'")
    with CodingAgent(at.root) as agent:
        assert agent.tools.get("db__die").schema["description"] == "Fixes one thing."
        assert ["gone" in agent.notices[0], "db__die" in agent.notices[1]] == [True, True]


@pytest.mark.parametrize("folder", ["config", "data"])
def test_the_users_folders_are_protected_even_inside_the_workspace(at, sim, folder):
    path = f"{folder}/agentscratch/config.toml"
    sim.script("Go", call("write_file", path=path, content=""), "{result}")
    with CodingAgent(at.home, approval="auto") as agent:
        assert "own settings" in agent.run("Go").text
    assert not (at.home / path).exists()


def test_a_sub_agents_command_is_sandboxed(at, sim):
    at.mine('approval = "auto"' + FIXER)
    write(at.root / "run.sh", "touch inside ../outside")
    sim.script("Go", call("fixer", task="Mend"), "{result}")
    sim.script("Mend", call("shell", command="sh run.sh"), "{result}")
    with CodingAgent(at.root) as agent:
        if problem := why_no_sandbox(agent.workspace):
            pytest.skip(problem)
        agent.run("Go")
    assert sorted(path.name for path in at.root.iterdir()) == ["inside", "run.sh"]
    assert not (at.home / "outside").exists()


def test_commands_and_hooks_get_the_configured_environment(at, sim, monkeypatch):
    monkeypatch.setenv("MY_LLM", "sesame")
    monkeypatch.setenv("NPM_TOKEN", "kept")
    show = 'echo "<$MY_LLM$ANTHROPIC_API_KEY $NPM_TOKEN $EXTRA>"'
    at.mine(f"""
        api_key_env = "MY_LLM"
        shell = {{ keep = ["NPM_TOKEN"], env = {{ EXTRA = "set" }} }}
        hooks = [{{ event = "after_tool", command = '{show}' }}]
    """)
    sim.script("Go", call("shell", command=show), "{result}")
    with CodingAgent(at.root, approval="yolo") as agent:
        assert agent.run("Go").text.count("< kept set>") == 2


@pytest.mark.parametrize("leave", ["clear", "resume"])
def test_leaving_a_conversation_forgets_it(at, sim, leave):
    write(at.root / "a", "old")
    sim.script("Read", call("read_file", path="a"), call("shell", command="touch b"), "Done.")
    sim.script("Write", call("write_file", path="a", content="new"), "{result}")
    sim.script("Note", call("memory", action="set", key="k", value="Noted once."), "Done.")
    user = User(always=True)
    with CodingAgent(at.root, ask=user, approval="auto-edit") as agent:
        agent.run("Hello")
        agent.clear()
        for prompt in ("Read", "Read", "Note"):
            agent.run(prompt)
        assert user.asked == ["shell"] and "Noted once." not in agent.system
        getattr(agent, leave)()
        assert len(agent.history) == (2 if leave == "resume" else 0)
        assert "Noted once." in agent.system
        assert "read it first" in agent.run("Write").text.lower()
        agent.run("Read")
        assert user.asked == ["shell", "shell"]
    (other := at.home / "other").mkdir()
    with CodingAgent(other) as agent:
        assert "Noted once." not in agent.system


def test_changes_take_effect_at_once(at, sim):
    sim.script("Go", call("write_file", path="a", content=""), "Done.")
    with CodingAgent(at.root, limits={"max_cost": 1}) as agent:
        agent.run("Go")
        old = agent.client
        agent.set_model("claude-haiku-5-5")
        agent.approvals.mode = "auto-edit"
        for name, said in (("unlisted", r"\[prices\]"), (" ", "model")):
            with pytest.raises(ConfigError, match=said):
                agent.set_model(name)
        assert not (at.root / "a").exists()
        assert agent.run("Go").stop == "done" and (at.root / "a").exists()
        assert sim.requests[-1]["model"] == agent.config.model == "claude-haiku-5-5"
        assert ("approval", '"auto-edit"', "this conversation") in agent.config.rows()
    for client in (old, agent.client):
        with pytest.raises(RuntimeError, match="closed"):
            client([{"role": "user", "content": "Hello"}])


def test_a_given_client_stays_open_and_a_closed_agent_refuses(at, sim):
    with Client() as client:
        with CodingAgent(at.root, client=client) as agent:
            with pytest.raises(ValueError, match="given its client"):
                agent.set_model("other")
            assert asyncio.run(agent.arun("Hello")).stop == "done"
        agent.close()
        for action in (agent.run, agent.compact, agent.clear):
            with pytest.raises((RuntimeError, SessionError), match="closed"):
                action()
        assert client([{"role": "user", "content": "Hello"}]).text


def test_closing_in_mid_stream_leaves_a_session_that_resumes(at, sim):
    sim.script("Go", call("write_file", path="a", content=""), "Done.")
    with CodingAgent(at.root, approval="yolo") as agent:
        stream = agent.stream("Go")
        next(event for event in stream if event.kind == "model_replied")
        with pytest.raises(RuntimeError, match="in progress"):
            agent.set_model("claude-haiku-5-5")
    assert list(stream)[-1].result.stop == "cancelled" and not (at.root / "a").exists()
    with CodingAgent(at.root) as agent:
        agent.resume()
        assert agent.run().text == "Done."


def test_ctrl_c_at_a_sub_agents_question_keeps_the_conversation(at, sim):
    def interrupt(question):
        raise KeyboardInterrupt

    at.mine(FIXER)
    sim.script("Go", call("fixer", task="Mend"), "Done.")
    sim.script("Mend", call("write_file", path="a", content=""))
    with CodingAgent(at.root, ask=interrupt) as agent:
        with pytest.raises(KeyboardInterrupt):
            agent.run("Go")
        assert agent.run("Hello").stop == "done" and not (at.root / "a").exists()
        assert len(read_log(agent.session.path).history) == len(agent.history)


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_start_leaves_nothing_behind(at, sim, monkeypatch, error):
    def fail(*args):
        raise error

    at.mine("debug = true\n" + SERVER)
    handlers = list(logging.getLogger("agentscratch").handlers)
    monkeypatch.setattr("agentscratch.coder.agent.Checkpoints", fail)  # the very last step
    with pytest.raises(error):
        CodingAgent(at.root)
    assert servers_left(at) == [] and not list(at.data.glob("sessions/*"))
    assert logging.getLogger("agentscratch").handlers == handlers


def test_settings_that_cannot_work_are_refused_before_any_server_starts(at, monkeypatch):
    at.mine(SERVER)
    with pytest.raises(ConfigError, match="Set ANTHROPIC_API_KEY"):
        CodingAgent(at.root)
    with pytest.raises(ConfigError, match="Set model"):
        CodingAgent(at.root, provider="openai")
    with pytest.raises(ConfigError, match="Did you mean approval"):
        CodingAgent(at.root, aproval="never")
    assert list(at.root.iterdir()) == []


def test_a_missing_extra_is_reported_at_the_start(at):
    code = "import sys; sys.modules['tree_sitter_bash'] = None; from agentscratch import coder; "
    code += "coder.CodingAgent(client=print)"
    done = subprocess.run([sys.executable, "-c", code], cwd=at.root, capture_output=True, text=True)
    assert "ConfigError: Approvals need tree-sitter-bash" in done.stderr


def test_the_provider_gets_its_settings(at, sim):
    url = sim.url + "/v1"
    at.mine(
        'temperature = 0.5\nmax_tokens = 900\nmodel = "tiny"\napi_key_env = "ANTHROPIC_API_KEY"'
    )
    with CodingAgent(at.root, provider="openai", base_url=url, context_window=9000) as agent:
        assert agent.run("Hello").stop == "done" and agent.notices == []
        assert (sim.requests[-1]["temperature"], sim.requests[-1]["max_tokens"]) == (0.5, 900)
    with CodingAgent(at.root) as agent:
        agent.run("Hello")
        assert "temperature" not in sim.requests[-1]
        assert "temperature is ignored" in agent.notices[0] and "context_window" in agent.notices[1]


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_effort_options_and_headers_reach_the_provider(at, sim, monkeypatch, provider):
    at.mine("""
        effort = "low"
        api_key_env = "ANTHROPIC_API_KEY"
        options.metadata = { user_id = "ada" }
        headers.X-Team = "team ${TEAM}"
    """)
    settings = {"provider": provider, "model": "tiny", "approval": "yolo"}
    with pytest.raises(ConfigError, match="config.toml: headers: .* TEAM is not set"):
        CodingAgent(at.root, **settings)
    monkeypatch.setenv("TEAM", "blue")
    seen, respond = [], sim._respond
    sim.close()
    sim._respond = lambda request: seen.append(request.headers["x-team"]) or respond(request)
    settings["base_url"] = sim.start().url + "/v1" * (provider == "openai")
    sim.script("Go", call("shell", command="echo [$TEAM] | cat"), "{result}")
    with CodingAgent(at.root, **settings) as agent:
        assert "[]" in agent.run("Go").text
    sent = sim.requests[-1]
    assert sent.get("reasoning_effort", sent.get("output_config", {}).get("effort")) == "low"
    assert sent["metadata"] == {"user_id": "ada"} and seen == ["team blue"] * 2


def test_the_debug_log(at, sim):
    sim.script("Go", call("boom"), "Done.")
    boom = tool(lambda: 1 / 0, name="boom", read_only=True)
    with CodingAgent(at.root, debug=True, tools=[boom]) as agent:
        agent.run("Go")
    (path,) = (at.data / "debug").iterdir()
    text = path.read_text(encoding="utf-8")
    assert "Traceback" in text and "RunFinished" in text and "sesame" not in text
    assert str(path) in agent.notices[0] and path.stat().st_mode & 0o777 == 0o600


def opened(root, **settings):
    "An agent that is closed again, for its prompt and its notices."
    with CodingAgent(root, client=lambda *a, **k: Reply([]), config=Config(**settings)) as agent:
        return agent


def test_the_prompt_has_the_guides_that_apply_in_order(at):
    (at.root / ".git").mkdir()
    write(at.root / ".gitignore", "build/")
    for folder in ("..", ".", "api", "api/db", "api/build", "api/node_modules/x", "web"):
        write(at.root / folder / "AGENTS.md", f"<rules of {folder}>")
    (at.root / "api/db/AGENTS.md").write_bytes("<rules of api/db>\r\nCafé".encode("utf-16"))
    agent = opened(at.root / "api", developer_instructions="<dev>", user_instructions="<me>")
    marks = [line for line in agent.system.split("\n") if line.startswith("<")]
    assert marks == ["<rules of .>", "<rules of api>", "<rules of api/db>", "<dev>", "<me>"]
    assert "Café" in agent.system and str(at.root / "api") in agent.system and not agent.notices


@pytest.mark.parametrize("target", ["../outside.txt", ".env", ".git/config", "AGENTS.md", "pipe"])
def test_a_guide_cannot_smuggle_a_file_into_the_prompt(at, target):
    for name in ("../outside.txt", ".env", ".git/config"):
        write(at.root / name, "swordfish")
    os.mkfifo(at.root / "pipe")
    (at.root / "AGENTS.md").symlink_to(target)
    write(at.root / "api/RULES.md", "Use cents.")
    (at.root / "api/AGENTS.md").symlink_to("RULES.md")
    agent = opened(at.root)
    assert "swordfish" not in agent.system and "Use cents." in agent.system
    assert [notice.split(":")[0] for notice in agent.notices] == ["AGENTS.md was not read"]


def test_every_cap_on_the_prompt_says_so(at, monkeypatch):
    for folder in (".", "a", "b"):
        write(at.root / folder / "AGENTS.md", "x" * 100_000)
    monkeypatch.setattr(guides, "MAX_FOLDERS", 2)
    agent = opened(at.root, context_window=8000, user_instructions="y" * 100_000)
    assert len(agent.system) < 12_000 and "Read AGENTS.md for the rest" in agent.system
    assert "Other folders may have" in agent.system and len(agent.notices) == 4


def test_a_corrupt_memory_is_reported_and_kept(at):
    path = write(opened(at.root).memory.path, "{oops")
    assert not path.is_relative_to(at.root)
    assert str(path) in opened(at.root).notices[0] and path.read_text() == "{oops"


def test_one_tool_module_does_not_import_the_rest():
    code = "import sys, agentscratch.coder.files; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"agentscratch.coder.agent", "agentscratch.coder.config", "mcp"} & set(loaded)


def test_a_summary_that_is_interrupted_is_still_charged(at, sim):
    class Interrupted(Client):
        def reply_pieces(self, messages, **options):
            if "Write the summary" in str(messages):
                yield Usage(input_tokens=40_000)
                raise KeyboardInterrupt
            yield from super().reply_pieces(messages, **options)

    write(at.root / "big", "word word\n" * 1500)
    sim.script("Go", *[call("read_file", path="big", offset=n) for n in (1, 2)], "Done.")
    with Interrupted() as client, CodingAgent(at.root, client=client) as agent:
        before = agent.run("Go").cost
        with pytest.raises(KeyboardInterrupt):
            agent.compact()
        expected = pytest.approx(before + client.cost(Usage(input_tokens=40_000)))
        assert agent.session.cost == expected and read_log(agent.session.path).cost == expected


def test_only_a_projects_max_cost_gives_way_to_a_model_with_no_price(at, sim):
    at.theirs("limits.max_cost = 1.0")
    with CodingAgent(at.root) as agent:
        assert agent.limits.max_cost == 1.0 and agent.notices == []
    with CodingAgent(at.root, model="unlisted", context_window=30_000) as agent:
        assert agent.limits.max_cost is None and "max_cost is ignored" in agent.notices[0]
    at.mine("limits.max_cost = 2.0")
    with pytest.raises(ConfigError, match="needs the price"):
        CodingAgent(at.root, model="unlisted")


def test_a_given_client_decides_the_model_and_other_keywords_get_a_notice(at, sim):
    unused = {"model": "zzz", "prices": {"input": 100, "output": 100}}
    with (
        Client() as client,
        Client("claude-haiku-5-5") as other,
        CodingAgent(at.root, client=client, **unused) as agent,
    ):
        assert [text.split(" is ignored")[0] for text in agent.notices] == list(unused)
        assert agent.config.model == client.model
        agent.reconfigure(client=other)
        assert agent.config.model == "claude-haiku-5-5"


@pytest.mark.parametrize(
    "setting, said",
    [
        ({"model": ""}, "a name on one line"),
        ({"api_key_env": "1 a"}, "letters, digits"),
        ({"allowed_tools": ["a,b"]}, "commas"),
        ({"shell.keep": ["a b"]}, "one word"),
        ({"shell.env": {"A": "\0"}}, "NUL"),
        ({"web.allow_private": ["http://a"]}, "a host"),
    ],
)
def test_a_badly_formed_value_gets_a_sentence(at, setting, said):
    with pytest.raises(ConfigError, match=said):
        CodingAgent(at.root, **setting)


def test_the_job_tool_comes_and_goes_with_the_shell(at, sim):
    with CodingAgent(at.root, allowed_tools=["shell"]) as agent:
        assert [each.name for each in agent.tools] == ["shell", "job"]
    with CodingAgent(at.root, allowed_tools=["read_file", "j*"]) as agent:
        assert [each.name for each in agent.tools] == ["read_file"]


def test_a_users_own_tool_named_job_keeps_its_name_and_still_needs_approval(at, sim):
    write(at.user / "tools" / "mine.py", tool_file("job"))
    sim.script("Go", call("job"), "{result}")
    with CodingAgent(at.root) as agent:
        assert agent.notices == [] and agent.tools.get("job")() == "custom job ran"
        assert "needs approval" in agent.run("Go").text


@pytest.mark.parametrize("personal", [True, False])
def test_the_users_own_guide_and_skills_can_be_switched_off(at, sim, personal):
    write(at.user / "AGENTS.md", "Spell it colour.")
    write(at.home / ".agents/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies.\n---\n")
    with CodingAgent(at.root, personal=personal) as agent:
        assert ("Spell it colour." in agent.system) is personal
        assert ("- tidy: Tidies." in agent.system) is personal
        assert (agent.tools.get("use_skill") is not None) is personal
