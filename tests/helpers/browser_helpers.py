"""Real JupyterLab, started as a learner starts it, and a headless browser to drive it."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

PATIENCE = 180  # seconds; a loaded machine is slow, and no wait lasts longer than it must
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@contextmanager
def browser_page(**options):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(**{"viewport": {"width": 1200, "height": 1000}} | options)
        page.set_default_timeout(PATIENCE * 1000)
        yield page
        browser.close()


def lab_environment(home):
    settings = home / "lab" / "@jupyterlab"
    for name, values in {
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
        "apputils-extension/themes": {"adaptive-theme": True},
        "notebook-extension/tracker": {"windowingMode": "none"},  # draw cells that are off screen
    }.items():
        path = settings / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values), encoding="utf-8")
    theirs = ("AGENTSCRATCH_", "ANTHROPIC_", "JUPYTER", "IPYTHON", "XDG_")
    return {name: value for name, value in os.environ.items() if not name.startswith(theirs)} | {
        "HOME": str(home),
        "JUPYTERLAB_SETTINGS_DIR": str(settings.parent),
        "AGENTSCRATCH_LIVE": "false",
    }


@contextmanager
def jupyterlab(home):
    "Yield a function from a notebook's name to its address."
    token, log = secrets.token_hex(16), home / "lab.log"
    command = [sys.executable, "-m", "agentscratch", "learn", str(home / "course"), "--no-browser"]
    command += [
        "--",
        "--ServerApp.ip=127.0.0.1",
        "--ServerApp.port=0",
        f"--IdentityProvider.token={token}",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--LabApp.expose_app_in_browser=True",
    ]
    with log.open("wb") as output:
        server = subprocess.Popen(
            command,
            env=lab_environment(home),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        give_up = time.monotonic() + PATIENCE
        while not (found := re.search(rb"http://127.0.0.1:[1-9]\d*(?=/)", log.read_bytes())):
            assert server.poll() is None and time.monotonic() < give_up, log.read_text()
            time.sleep(0.1)
        yield lambda name: f"{found[0].decode()}/lab/tree/{name}?reset&token={token}"
    finally:
        server.terminate()
        try:
            server.wait(60)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


def show_notebook(page, address):
    "Bring up a notebook, in a new tab of JupyterLab if that is loaded, which is much quicker."
    server, _, name = address.partition("?")[0].partition("/lab/tree/")
    if page.url.startswith(f"{server}/"):
        page.evaluate("path => void jupyterapp.commands.execute('docmanager:open', {path})", name)
    else:
        page.goto(address)
    return page.get_by_role("tabpanel", name=name.rpartition("/")[2], exact=True)


def open_notebook(page, address):
    "Open a notebook whose kernel has answered: a run asked for as it connects can be lost."
    from playwright.sync_api import TimeoutError

    notebook = show_notebook(page, address)
    notebook.locator('.jp-Notebook-ExecutionIndicator[data-status="idle"]').wait_for()
    prompt = notebook.locator(".jp-CodeCell .jp-InputPrompt").first
    for _ in range(PATIENCE // 2):
        if (dialog := page.locator(".jp-Dialog")).count():  # we asked a moment too soon
            print("JupyterLab said:", dialog.inner_text())
            dialog.locator(".jp-mod-accept").click()
        with suppress(TimeoutError):
            prompt.click(timeout=2000)
            page.keyboard.press("ControlOrMeta+Enter")
            prompt.filter(has_text=re.compile(r"\[\d+\]")).wait_for(timeout=2000)
            return notebook
    raise AssertionError("The kernel never ran the first cell.")


def close_notebooks(page):
    "Close every tab and end its kernel. Left open, they slow all that follows."
    page.evaluate(
        """async () => {
            for (const tab of [...jupyterapp.shell.widgets("main")]) {
                await tab.sessionContext?.shutdown();
                tab.dispose();
            }
        }"""
    )


def run_all(page, notebook, command="run-all-cells"):
    "Run every cell from the menu, wait for the last, and check that none raised."
    from playwright.sync_api import expect

    last = notebook.locator(".jp-CodeCell .jp-InputPrompt").last
    before = last.text_content()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    names = [f"notebook:{command}", f"runmenu:{command.removesuffix('-cells')}"]
    page.locator(", ".join(f'.lm-Menu-item[data-command="{name}"]' for name in names)).click()
    finished = last.filter(has_text=re.compile(r"\[\d+\]"), has_not_text=before)
    errors = notebook.locator(
        '[data-mime-type="application/vnd.jupyter.stderr"]', has_text="Traceback"
    )
    expect(finished.or_(errors).first).to_be_attached()
    assert errors.all_text_contents() == []
