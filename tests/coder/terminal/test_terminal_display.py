"""What reaches the screen, and the slash commands."""

import io
import random
import re
import subprocess
from functools import partial
from pathlib import Path

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from rich.cells import cell_len
from rich.console import Console
from terminal_helpers import project  # noqa: F401

from agentscratch import Agent, Client, ToolCall, ToolResult, current_run
from agentscratch.coder import CodingAgent
from agentscratch.coder.approvals import Answer, Question
from agentscratch.coder.terminal._asking import answer_in, show_question
from agentscratch.coder.terminal._chat import Chat, take_turn
from agentscratch.coder.terminal._commands import NAMES, Commands, command_in, obey
from agentscratch.coder.terminal._display import Display
from agentscratch.coder.terminal._input import Completions, history_for
from agentscratch.coder.terminal._keyboard import Keyboard
from agentscratch.coder.terminal._panels import call_panel, dollars, question_panel
from agentscratch.coder.terminal._rendering import (
    coloured_diff,
    highlighted,
    settled,
    shortened,
    with_output,
)
from agentscratch.coder.terminal._screen import Screen, console_on
from agentscratch.coder.terminal._welcome import welcome_to
from agentscratch.sim import call, say

# ruff: noqa: F811
NASTY = "a\x1b]52;c;eA==\x07\x1b[2J\r\x9b\u202e[/bold][red]b:smile:"
TOOLS = ["shell", "edit", "read_file", "todos", "grep", "memory", "job", "use_skill", NASTY]


@pytest.fixture
def screen():
    return Screen(console_on(io.StringIO(), width=80))


def taken(screen):
    text, screen.console.file = screen.console.file.getvalue(), io.StringIO()
    return text


def assert_inert(text):
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)
    assert "[/bold][red]b:smile:" in re.sub(r"[\s│]", "", text)


@pytest.mark.parametrize("name", TOOLS, ids=range(len(TOOLS)))
def test_text_stays_text_in_panels(screen, name):
    made = ToolCall("1", name, dict.fromkeys(["command", "path", "key", "id", "file"], NASTY))
    for content in (f"{NASTY}\n+{NASTY}", [{"type": "text", "text": NASTY}]):
        for failed in (True, False):
            screen.show(call_panel(made, ToolResult(content, failed), by=NASTY))
            assert_inert(taken(screen))
    show_question(Question(made, NASTY, NASTY, NASTY), screen, by=NASTY)
    assert_inert(taken(screen))


@pytest.mark.parametrize("form", ["{}", "# {}", "```py\n{}\n```", "- {}", "|h|\n|-|\n|{}|", "`{}`"])
def test_text_stays_text_in_markdown(screen, form):
    screen.write(form.format(NASTY))
    screen.flush()
    assert_inert(taken(screen))


@pytest.mark.parametrize(
    "text",
    [
        '[docs](https://example.com/other "title")',
        "![a](https://example.com/a.png)",
        "[name]: https://example.com",
        "<!-- a comment -->",
        "<div>List<int></div>",
        "&#x202e; &amp;",
        "__init__.py and _private_",
        "| type | use |\n|---|---|\n| int | None | the last cell |",
    ],
)
def test_markdown_hides_nothing(screen, text):
    screen.write(text)
    screen.flush()
    assert taken(screen).strip() == text


def test_streaming_loses_no_word_wherever_it_is_cut(screen):
    forms = [
        "{}\n",
        "\n",
        "- {}\n",
        "  1. {}\n",
        "> {}\n",
        "```\n",
        "    {}\n",
        "---\n",
        "# {}\r\n",
    ]
    for seed in range(60):
        chance = random.Random(seed)
        text = rest = "".join(chance.choice(forms).format(f"w{n}") for n in range(25))
        while rest:
            size = chance.randint(1, 20)
            screen.write(rest[:size])
            rest = rest[size:]
        screen.flush()
        assert re.findall(r"w\d+", taken(screen)) == re.findall(r"w\d+", text)


@pytest.mark.parametrize("name", ["shell", "edit", "other"])
@pytest.mark.parametrize("width", [20, 80])
def test_a_question_shows_everything(name, width):
    parts = ["word", " ", " " * 200, "\t", "\n", "\n" * 5, "漢字", "x" * 300, "'", "#", "-"]
    for seed in range(15):
        preview = "".join(random.Random(seed).choices(parts, k=40))
        console = Console(file=io.StringIO(), width=width, height=10, color_system=None)
        console.print(question_panel(Question(ToolCall("1", name, {}), "", preview, None)))
        lines = console.file.getvalue().splitlines()[1:-1]
        assert all(line[0] == line[-1] == "│" and cell_len(line) == width for line in lines)
        assert re.sub(r"[\s│]", "", "".join(lines)) == re.sub(r"\s", "", preview)


def test_a_question_spells_out_what_draws_nothing(screen):
    preview = "a\u200d\ufe0f\u3164\U000e0100\xa0b"
    screen.show(question_panel(Question(ToolCall("1", "shell", {}), "", preview, None)))
    assert ascii(preview)[1:-1] in taken(screen)


def test_only_a_block_with_another_after_it_is_final():
    assert settled("One.\n\n```\nx = 1\n\ny = 2\n") == ("One.\n", "```\nx = 1\n\ny = 2\n")
    assert settled("1. a\n\n2. b\n") == ("", "1. a\n\n2. b\n")


def test_code_and_diffs_are_coloured():
    assert highlighted("x = 1", "python").spans and highlighted("x", "no such one").plain == "x"
    assert [span.style for span in coloured_diff("-old\n+new").spans] == ["red", "green"]


def test_what_is_cut_or_rounded_says_so():
    assert shortened("1\n2\n3\n4\n5\n", 1, 1) == "1\n… 3 more lines\n5"
    assert list(map(dollars, (0.00001, 0.0123, 12.3))) == ["under $0.0001", "$0.0123", "$12.30"]


def test_a_progress_bar_leaves_its_last_frame():
    output = ""
    for piece in ("one\r", "\n1%\r2", "%\r", "3%\r\nwarning\n4%\r"):
        output = with_output(output, piece)
    assert output == "one\r\n3%\r\nwarning\n4%\r"


def test_what_was_shortened_can_be_expanded_latest_first(screen):
    for name, lines in (("old", 30), ("new", 30), ("short", 2)):
        result = ToolResult("\n".join(f"{name}{n}." for n in range(lines)))
        screen.show_short(partial(call_panel, ToolCall("1", "shell", {}), result))
    assert "15." not in taken(screen)
    for expected in ("new15.", "old15.", "nothing to expand"):
        screen.expand()
        assert expected in taken(screen)


@pytest.mark.parametrize(("width", "height"), [(20, 6), (80, 24)])
def test_the_footer_fits_the_window_and_keeps_what_is_typed_in_sight(screen, width, height):
    screen.console.size = width, height
    screen.draft = screen.coming = f"{NASTY}\n" * 99
    screen.doing, screen.queued, screen.typed = [NASTY * 9] * 9, [NASTY] * 9, NASTY * 9 + "\nEND"
    screen.show(screen.footer())
    shown = taken(screen)
    assert len(shown.splitlines()) < height and "END" in shown and "\x1b" not in shown


def test_a_destructive_question_looks_different(screen):
    for stern in (True, False):
        question = Question(ToolCall("1", "shell", {}), "", "rm -r a", None, destructive=stern)
        screen.show(question_panel(question))
        assert ("Destructive" in taken(screen)) == stern


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        *[("/sta", "/stats"), ("/approval n", "never"), ("Look in s", "src/")],
        *[("/plan @s", "src/"), ("See @src/my\\ n", "my\\ notes.md")],
    ],
)
def test_tab_completes_commands_their_arguments_and_paths(tmp_path, typed, offered):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "my notes.md").touch()
    completer = Completions(tmp_path, lambda name: ["auto", "never"])
    offers = completer.get_completions(Document(typed), CompleteEvent(completion_requested=True))
    assert [offer.text for offer in offers] == [offered]


def test_the_first_format_of_prompt_history_is_read(project):
    (path := Path(history_for(project).filename)).write_text("\n# 2026-12-25\n+one\n+two\n")
    assert path.name.endswith(".v1.txt")
    assert list(history_for(project).load_history_strings()) == ["one\ntwo"]


def test_a_question_taller_than_the_window_says_so(screen):
    screen.console.height = 24
    for blank_lines, warned in ((1, False), (30, True)):
        preview = "rm x" + "\n" * blank_lines + "ls"
        show_question(Question(ToolCall("1", "shell", {}), "", preview, None), screen, "")
        assert ("Scroll up" in taken(screen)) == warned


def test_only_exact_words_approve():
    offered = Question(ToolCall("1", "shell", {}), "", "", "this")
    assert answer_in("A", offered) == Answer(True, always=True)
    assert answer_in(None, offered) == Answer(False)
    for line in ("", "yeah", "y not", "a moment", "and then"):
        assert answer_in(line, offered) is None
    assert answer_in("a", Question(offered.call, "", "", None)) is None


@pytest.mark.parametrize(
    ("line", "reason"),
    [("n use tabs", "use tabs"), ("No, use tabs", "use tabs"), ("No tabs", "No tabs"), ("no", "")],
)
def test_a_refusal_keeps_its_meaning(line, reason):
    question = Question(ToolCall("1", "shell", {}), "", "", None)
    assert answer_in(line, question) == Answer(False, reason=reason)


@pytest.fixture
def agent(project, screen):
    with CodingAgent(project, approval="auto-edit", plugins=[Display(screen)]) as agent:
        yield agent


def test_a_voided_reply_is_marked(agent, screen, simulator):
    take_turn(agent, "Count to 9", screen)
    assert "discarded" not in taken(screen)
    simulator.fail("cut_stream")
    take_turn(agent, "Count to 20", screen)
    before, after = taken(screen).split("is discarded")
    assert "1, 2" in before and "20" not in before and "19, 20" in after


def test_sub_agents_and_the_plan_are_shown(agent, screen, simulator):
    simulator.script("peek", ["Muttering.", call("grep", pattern="x")], "Found.")
    plan = call("todos", action="add", items=["Look"])
    simulator.script("team", plan, call("code_reviewer", task="peek"), "Over.")
    take_turn(agent, "team", screen)
    shown = taken(screen)
    assert "[ ] 1. Look" in shown and "✓ code_reviewer: grep x" in shown
    assert "Muttering" not in shown


@pytest.fixture
def slash(agent, screen):
    commands = Commands(agent, screen, bool)

    def slash(line, agree=False):
        taken(screen)
        commands.confirm = lambda question: agree
        prompt = obey(commands, *command_in(line))
        return prompt or " ".join(taken(screen).split())

    return slash


def test_every_command_answers_in_an_empty_conversation(slash):
    for name in NAMES:
        assert f"/{name} " in slash("/help")
        if name in ("exit", "quit"):
            with pytest.raises(EOFError):
                slash(f"/{name}")
        else:
            assert slash(f"/{name}")
    assert "Did you mean /approval?" in slash("/aproval")
    assert "takes nothing" in slash("/clear everything")


def test_habits_from_other_agents_lead_somewhere(slash):
    assert "Did you mean /stats?" in slash("/cost")
    assert "Did you mean /restore?" in slash("/rewind")
    assert command_in("exit") == command_in("quit") == ("exit", "")
    assert command_in("/etc/hosts looks wrong") is None
    assert command_in(" exit") is command_in("exit early on errors") is None


def test_restore_alone_suggests_the_smallest_step_back(agent, slash):
    assert "/restore" not in slash("/restore")
    agent.run("Hello")
    agent.run("Hello")
    assert slash("/restore").endswith("as in /restore 2.")


def test_a_redirect_by_the_environment_is_shown(agent, screen, slash, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://me:hunter2@127.0.0.1:1/hunter2")
    screen.show(welcome_to(agent))
    for shown in (taken(screen), slash("/config")):
        assert re.search(r"127.0.0.1:1\W.*ANTHROPIC_BASE_URL", shown) and "hunter2" not in shown


def test_a_full_context_is_not_met_with_advice_to_resend(agent, screen, simulator):
    simulator.window = 100
    assert not Chat(agent, screen, Keyboard(screen))._respond("Hello")
    shown = taken(screen)
    assert "To make room" in shown and "press Up" not in shown


def test_code_is_marked_without_colour(screen):
    screen.write("Run:\n```sh\nls\n```\nThen look.")
    screen.flush()
    assert "```sh\nls\n```\n" in taken(screen)


def test_changes_take_effect_at_once(agent, slash, simulator, project):
    simulator.script("write", call("write_file", path="b", content="b"), "Tried.")
    assert "no approval mode" in slash("/approval sometimes")
    slash("/approval never")
    slash("/model claude-haiku-5-5")
    agent.run("write")
    assert simulator.requests[-1]["model"] == "claude-haiku-5-5" and not (project / "b").exists()
    assert 'approval = "never" (this conversation)' in slash("/config")
    assert f"tokens out {agent.last_result.usage.output_tokens} " in slash("/stats")


def test_save_clear_list_and_resume(agent, slash):
    agent.run("My name is Ada.")
    slash("/save before lunch")
    slash("/clear")
    assert agent.history == []
    (agent.session.folder / "broken.jsonl").write_text("nonsense\n")
    listing = slash("/sessions")
    assert "before lunch My name is Ada." in listing and "broken.jsonl" in listing.replace(" ", "")
    assert "Nice to meet you" in slash("/resume before lunch")
    assert agent.run("What is my name?").text == "Your name is Ada."


def test_restore_asks_before_it_overwrites_the_user(agent, slash, simulator, project):
    simulator.script("mend", call("edit", path="a.py", old_string="1", new_string="2"), "Done.")
    assert "/restore 1" in slash("/checkpoint clean")
    agent.run("mend")
    (project / "a.py").write_text("mine\n")
    assert "clean" in slash("/checkpoints")
    assert "a.py Nothing was changed" in slash("/restore 1")
    assert (project / "a.py").read_text() == "mine\n"
    slash("/restore 1", agree=True)
    assert (project / "a.py").read_text() == "x = 1\n" and agent.history == []


def test_undo_goes_back_a_turn_at_a_time(agent, slash, simulator, project):
    for old, new in ("12", "23"):
        simulator.script(
            f"to {new}", call("edit", path="a.py", old_string=old, new_string=new), "."
        )
        agent.run(f"to {new}")
    for value in "21":
        assert "a.py" in slash("/undo") and (project / "a.py").read_text() == f"x = {value}\n"
    assert "no turn" in slash("/undo") and agent.history == []


def test_diff_shows_new_files_and_no_secret(slash, project):
    subprocess.run(["git", "init", "-q"], check=True)
    (project / ".env").write_text("A=hunter2\n")
    (project / "b.txt").write_text(NASTY)
    shown = slash("/diff")
    assert "+x = 1" in shown and "hunter2" not in shown
    assert_inert(shown)


def test_a_note_is_shown_when_saved_and_can_be_deleted(agent, screen, slash, simulator):
    simulator.script("note", call("memory", action="set", key="my style", value="Use tabs."), ".")
    agent.run("note")
    assert "my style: Use tabs." in taken(screen)
    assert slash("/memory") == "my style Use tabs."
    assert "no note 'other'" in slash("/memory delete other")
    assert "Use /memory" in slash("/memory delete") and agent.memory.notes()
    slash("/memory delete my style")
    assert slash("/memory") == "There are no notes."


def test_a_skill_is_a_command_unless_that_name_is_ours(project, screen):
    for name in ("ship", "stats"):
        (folder := project / ".agents" / "skills" / name).mkdir(parents=True)
        text = f"---\nname: {name}\ndescription: About {name}.\n---\nSend $ARGUMENTS.\n"
        (folder / "SKILL.md").write_text(text)
    with CodingAgent(project) as agent:
        commands = Commands(agent, screen, bool)
        assert "Send v2." in obey(commands, "ship", "v2")
        assert obey(commands, "stats", "") is None and "tokens out" in taken(screen)
        obey(commands, "shap", "")
        assert "Did you mean /ship?" in taken(screen)
        obey(commands, "skills", "")
        assert re.search(r"/ship +About ship.*stats.*/stats is built in", taken(screen), re.DOTALL)


def test_plan_goes_back_to_the_mode_before_it(agent, slash):
    assert slash("/plan a cache") == "a cache" and agent.approvals.mode == "plan"
    assert slash("/plan again") == "again" and agent.approvals.mode == "plan"
    assert "mode is auto-edit" in slash("/plan")


def test_stats_counts_the_users_turns_only(agent, slash):
    agent.run("Hello")
    slash("/approval never")
    agent.run("Hello")
    assert re.search(rf"turns 2 .*tools {len(agent.tools.schemas)} servers none", slash("/stats"))


def test_panels_show_a_new_file_counts_and_thinking(agent, screen, simulator):
    simulator.thinking = True
    write = call("write_file", path="b.py", content="x = 'new'\nx += '!'\n")
    simulator.script("make", write, call("grep", pattern="x"), "Done.")
    agent.run("make")
    shown = taken(screen)
    assert shown.count("x = 'new'") == 2 and "3 matches in 2 files" in shown
    assert shown.index("Thinking: ") < shown.index("write_file")


def test_compact_shortens_the_history(agent, slash):
    for _ in range(6):
        agent.run("Count to 500")
    before = len(str(agent.history))
    assert "Compacted the context" in slash("/compact")
    assert len(str(agent.history)) < before / 2


def test_mcp_shows_why_a_server_failed(project, screen):
    with CodingAgent(project, mcp_servers={"gone": {"command": "./no-such-server"}}) as agent:
        obey(Commands(agent, screen, bool), "mcp", "")
    assert re.search(r"gone: failed.*no-such-server", taken(screen), re.DOTALL)


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ("Hello.", "Hello."),
        (call("submit"), "Forty-two."),
        (say("Half", stop_reason="refusal"), "[The reply above was cut short, and is discarded.]"),
    ],
)
def test_the_screen_ends_with_the_answer_or_says_that_there_is_none(
    reply, shown, screen, simulator
):
    def submit():
        "Hand in the answer."
        current_run().finish("Forty-two.")

    simulator.thinking = True
    simulator.script("Go", reply)
    with Client(base_url=simulator.url, api_key="any") as client:
        Agent(client, tools=[submit], plugins=[Display(screen)]).run("Go")
    text = taken(screen).strip()
    assert text.endswith(shown) and text.count(shown) == 1
