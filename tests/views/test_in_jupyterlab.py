"""The course as a learner meets it: in JupyterLab, with a mouse and a keyboard."""

from pathlib import Path

import pytest
from browser_helpers import browser_page, jupyterlab, needs_chromium, open_notebook, run_all
from playwright.sync_api import expect

pytestmark = needs_chromium
SOLUTION = Path(__file__).parents[1] / "drills" / "answers" / "safe_calculator.py"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with jupyterlab(tmp_path_factory.mktemp("home")) as address:
        yield address


@pytest.fixture
def page():
    with browser_page() as page:
        yield page


def press(view, label):
    view.get_by_role("button", name=label, exact=True).click()


def test_play_a_turn_as_the_model(page, address):
    notebook = open_notebook(page, address("02_loop.ipynb"))
    expect(notebook).to_contain_text("The API would reject this history")  # as committed
    run_all(page, notebook)
    game = notebook.locator(".agentscratch-player")
    expect(game).to_contain_text("Request 1")
    game.get_by_placeholder("integer").nth(0).fill("1234")
    game.get_by_placeholder("integer").nth(1).fill("4321")
    press(game, "Ask for this call")
    expect(game).to_contain_text("Request 2")
    expect(game).to_contain_text("5555")
    game.get_by_placeholder("Your answer").fill("<b>$5 or $6</b>")
    press(game, "Answer")
    expect(game).to_contain_text("The loop returned'<b>$5 or $6</b>'")


def test_move_the_inspector_and_approve_a_call(page, address):
    notebook = open_notebook(page, address("03_agent.ipynb"))
    run_all(page, notebook)
    inspector = notebook.locator(".agentscratch-inspector")
    expect(inspector).to_contain_text("Request 1 of 3")
    press(inspector, "Next")
    expect(inspector).to_contain_text("Request 2 of 3")
    inspector.get_by_role("slider").press("ArrowRight")
    expect(inspector).to_contain_text("Request 3 of 3")
    press(inspector, "JSON")
    expect(inspector).to_contain_text('"cache_control"')

    chat = notebook.locator(".agentscratch-chat")
    press(chat, "Send")
    expect(chat).to_contain_text("May refund run?")
    expect(chat).not_to_contain_text("Refunded A1042.")
    press(chat, "Allow")
    expect(chat).to_contain_text("came back with: Refunded A1042.")
    expect(chat.get_by_role("button", name="Send")).to_be_enabled()
    chat.get_by_placeholder("Your message").fill("Refund order A1043.")
    chat.get_by_placeholder("Your message").press("Enter")
    expect(chat.get_by_role("button", name="Allow")).to_be_visible()
    press(chat, "Stop")
    expect(chat).to_contain_text("You stopped the run.")
    expect(chat).not_to_contain_text("Refunded A1043.")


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
