"""A project with a home folder of its own, and a person at a pseudo-terminal."""

import os
import re
import sys
import time
from collections import deque

import pexpect
import pyte
import pytest

COMMAND = [sys.executable, "-m", "agentscratch", "code"]
PATIENCE = 120
FRAME_END = b"\x1b[?7h"  # prompt-toolkit turns line wrapping off while it draws, and then on


@pytest.fixture
def project(tmp_path, monkeypatch, simulator):
    for name in list(os.environ):
        if name.startswith(("AGENTSCRATCH_", "ANTHROPIC_", "OPENAI_")) or "COLOR" in name:
            monkeypatch.delenv(name)
    for name in ("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "simulated")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", simulator.url)
    monkeypatch.setenv("COLUMNS", "80")
    root = tmp_path / "project"
    root.mkdir()
    (root / "a.py").write_text("x = 1\n")
    monkeypatch.chdir(root)
    return root


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.02)
    return value


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


class Person:
    """Types at `agentscratch code`, and reads the screen as a terminal would draw it.

    Output is taken a byte at a time, so what a test sees does not depend on where a read ends.
    """

    def __init__(self, *arguments, **variables):
        env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "PYTHONUTF8": "1"}
        self.child = pexpect.spawn(
            COMMAND[0],
            [*COMMAND[1:], *arguments],
            env=env | variables,
            dimensions=(400, 80),
        )
        self.child.delaybeforesend = None
        self.screen, self.raw, self.row = pyte.Screen(80, 400), bytearray(), 0
        self.unread = deque()
        self.stream = pyte.ByteStream(self.screen)

    @property
    def text(self):
        """What has appeared since the last keys were sent."""
        rows = (self.screen.buffer[y] for y in range(self.row, self.screen.cursor.y + 1))
        lines = ("".join(row[x].data for x in range(80)).rstrip() for row in rows)
        return "\n".join(lines).rstrip()

    def look(self):
        """Draw the next byte, if one comes soon. False once the program has ended."""
        try:
            self.unread += b"" if self.unread else self.child.read_nonblocking(1 << 16, 0.05)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.raw.append(self.unread.popleft())
        self.stream.feed(bytes(self.raw[-1:]))
        return True

    def shows(self, pattern):
        if pyte.modes.DECAWM not in self.screen.mode:  # in mid-frame, the cursor may be anywhere
            return False
        if (text := self.text).endswith("\n>") and not self.raw.endswith(FRAME_END):
            return False  # not the prompt, but the start of a message that is being shown again
        return re.search(pattern, text, re.DOTALL)

    def waits(self, condition, wanted):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.look() and time.monotonic() < deadline, f"No {wanted!r} in:\n{self.text}"
        return self.text

    def sees(self, pattern):
        return self.waits(lambda: self.shows(pattern), pattern)

    def sees_menu(self, words):
        """Wait for `words` in the menu of completions, which is drawn below the cursor."""
        self.waits(
            lambda: self.raw.endswith(FRAME_END) and words in "\n".join(self.screen.display), words
        )

    def press(self, keys):
        self.row = self.screen.cursor.y
        self.child.send(keys)

    def enter(self, line, then=r"\n>$"):
        self.press(line + "\r")
        return self.sees(then)

    def exit_code(self):
        deadline = time.monotonic() + PATIENCE
        while self.look():
            assert time.monotonic() < deadline, f"It did not end:\n{self.text}"
        return self.child.wait()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.child.close(force=True)
