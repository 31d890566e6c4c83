"""The course as a learner meets it: in JupyterLab, with a mouse and a keyboard."""

import json
import re
import time
from pathlib import Path

import nbformat
import pytest
from browser_helpers import (
    browser_page,
    close_notebooks,
    jupyterlab,
    needs_chromium,
    open_notebook,
    run_all,
    show_notebook,
)
from playwright.sync_api import expect

pytestmark = needs_chromium
widget_tour = pytest.mark.slow("the rest of the widgets in a browser")
ROOT = Path(__file__).parents[2]
SOLUTION = ROOT / "tests" / "drills" / "answers" / "safe_calculator.py"
SHOWN = re.compile(r"<(\w+): shown in a notebook>")


def views_in(cell):
    return SHOWN.findall(json.dumps(cell.get("outputs", [])))


LESSONS = sorted(
    str(path.relative_to(ROOT / "nbs"))
    for path in (ROOT / "nbs").rglob("*.ipynb")
    if SHOWN.search(path.read_text(encoding="utf-8")) and ".ipynb_checkpoints" not in path.parts
)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def address(home):
    with jupyterlab(home) as address:
        yield address


@pytest.fixture(scope="module")
def page():
    with browser_page() as page:
        yield page


def button(view, label):
    return view.get_by_role("button", name=label, exact=True)


def press(view, label):
    button(view, label).click()


def use_inspector(view):
    expect(view).to_contain_text(re.compile("Answered by (the simulator|granite)"))
    step, last = map(int, re.search(r"Request (\d+) of (\d+)\b", view.inner_text()).groups())
    for label, move in [("Next", 1), ("Previous", -1)]:
        step = min(max(step + move, 1), last)
        press(view, label)
        expect(view).to_contain_text(f"Request {step} of {last}")
    view.get_by_role("slider").press("End")
    expect(view).to_contain_text(f"Request {last} of {last}")
    press(view, "JSON")
    expect(view).to_contain_text('"messages": [')
    press(view, "Whole request")
    expect(view).not_to_contain_text('"messages": [')
    expect(view).to_contain_text("0 user")


def use_chat(view):
    expect(view).to_contain_text(re.compile("Answered by (the simulator|granite)"))
    words = view.get_by_placeholder("Your message")
    prompt, endings = words.input_value(), view.locator("b", has_text=re.compile("^done$"))
    for runs, choice in enumerate(["Deny", "Allow"], 1):
        words.fill(prompt)
        press(view, "Send")
        expect(words).to_have_value("")
        ready = button(view, choice).and_(view.locator(":enabled"))
        raised = view.get_by_text(re.compile(r"^\w+Error: "))
        while endings.count() < runs:
            expect(ready.or_(endings.nth(runs - 1)).or_(raised).first).to_be_attached()
            assert raised.all_text_contents() == []
            if ready.count():
                clicked = ready.element_handle()
                clicked.click()
                clicked.wait_for_element_state("hidden")
                if choice == "Deny":
                    expect(view).to_contain_text("The user said no")
        expect(button(view, "Send")).to_be_enabled()


def use_player(view):
    expect(view).to_contain_text("Request 1")
    press(view, "Add another call to this reply")
    press(view, "Remove")
    expect(button(view, "Remove")).to_have_count(0)
    for field in view.get_by_role("textbox").all()[:-1]:
        field.fill("1234")
    button(view, "Ask for this call").dblclick(delay=100)
    expect(view).to_contain_text("Request 2")
    for answers in range(1, 4):  # a sub-agent, or an eval, has further conversations to end
        view.get_by_placeholder("Your answer").fill("<b>$5 or $6</b>")
        press(view, "Answer")
        expect(view).to_contain_text(re.compile(f"The loop has ended|Request {answers + 2} "))
        if "The loop has ended" in view.inner_text():
            break
    has_goals = view.evaluate("view => view.closest('.jp-CodeCell').textContent.includes('goals=')")
    expect(view).to_contain_text("not yet ✗" if has_goals else "The loop returned")
    position = 3 if answers < 3 else 1  # after one call, not two
    expect(view).to_contain_text(f"{position} assistant<b>$5 or $6</b>")
    press(view, "Start again")
    expect(view).to_contain_text("Request 1")


USES = {
    "Inspector": (".agentscratch-inspector", use_inspector),
    "ChatBox": (".agentscratch-chat", use_chat),
    "YouAreTheModel": (".agentscratch-player", use_player),
}


ALWAYS = ("02_loop.ipynb", "03_agent.ipynb")  # these are toured without --slow


@pytest.mark.parametrize("names", [LESSONS, ALWAYS], ids=["all", "always"])
def test_the_lessons_show_every_kind_of_widget(names):
    lessons = [nbformat.read(ROOT / "nbs" / name, 4) for name in names]
    assert {kind for each in lessons for cell in each.cells for kind in views_in(cell)} == set(USES)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in ALWAYS else [widget_tour]) for name in LESSONS]
)
def test_every_widget_of_a_lesson_works(page, home, address, name):
    lesson = nbformat.read(path := home / "course" / name, 4)
    cells = [cell for cell in lesson.cells if cell.cell_type == "code"]
    while not views_in(cells[-1]):  # to save time, as is leaving out the prose and old outputs
        cells.pop()
    kinds = [kind for cell in cells for kind in views_in(cell)]
    lesson.cells = [nbformat.v4.new_code_cell(cell.source) for cell in cells]
    nbformat.write(lesson, path)

    notebook = open_notebook(page, address(name))
    run_all(page, notebook)
    for kind, (selector, use) in USES.items():
        expect(notebook.locator(selector)).to_have_count(kinds.count(kind))
        for view in notebook.locator(selector).all():
            use(view)
    if "ChatBox" in kinds:  # its tools really ran, and the first cell would hide what they left
        notebook.locator(".jp-CodeCell .jp-InputPrompt").nth(1).click()
        run_all(page, notebook, command="run-all-below")
    close_notebooks(page)


DESK = """
from agentscratch import Agent, Client
from agentscratch.sim import Simulator, call
from agentscratch.views import ChatBox, Inspector

def refund(order_id: str) -> str:
    print("Paying out", order_id)
    return f"Refunded {order_id}."

sim = Simulator().start()
sim.script("Refund both", [call("refund", order_id="A1"), call("refund", order_id="A2")], "Done.")
sim.script("Hello", "Hello to you.")
desk = Agent(Client(base_url=sim.url, api_key="k"), tools=[refund])
"""
REWRITE = """
short = Agent(desk.client)
inspector = Inspector(short)
short.run("Hello, with a long beginning")
short.rewrite([{"role": "user", "content": "Hello, in short"}])
short.run()
inspector.at(2)
"""


@pytest.fixture(scope="module")
def desk(page, home, address):
    "Shared by the tests that follow, of which the last restarts its kernel."
    sources = [DESK, 'ChatBox(desk, approve=["refund"], prompt="Refund both")', REWRITE]
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(each) for each in sources])
    book.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(book, home / "course" / "desk.ipynb")
    notebook = open_notebook(page, address("desk.ipynb"))
    run_all(page, notebook)
    return notebook


@widget_tour
def test_a_double_click_answers_one_question(page, desk):
    chat = desk.locator(".agentscratch-chat")
    press(chat, "Send")
    expect(button(chat, "Allow")).to_be_enabled()
    chat.evaluate(
        """chat => {
            const allow = () => chat.querySelector(".mod-success")?.click();
            allow();
            setTimeout(allow, 250);
        }"""
    )
    expect(chat).to_contain_text('"order_id": "A2"')
    expect(chat).to_contain_text("Paying out A1")
    expect(button(chat, "Allow")).to_be_enabled()
    press(chat, "Stop")
    expect(chat).to_contain_text("You stopped the run.")
    expect(chat).not_to_contain_text("Paying out A2")


@widget_tour
@pytest.mark.parametrize("width, stacked", [(900, True), (1500, False)])
def test_the_halves_of_a_rewrite_stack_in_a_narrow_window(page, desk, width, stacked):
    page.set_viewport_size({"width": width, "height": 1000})
    page.wait_for_function(
        """([view, stacked]) => {
            const halves = view.querySelectorAll('[style*="380px"]');
            const [old, now] = [...halves].map(half => half.getBoundingClientRect());
            return old.width > 300 && now.width > 300 && now.top >= old.bottom == stacked;
        }""",
        arg=[desk.locator(".agentscratch-inspector").element_handle(), stacked],
    )


@widget_tour
def test_a_saved_widget_becomes_its_still_form_when_the_kernel_has_gone(page, home, address, desk):
    def invitations(notebook):
        return notebook.get_by_text("Run this cell in JupyterLab to").filter(visible=True)

    expect(desk.locator(".agentscratch-inspector")).to_be_visible()
    expect(invitations(desk)).to_have_count(0)
    page.keyboard.press("ControlOrMeta+s")
    saved, give_up = home / "course" / "desk.ipynb", time.monotonic() + 60
    while b"Request 2 of 2" not in saved.read_bytes():
        assert time.monotonic() < give_up
        page.wait_for_timeout(50)
    saved.with_name("reopened.ipynb").write_bytes(saved.read_bytes())  # which gets a new kernel

    reopened = show_notebook(page, address("reopened.ipynb"))
    errors = reopened.get_by_text("model not found")
    expect(errors).to_have_count(2)
    expect(errors.filter(visible=True)).to_have_count(0)
    expect(invitations(reopened)).to_have_count(2)
    expect(reopened.get_by_text("Request 2 of 2")).to_be_visible()

    show_notebook(page, address("desk.ipynb"))
    expect(desk.locator(".agentscratch-inspector")).to_be_visible()
    page.evaluate("void jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(invitations(desk)).to_have_count(2)
    expect(desk.locator(".agentscratch-inspector")).to_be_hidden()
    expect(desk.locator('.jp-Notebook-ExecutionIndicator[data-status="idle"]')).to_be_attached()
    close_notebooks(page)


def test_fail_and_then_pass_a_drill(page, address):
    notebook = open_notebook(page, address("drills/safe_calculator.ipynb"))
    editor = notebook.locator(".jp-CodeCell .cm-content").nth(1)
    expect(editor).to_contain_text("def calculator")
    verdict = notebook.locator(".jp-CodeCell", has_text="drill.check(").locator(".jp-OutputArea")
    right = SOLUTION.read_text(encoding="utf-8").partition("\nESTIMATE")[0]
    wrong = "def calculator(expression):\n    return '42'"
    for source, words in [(wrong, "Not yet. Case 1 of"), (right, "Passed all")]:
        editor.click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(source)
        run_all(page, notebook)
        expect(verdict).to_contain_text(words)
