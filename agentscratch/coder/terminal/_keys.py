"""Turn a terminal's bytes into keys, and keys into a line.

An arrow key, and Alt with a letter, begin with the same byte as Esc. So that byte is Esc only when
nothing follows it at once.
"""

import codecs
import os
import re
import select

ESC, CTRL_D, CTRL_O, ENTER = "\x1b", "\x04", "\x0f", ("\r", "\n")
PASTE, PASTE_END = "\x1b[200~", "\x1b[201~"

KEY = re.compile(
    r"\x1b\[200~.*?(?:\x1b\[201~|\Z)|\x1b\x1b?(?:\[[0-?]*[ -/]*[@-~]|O.)|\x1b[^\x1b]|.", re.DOTALL
)
_UNFINISHED = re.compile(r"\x1b(\[[0-?]*[ -/]*|O)?\Z")


class Keys:
    "Reads whole keys from a terminal. A paste is one key."

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def ready(self, seconds: float) -> bool:
        return bool(select.select([self.descriptor], [], [], seconds)[0])

    def read(self, seconds: float) -> list[str]:
        "The keys that come within `seconds`. Raises `EOFError` if the terminal has gone."
        text = ""
        while self.ready(seconds):
            if not (data := os.read(self.descriptor, 1 << 16)):
                raise EOFError
            text += self._decoder.decode(data)
            if text.rfind(PASTE) > text.rfind(PASTE_END):
                seconds = 2
            elif _UNFINISHED.search(text[-32:]):
                seconds = 0.1
            else:
                break
        return KEY.findall(text)


def edited(line: str, key: str) -> str:
    "`line` after `key`. Enter starts a new line, and a key with no meaning here does nothing."
    if key.startswith(PASTE):
        return line + re.sub(r"\r\n?", "\n", key.removeprefix(PASTE).removesuffix(PASTE_END))
    if key.removeprefix(ESC) in ENTER:
        return line.removesuffix("\\") + "\n"
    if key in ("\x7f", "\b"):
        return line[:-1]
    if key in ("\x17", "\x1b\x7f"):  # Ctrl-W and Alt-Backspace
        return re.sub(r"(?<!\S)\S+\Z", "", line.rstrip())
    if key == "\x15":  # Ctrl-U
        return ""
    return line + key if key >= " " or key == "\t" else line
