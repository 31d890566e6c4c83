"""Read what the user types, with history, pasting and completion.

Commands and their arguments are offered as you type. Any other word is completed as a path in the
workspace, but only on Tab: a menu that opened at every word would be a nuisance.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout.processors import TabsProcessor

from agentscratch._runtime.storage import private_folder, private_opener
from agentscratch.coder.config import file_for
from agentscratch.coder.terminal._commands import NAMES, about


class Completions(Completer):
    def __init__(self, root: Path, choices: Callable[[str], Iterable[str]]) -> None:
        self.root, self.choices = root, choices

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor
        name, space, word = text[1:].partition(" ")
        if text.startswith("/") and not space and "/" not in name:
            for each in (each for each in NAMES if each.startswith(name)):
                yield Completion(f"/{each}", -len(text), display_meta=about(each))
        elif text.startswith("/") and name in NAMES:
            yield from (Completion(c, -len(word)) for c in self.choices(name) if c.startswith(word))
        elif event.completion_requested:
            yield from self._paths(document.get_word_before_cursor(WORD=True).lstrip("@`'\"("))

    def _paths(self, word: str) -> Iterator[Completion]:
        folder, start = os.path.split(word)
        with suppress(OSError, ValueError):
            for path in sorted((self.root / os.path.expanduser(folder)).iterdir()):
                name = path.name
                if name.startswith(start) and name.isprintable() and (start or name[0] != "."):
                    yield Completion(name + "/" * path.is_dir(), -len(start))


# Each project has its own history, in prompt-toolkit's format. People paste secrets into prompts,
# so the file is private. A disk that is full costs the history, and not the prompt.
class _History(FileHistory):
    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):
            super().store_string(string)


def history_for(root: Path) -> History:
    path = file_for(root, "prompts").with_suffix(".v1.txt")
    try:
        private_folder(path.parent)
        open(path, "a+b", opener=private_opener).close()
    except OSError:
        return InMemoryHistory()
    return _History(path)


# Enter sends. A paste of many lines is one prompt, because the terminal marks where it starts and
# ends. Ctrl-C clears a draft, which Up brings back.
_keys = KeyBindings()


@_keys.add("enter", filter=~is_searching)
def _send(event: KeyPressEvent) -> None:
    buffer = event.current_buffer
    if buffer.document.text_before_cursor.endswith("\\"):
        buffer.delete_before_cursor()
        buffer.newline(copy_margin=False)
    else:
        buffer.validate_and_handle()


@_keys.add("escape", "enter")
def _new_line(event: KeyPressEvent) -> None:
    event.current_buffer.newline(copy_margin=False)


@_keys.add("c-c", filter=Condition(lambda: bool(get_app().current_buffer.text)) & ~is_searching)
def _clear(event: KeyPressEvent) -> None:
    event.current_buffer.reset(append_to_history=True)


def prompt_for(root: Path, choices: Callable[[str], Iterable[str]]) -> PromptSession[str]:
    "Its `prompt` method reads one message. Ctrl-C and Ctrl-D raise, on an empty line."
    return PromptSession(
        [("bold", "> ")],
        multiline=True,
        prompt_continuation="  ",
        input_processors=[TabsProcessor(char1=" ", char2=" ")],  # or a pasted tab shows as ^I
        key_bindings=_keys,
        history=history_for(root),
        completer=Completions(root, choices),
        reserve_space_for_menu=4,
        enable_suspend=True,
    )
