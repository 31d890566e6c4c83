"""Time the inspector and the page on long runs: python bench/views.py [FOLDER_TO_KEEP_PAGES]"""

import itertools
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from agentscratch import Agent, Limits, Reply, Usage
from agentscratch.coder.sessions import Session, read_log
from agentscratch.views import Inspector
from agentscratch.views.inspector import PANES, draw_step
from agentscratch.views.markup import for_notebook
from agentscratch.views.page import run_page, write_page
from agentscratch.views.recording import from_log

PAINTED = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def read_part(number: int) -> str:
    "About a kilobyte of text."
    return "\n".join(
        f"Part {number}, line {line}: nothing unusual to report." for line in range(24)
    )


def scripted(steps):
    numbers = itertools.count(1)

    def model(messages, **options):
        n = next(numbers)
        call = {"type": "tool_use", "id": f"call_{n}", "name": "read_part", "input": {"number": n}}
        content = [{"type": "text", "text": f"Part {n} is next."}, call]
        return Reply(content, "tool_use", Usage(0, 20, 300, 300 * (n - 1)))

    return Agent(model, tools=[read_part], limits=Limits(max_steps=steps))


def median_seconds(work):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(steps, folder, tab):
    agent, file = scripted(steps), folder / f"run-{steps}.html"
    recording = Inspector(agent)._recorder.recording
    with Session(agent, folder=folder) as session:
        agent.run("Read every part.")

    def write():
        write_page(file, run_page("A long run", from_log(read_log(session.path))))

    def load():
        tab.goto("about:blank")
        tab.goto(file.as_uri())
        tab.evaluate(PAINTED)

    def jump():
        for number in (steps, 1):
            tab.evaluate(f"location.hash = 'step-{number}'")
            tab.evaluate(PAINTED)

    def move():
        for_notebook(draw_step(recording, steps - 1, PANES[0], live=True))

    written, opened, jumped, moved = map(median_seconds, (write, load, jump, move))
    print(
        f"| {steps:,} | {file.stat().st_size / 1e6:.2f} MB | {written:.2f} s | {opened:.2f} s "
        f"| {jumped / 2 * 1000:.0f} ms | {moved * 1000:.0f} ms |"
    )


def main():
    flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        print("| Steps | Page | Writing it | Opening it | Jumping to a step | Inspector's redraw |")
        print("|---|---|---|---|---|---|")
        for steps in (250, 1000, 2000):
            measure(steps, Path(sys.argv[1] if sys.argv[1:] else scratch), browser.new_page())


if __name__ == "__main__":
    main()
