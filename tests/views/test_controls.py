"""The widgets' buttons, pressed without a browser."""

import sys
import threading
import time
import types

import ipywidgets
import pytest

from agentscratch import Agent, Client, Reply, ToolCall, attachment, events
from agentscratch.coder.approvals import Answer, Approvals
from agentscratch.coder.files import file_tools
from agentscratch.coder.workspace import Workspace
from agentscratch.sim import call, lint
from agentscratch.views import ChatBox, Inspector, YouAreTheModel, conversation, live


@pytest.fixture(autouse=True)
def quick_hands(monkeypatch):
    monkeypatch.setattr(live, "DOUBLE_CLICK", 0)


class Screen:
    def __init__(self, view):
        self.root = view._widget()

    def visible(self, kind, widget=None):
        widget = widget or self.root
        if widget.layout.display != "none":
            yield from [widget] if isinstance(widget, kind) else []
            for child in getattr(widget, "children", ()):
                yield from self.visible(kind, child)

    @property
    def html(self):
        return "".join(widget.value for widget in self.visible(ipywidgets.HTML))

    def until(self, condition):
        give_up = time.monotonic() + 60
        while not (found := condition()):
            assert time.monotonic() < give_up, self.html
            time.sleep(0.01)
        return found

    def shows(self, text):
        self.until(lambda: text in self.html)

    def button(self, label):
        def ready():
            buttons = self.visible(ipywidgets.Button)
            return [each for each in buttons if each.description == label and not each.disabled]

        return self.until(ready)[0]

    def press(self, label):
        self.button(label).click()

    def field(self, placeholder, index=0):
        return [
            w
            for w in self.visible(ipywidgets.Text | ipywidgets.Textarea)
            if placeholder in w.placeholder
        ][index]


def add(a: int, b: int) -> int:
    "Add two integers."
    return a + b


def test_you_can_ask_for_several_calls_get_one_wrong_and_start_again():
    agents = []

    def loop(you):
        agents.append(Agent(you, tools=[add]))
        return agents[-1].run("Add things.")

    screen = Screen(game := YouAreTheModel(loop))
    for a, label in [("2", "Add another call to this reply"), ("two", "Ask for these calls")]:
        screen.button(label)
        screen.field("integer", 0).value, screen.field("integer", 1).value = a, "3"
        screen.press(label)
    screen.shows("Request 2")
    good, bad = agents[0].history[-1]["content"]
    assert good["content"] == "5" and bad["is_error"]

    abandoned = game._game.thread
    screen.press("Start again")
    abandoned.join(60)
    assert not abandoned.is_alive()
    screen.shows("Request 1")
    screen.button("Answer")
    screen.field("Your answer").value = "No need."
    screen.press("Answer")
    screen.shows("The loop has ended")
    assert agents[1].last_result.text == "No need."


def test_a_loop_that_raises_says_so():
    Screen(YouAreTheModel(lambda you: 1 / 0)).shows("ZeroDivisionError")


def test_a_request_with_no_tools_keeps_its_system_prompt_in_view():
    def title(**options):
        return YouAreTheModel(
            lambda you: you([], system="Summarise <it>.", **options)
        )._game.title()

    assert "Summarise &lt;it&gt;." in title()
    assert "Summarise" not in title(tools=[{"name": "add"}])


def test_an_attached_text_is_drawn_as_text():
    record = attachment(b"$ ls\n<a>") | {"title": "A command"}
    drawn = conversation([{"role": "user", "content": [record]}])._repr_html_()
    assert "A command" in drawn and "$ ls\n&lt;a&gt;" in drawn and "media_type" not in drawn


def test_an_inspector_on_the_screen_follows_new_runs():
    agent = Agent(lambda *a, **k: Reply([{"type": "text", "text": "Hi."}]))
    screen = Screen(Inspector(agent))
    screen.shows("Nothing is recorded yet")
    agent.run("One")
    agent.run("Two")
    screen.press("Next")
    screen.press("Next")
    screen.shows("Request 2 of 2")


def test_text_streams_and_stop_leaves_a_model_that_hangs():
    release = threading.Event()

    class Hanging:
        def __call__(self, *arguments, **options): ...

        def reply_pieces(self, *arguments, **options):
            yield events.ThinkingDelta("Let <me> see")
            yield events.TextDelta("So <far>")
            release.wait(60)

    agent = Agent(Hanging())
    screen = Screen(ChatBox(agent, prompt="Talk"))
    screen.press("Send")
    screen.shows("So &lt;far&gt;")
    screen.shows("Let &lt;me&gt; see")
    screen.press("Stop")
    screen.button("Send")
    release.set()
    assert agent.last_result.stop == "cancelled" and agent.plugins == ()
    assert "So &lt;far&gt;" in screen.html and "not in the history" in screen.html

    agent.reconfigure(client=lambda *a, **k: Reply([{"type": "text", "text": "Second reply"}]))
    screen.field("Your message").value = "Again"
    screen.press("Send")
    screen.shows("<b>done</b>")
    places = [screen.html.index(text) for text in ("So &lt;far", "cancelled", "Again", "Second")]
    assert places == sorted(places)


@pytest.mark.parametrize("choice", ["Allow", "Deny", "Stop"])
def test_a_call_runs_only_if_it_is_allowed(simulator, choice):
    done = []

    def refund(order_id: str) -> None:
        done.append(order_id)

    agent = Agent(Client(base_url=simulator.url, api_key="k"), tools=[refund])
    screen = Screen(ChatBox(agent, approve=["refund"], prompt="Refund order A1"))
    screen.press("Send")
    screen.button("Allow")
    screen.field("Why not").value = "Too late"
    screen.press(choice)
    screen.button("Send")
    assert done == ["A1"] * (choice == "Allow") and lint(agent.history) == []
    assert ("Too late" in str(agent.history)) == (choice == "Deny")


def test_approvals_ask_in_the_box_and_a_cell_is_refused_rather_than_kept_waiting(
    simulator, tmp_path
):
    edit = call("edit", path="a.txt", old_string="1", new_string="2")
    simulator.script("Write", call("write_file", path="a.txt", content="1"), edit, "Done.")
    workspace = Workspace(tmp_path)
    agent = Agent(Client(base_url=simulator.url, api_key="k"), tools=file_tools(workspace))
    screen = Screen(box := ChatBox(agent, prompt="Write"))
    agent.plugins = [Approvals(workspace, ask=box.ask)]
    agent.run("Write")
    assert not (tmp_path / "a.txt").exists()
    screen.press("Send")
    screen.shows("+++ b/a.txt")
    screen.press("Always")
    screen.button("Send")
    assert (tmp_path / "a.txt").read_text() == "2"


def test_a_failed_run_shows_its_error_and_gives_the_prompt_back(simulator):
    simulator.fail("overloaded")
    screen = Screen(
        ChatBox(Agent(Client(base_url=simulator.url, api_key="k", max_retries=0)), prompt="Hello")
    )
    screen.press("Send")
    screen.shows("ProviderError: 529")
    screen.press("Send")
    screen.shows("I am the agentscratch simulator")


def test_a_misspelt_name_cannot_leave_a_tool_unguarded():
    agent = Agent(lambda *a, **k: None, tools=[add])
    with pytest.raises(ValueError, match="'ad'"):
        ChatBox(agent, approve=["ad"])
    with pytest.raises(TypeError, match="list of names"):
        ChatBox(agent, approve="add")


def two_refunds(simulator):
    done = []

    def refund(order_id: str) -> None:
        print("Paying", f"<{order_id}>")
        print("Careful", file=sys.stderr)
        done.append(order_id)

    simulator.script("Refund", [call("refund", order_id=id) for id in ("A1", "A2")], "All done.")
    return Agent(Client(base_url=simulator.url, api_key="k"), tools=[refund]), done


def test_a_click_answers_only_the_question_that_it_was_made_on(simulator, monkeypatch):
    agent, done = two_refunds(simulator)
    screen = Screen(ChatBox(agent, approve=["refund"], prompt="Refund"))
    screen.press("Send")
    first = screen.button("Allow")
    monkeypatch.setattr(live, "DOUBLE_CLICK", 600)
    first.click()
    screen.shows("&quot;order_id&quot;: &quot;A2&quot;")
    first.click()  # one that was slow to arrive
    next(b for b in screen.visible(ipywidgets.Button) if b.description == "Allow").click()
    time.sleep(0.1)  # for the second refund to go through, if it has been allowed
    screen.press("Stop")
    screen.button("Send")
    assert done == ["A1"]


def test_the_box_answers_a_lesson_with_the_lessons_own_class(monkeypatch):
    lesson = types.ModuleType("lesson")
    monkeypatch.setitem(sys.modules, "lesson", lesson)
    exec("class Question: ...\nclass Answer:\n def __init__(self, *a, **k): ...", vars(lesson))
    box = ChatBox(Agent(lambda *a, **k: None))
    assert type(box.ask(lesson.Question())) is lesson.Answer
    assert type(box.ask(ToolCall("id", "name", {}))) is Answer


def test_what_a_tool_prints_is_shown_in_its_place_and_other_threads_keep_theirs(simulator, capsys):
    agent, _ = two_refunds(simulator)
    screen = Screen(ChatBox(agent, approve=["refund"], prompt="Refund"))
    screen.press("Send")
    screen.press("Allow")
    screen.shows("Paying &lt;A1&gt;\nCareful")
    print("From a cell")
    screen.shows("&quot;order_id&quot;: &quot;A2&quot;")
    screen.press("Allow")
    screen.shows("<b>done</b>")
    assert screen.html.index("Paying &lt;A2&gt;") < screen.html.index("All done.")
    assert capsys.readouterr() == ("From a cell\n", "") and "Paying" not in str(agent.history)


def test_a_queued_call_can_be_removed_and_the_loops_prints_are_shown():
    def loud(a: int) -> int:
        print("Got", a)
        return a

    screen = Screen(YouAreTheModel(lambda you: Agent(you, tools=[loud]).run("Go")))
    screen.press("Add another call to this reply")
    screen.press("Remove")
    screen.field("integer").value = "7"
    screen.press("Ask for this call")
    screen.shows("Request 2")
    assert "Got 7" in screen.html and screen.html.count("<b>loud</b>") == 1


def test_you_can_send_several_lines_and_a_new_conversation_starts_clean():
    def echo(text: str) -> str:
        print("Echoing")
        return text

    def twice(you):
        return [Agent(you, tools=[echo]).run(prompt) for prompt in ("First", "Second")]

    screen = Screen(YouAreTheModel(twice))
    assert isinstance(field := screen.field("string"), ipywidgets.Textarea)
    field.value = "line\n" * 9
    screen.press("Ask for this call")
    screen.shows("Request 2")
    assert "Echoing" in screen.html and "45 characters" not in screen.html  # nothing is folded
    screen.field("Your answer").value = "Done."
    screen.press("Answer")
    screen.shows("Second")
    assert "Echoing" not in screen.html
