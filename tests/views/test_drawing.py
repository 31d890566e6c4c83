"""Conversations, the inspector and the page, as HTML."""

import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from browser_helpers import browser_page, needs_chromium
from hypothesis import given, settings
from hypothesis import strategies as st
from typer import Typer
from typer.testing import CliRunner

from agentscratch import Agent, Client, Limits, Plugin, Reply, ToolResult, Usage, current_run, tool
from agentscratch.cli.view import register
from agentscratch.coder.sessions import Session, read_log
from agentscratch.sim import call
from agentscratch.views import ChatBox, Inspector, YouAreTheModel, conversation
from agentscratch.views.inspector import PANES, draw_step
from agentscratch.views.recording import from_log

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests" / "coder" / "samples" / "session-v1.jsonl"
NASTY = '</div></details><script>alert(1)</script><img src=//x onerror=y> " class="z\' $a$ ```'
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def text_of(html):
    "The words of a view, having checked that it holds only our own markup."
    parsed = Parsed(html.partition("<main")[2] or html)
    assert parsed.tags <= {"div", "span", "b", "details", "summary", "h1", "section", "a"}
    assert parsed.attributes <= {"class", "style", "id", "href", "title"}
    assert html.count("<div") == html.count("</div>") and "`" not in html
    return parsed.text


def still(view):
    return view._repr_mimebundle_()["text/html"]


def user(content):
    return {"role": "user", "content": content}


def asks(*ids, name="echo", text="hi"):
    calls = [{"type": "tool_use", "id": id, "name": name, "input": {"text": text}} for id in ids]
    return {"role": "assistant", "content": calls}


def answers(**results):
    return user([ToolResult(text).block(id) for id, text in results.items()])


def echo(text: str) -> str:
    "Say it back."
    return text


def counter(steps):
    "A model that calls echo until it has made this many steps."
    made = iter(range(1, steps + 1))

    def model(messages, **options):
        n = next(made)
        content = asks(f"c{n}", text=f"text {n}")["content"]
        usage = Usage(input_tokens=10 * n, output_tokens=1)
        return Reply(content if n < steps else [{"type": "text", "text": "Done."}], usage=usage)

    return model


def view(*arguments):
    app = Typer()
    register(app)
    return CliRunner().invoke(app, [str(each) for each in arguments])


def test_each_result_follows_its_own_call_even_if_ids_are_reused():
    history = [user("Go"), asks("a", "b"), answers(b="bee", a="ay"), asks("a"), answers(a="again")]
    words = re.findall(
        r"echo|ay\b|bee|again", text_of(conversation(history).html.replace("<b>", " <b>"))
    )
    assert words == ["echo", "ay", "echo", "bee", "echo", "again"]


def test_a_broken_rule_is_marked_where_it_is_broken_however_long_the_history():
    history = [user("Go")]
    for n in range(200):
        history += [asks(f"c{n}"), answers(**{f"c{n}": "ok"})]
    del history[201]
    text = text_of(conversation(history).html)
    assert re.search(r"not shown …201 userc100resultokError: orphan-result", text)
    assert "would reject this history: 1 error, in message 201" in text and "c120" not in text


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(st.characters()) | st.just(NASTY),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just(NASTY), inner),
    max_leaves=4,
)
KINDS = st.sampled_from(["text", "thinking", "tool_use", "tool_result", "image"]) | JSON
FIELDS = ["text", "thinking", "id", "name", "input", "tool_use_id", "content", "source", "is_error"]
FIELDS += ["function", "arguments", "image_url"]
BLOCK = st.fixed_dictionaries({"type": KINDS}, optional=dict.fromkeys(FIELDS, JSON))
ROLE = st.sampled_from(["user", "assistant"]) | JSON
MESSAGE = st.fixed_dictionaries(
    {"role": ROLE, "content": st.lists(BLOCK | JSON, max_size=3) | JSON},
    optional={"tool_calls": st.lists(BLOCK | JSON, max_size=2) | JSON},
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(MESSAGE | JSON, max_size=4))
def test_any_history_is_drawn_and_stays_text(history):
    assert text_of(conversation(history).html).encode("utf-8")


def test_every_view_keeps_text_as_text(tmp_path):
    replies = [
        Reply(asks("a", name=NASTY, text=NASTY)["content"] + asks("b", text=NASTY)["content"])
    ]
    replies.append(Reply([{"type": "text", "text": NASTY}], NASTY))
    agent = Agent(
        lambda *a, **k: replies.pop(0), tools=[tool(echo, description=NASTY)], system=NASTY
    )
    inspector, last = Inspector(agent), replies[-1]
    agent.notify(NASTY)
    result = agent.run(NASTY)
    agent.rewrite([user(NASTY * 2)])
    inspector.save(tmp_path / "run.html")
    recording = inspector._recorder.recording
    for html in [
        *(conversation(each).html for each in (agent, result, last)),
        *(draw_step(recording, n, pane, live=True) for n in (0, 1) for pane in PANES),
        still(ChatBox(agent, prompt=NASTY)),
        still(YouAreTheModel(lambda you: you([user(NASTY)], system=NASTY))),
        (tmp_path / "run.html").read_text(encoding="utf-8"),
    ]:
        assert NASTY in text_of(html)
    assert conversation(agent).html.startswith('<div class="mathjax_ignore')


def test_the_inspector_has_exactly_what_the_server_got(simulator):
    class Forgetful(Plugin):
        def before_model(self, run):
            if run.steps == 2:
                run.agent.rewrite([user("Echo, in short"), *run.agent.history[-2:]])

        def on_model_error(self, run, error):
            run.agent.rewrite([user("Hello")])
            return True

    simulator.script("Echo", call("echo", text="1"), call("echo", text="2"), "Done.")
    client = Client(base_url=simulator.url, api_key="k", thinking=True, max_retries=0)
    agent = Agent(client, tools=[echo], system="Be brief.", plugins=[Forgetful()])
    inspector = Inspector(agent)
    cost = agent.run("Echo").cost
    agent.reconfigure(system="Be kind.")
    agent.history[0]["content"] = "Edited in place"
    simulator.fail("overloaded")
    cost += agent.run("Hello again").cost
    sent = [{k: v for k, v in each.items() if k != "stream"} for each in simulator.requests]
    assert [inspector.request(n + 1) for n in range(len(sent))] == sent
    assert re.search(
        "rewritten.*Before . of 5 messages.*After . of 3.*in short", text_of(still(inspector.at(3)))
    )
    assert re.search("Changed: system.*no reply529", text_of(still(inspector.at(len(sent) - 1))))
    assert f"cost so far${cost:.4f}" in text_of(still(inspector.at(len(sent))))
    with pytest.raises(ValueError, match="There is no step 0"):
        inspector.at(0)


def test_a_sub_agent_is_not_recorded_and_the_still_form_never_varies():
    def run():
        @tool(name="echo")
        def delegate(text: str) -> str:
            return (
                Agent(counter(3), tools=[echo], plugins=current_run().agent.plugins).run("x").text
            )

        agent = Agent(counter(2), tools=[delegate])
        inspector = Inspector(agent)
        agent.run("Go")
        return inspector

    first, second = run(), run()
    assert "Request 1 of 2" in still(first) and still(first) == still(second)
    assert set(first._repr_mimebundle_()) == {"text/plain", "text/html"}
    assert "timelineecho" in text_of(draw_step(first._recorder.recording, 0, PANES[0], live=True))


class Pruning(Plugin):
    def before_model(self, run):
        if run.steps and run.steps % 5 == 0:
            history = run.agent.history
            old = history[-3]["content"][0]["tool_use_id"]
            run.agent.rewrite([*history[:-3], answers(**{old: "cleared"}), *history[-2:]])


def logged_run(folder, steps):
    agent = Agent(counter(steps), tools=[echo], limits=Limits(max_steps=None), plugins=[Pruning()])
    inspector = Inspector(agent)
    with Session(agent, folder=folder) as session:
        agent.run("Count")
    return inspector, session.path


def test_a_log_gives_the_same_requests_as_the_live_run(tmp_path):
    inspector, path = logged_run(tmp_path, 12)
    steps = from_log(read_log(path)).steps
    assert [s.messages for s in steps] == [inspector.request(n + 1)["messages"] for n in range(12)]
    assert [n for n, step in enumerate(steps) if step.before] == [5, 10]


def test_a_page_grows_in_proportion_to_its_steps(tmp_path):
    sizes = []
    for steps in (40, 120):
        assert view(logged_run(tmp_path, steps)[1], "-o", tmp_path / "run.html").exit_code == 0
        sizes.append((tmp_path / "run.html").stat().st_size)
    assert 2 < sizes[1] / sizes[0] < 3.1


def test_the_page_of_a_damaged_log_has_all_that_can_be_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cut.jsonl").write_bytes(SAMPLE.read_bytes() + b'{"type":"mess\xff')
    assert view("cut.jsonl").exit_code == 0
    text = text_of(Path("cut.html").read_text(encoding="utf-8"))
    order = [
        "Model requested: ",
        "half a line",
        "Step 1",
        "Raise the tax.",
        "TAX = 21",
        "rewritten",
        "make deploy",
    ]
    assert re.search(".*".join(order), text, re.S)
    assert "unchanged.4 userTest it." in text  # a new prompt is not left inside the folded rewrite


@pytest.mark.parametrize(
    "content, complaint",
    [
        (None, "cannot be read"),
        ("", "is empty"),
        ("[{", "is not JSON"),
        ('{"a": 1}', "holds no request or history"),
        ('{"model": "m", "messages": 3}', 'no list of "messages"'),
        ('{"type": "session", "version": 2}', "needs a newer agentscratch"),
    ],
)
def test_a_bad_file_gets_a_sentence_and_no_page(tmp_path, content, complaint):
    if content is not None:
        (tmp_path / "in.json").write_text(content, encoding="utf-8")
    done = view(tmp_path / "in.json", "-o", tmp_path / "out.html")
    assert done.exit_code == 2 and complaint in done.stderr
    assert not (tmp_path / "out.html").exists()


def page_of(folder, value):
    (folder / "in.json").write_text(json.dumps(value), encoding="utf-8")
    assert view(folder / "in.json", "-o", folder / "out.html").exit_code == 0
    return (folder / "out.html").read_text(encoding="utf-8")


def links_in(html):
    targets = re.findall(r'href="#([\w-]+)">', html.partition("<section")[0])
    assert all(f'id="{target}"' in html for target in targets)
    return targets


ARGUMENTS = {"a": '{"text": "one"}', "b": '{"text": broken'}
CHAT = [
    {"role": "system", "content": "Be brief."},
    user("Go"),
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": f"f.{id}:0", "type": "function", "function": {"name": "echo", "arguments": text}}
            for id, text in ARGUMENTS.items()
        ],
    },
    {"role": "tool", "tool_call_id": "f.b:0", "content": "bee"},
    {"role": "tool", "tool_call_id": "f.a:0", "content": "ay"},
    {"role": "assistant", "content": "Done."},
]
RESPONSES = [
    {"role": "developer", "content": [{"type": "input_text", "text": "Be brief."}]},
    user("Go"),
    *(
        {"type": "function_call", "call_id": id, "name": "echo", "arguments": text}
        for id, text in ARGUMENTS.items()
    ),
    {"type": "function_call_output", "call_id": "b", "output": "bee"},
    {"type": "function_call_output", "call_id": "a", "output": "ay"},
    {"role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
]


@pytest.mark.parametrize("history", [CHAT, RESPONSES])
def test_a_history_in_openais_format_is_drawn_and_held_to_its_own_rules(tmp_path, history):
    tools = [{"type": "function", "function": {"name": "echo"}}]
    page = page_of(tmp_path, {"model": "gpt", "messages": history, "tools": tools})
    assert "toolsecho" in text_of(page)
    for text in map(text_of, (page, conversation(history).html)):
        assert re.search(r'Be brief.*echo\(text="one"\)resultay.*broken"\)resultbee.*Done', text)
        assert text.count("bee") == 1 and "reject" not in text
    unanswered = text_of(conversation(history[:-2] + history[-1:]).html)
    assert "1 error, in message 2" in unanswered and "tool_use" not in unanswered


def test_an_error_among_2000_messages_is_a_link(tmp_path):
    history = [user("Go")]
    for n in range(1000):
        history += [asks(f"c{n}"), answers(**{f"c{n}": "ok"})]
    history[1400]["content"][0]["is_error"] = True
    assert links_in(page_of(tmp_path, history)) == ["message-1399"]  # drawn below its call
    del history[1201]
    assert links_in(page_of(tmp_path, history)) == ["message-1201", "message-1399"]


def test_the_page_of_a_log_says_why_each_run_stopped(tmp_path):
    def page():
        assert view(session.path, "-o", tmp_path / "run.html").exit_code == 0
        return (tmp_path / "run.html").read_text(encoding="utf-8")

    agent = Agent(counter(9), tools=[echo])
    short, broke = Limits(max_steps=2), Limits(max_input_tokens=1)
    with Session(agent, folder=tmp_path) as session:
        for limits in (short, broke, short, broke):
            agent.limits = limits
            agent.run("Count")
    order = ["Step 2", "max_steps=2", "Step 3", "token_budget", "Step 4", "max_steps=2", "tokens=1"]
    assert re.search(".*".join(order), text_of(page()), re.S)
    assert links_in(page())[-3:] == ["step-2", "step-4", "ending"]
    assert "never answered" not in page() and not read_log(session.path).problems

    lines = session.path.read_bytes().splitlines(keepends=True)
    session.path.write_bytes(b"".join(line for line in lines if b'"replied"' not in line))
    assert "never answered" in page()  # as a log from before stops were kept


def test_the_input_is_never_overwritten_and_a_bad_output_is_explained(tmp_path):
    (file := tmp_path / "in.json").write_text("[]", encoding="utf-8")
    assert "would replace" in view(file, "-o", file).stderr and file.read_text() == "[]"
    assert "No such file" in view(file, "-o", tmp_path / "missing" / "out.html").stderr


def test_the_command_needs_only_the_base_install(tmp_path):
    extras = "IPython ipywidgets pathspec tree_sitter mcp openai markdownify prompt_toolkit"
    program = f"import sys; sys.modules.update(dict.fromkeys({extras.split()}))\n"
    program += "from agentscratch.cli.main import main; main()"
    command = [sys.executable, "-c", program, "view", SAMPLE, "-o", tmp_path / "run.html"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and (tmp_path / "run.html").exists(), done.stderr


def test_no_committed_notebook_refers_to_a_widget():
    books = list((ROOT / "nbs").rglob("*.ipynb"))
    assert books and [b.name for b in books if b"widget-view+json" in b.read_bytes()] == []


@needs_chromium
def test_the_page_shows_its_own_pictures_and_asks_for_nothing(tmp_path):
    own = {"type": "base64", "media_type": "image/png", "data": PIXEL}
    linked = {"type": "url", "url": "http://127.0.0.1:9/tracker.png"}
    history = [user([{"type": "image", "source": each} for each in (own, linked)]), user(NASTY)]
    (tmp_path / "in.json").write_text(json.dumps(history), encoding="utf-8")
    view(tmp_path / "in.json", "-o", tmp_path / "out.html")
    with browser_page() as page:
        asked, address = [], (tmp_path / "out.html").as_uri()
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address)
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1]
        assert NASTY in page.text_content("main")
    assert [url for url in asked if not url.startswith("data:")] == [address]
