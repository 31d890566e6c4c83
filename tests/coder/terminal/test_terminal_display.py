"""What reaches the screen, and the slash commands."""

import io
import random
import re
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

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
from agentscratch.coder.terminal._chat import respond, take_turn, welcome_to
from agentscratch.coder.terminal._commands import NAMES, Commands, command_in, obey
from agentscratch.coder.terminal._display import Display
from agentscratch.coder.terminal._input import Completions, history_for
from agentscratch.coder.terminal._keyboard import as_typed
from agentscratch.coder.terminal._panels import call_panel, dollars, question_panel, shortened
from agentscratch.coder.terminal._rendering import coloured_diff, highlighted, settled
from agentscratch.coder.terminal._screen import Screen, console_on
from agentscratch.sim import call, say

# ruff: noqa: F811
NASTY = "a\x1b]52;c;eA==\x07\x1b[2J\r\x9b\u202e[/bold][red]b:smile:"
TOOLS = ["shell", "edit", "read_file", "todos", "grep", NASTY]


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
    made = ToolCall("1", name, {"command": NASTY, "path": NASTY})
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


def test_early_keys_are_edited_as_on_a_line():
    assert as_typed(b"tezt\x7f\x7f\x7fest\x1b[A it") == "test it"


@pytest.mark.parametrize(
    ("typed", "offered"), [("/sta", "/stats"), ("/approval n", "never"), ("Look in s", "src/")]
)
def test_tab_completes_commands_their_arguments_and_paths(tmp_path, typed, offered):
    (tmp_path / "src").mkdir()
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
    def slash(line, agree=False):
        taken(screen)
        obey(Commands(agent, screen, lambda question: agree), *command_in(line))
        return " ".join(taken(screen).split())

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
    respond("Hello", Commands(agent, screen, bool), SimpleNamespace(muted=nullcontext))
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
