"""Read what the user types, with history, pasting and completion.

Commands, their arguments and `@path` are offered as you type. Any other word is completed as a
path in the workspace, but only on Tab: a menu that opened at every word would be a nuisance.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app, run_in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent, merge_key_bindings
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout.processors import TabsProcessor

from agentscratch._runtime.storage import private_folder, private_opener
from agentscratch._runtime.text import printable
from agentscratch.coder.config import file_for
from agentscratch.coder.terminal._commands import ARGUMENTS, offered
from agentscratch.coder.terminal._keys import PASTE, PASTE_END


@dataclass
class Completions(Completer):
    root: Path
    choices: Callable[[str], Iterable[str]]  # for a command's argument
    commands: Callable[[], Mapping[str, str]] = offered  # each name, and what it does

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor
        name, space, rest = text[1:].partition(" ")
        word = re.split(r"(?<!\\)\s", text[-1_000:])[-1]
        if text.startswith("/") and not space and "/" not in name:
            for each, about in self.commands().items():
                if each.startswith(name):
                    yield Completion(f"/{each}", -len(text), display_meta=printable(about))
        elif word.startswith("@"):
            yield from self._paths(word[1:], space="\\ ")
        elif text.startswith("/") and name in ARGUMENTS:
            yield from (Completion(c, -len(rest)) for c in self.choices(name) if c.startswith(rest))
        elif event.completion_requested:
            yield from self._paths(word.lstrip("!@`'\"("), space=" ")

    def _paths(self, word: str, space: str) -> Iterator[Completion]:
        folder, start = os.path.split(word)
        with suppress(OSError, ValueError):
            folder = os.path.expanduser(folder.replace(space, " "))
            for path in sorted((self.root / folder).iterdir()):
                name = path.name.replace(" ", space)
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


def remember(history: History, line: str) -> None:
    "Make `line` the first that Up finds."
    if line.strip() and history.get_strings()[-1:] != [line]:
        history.append_string(line)


# Keys that arrive together with an Enter, as over a slow link, would be kept for the next prompt.
# A `y` among them would then answer whatever the model had just asked.
def typed_ahead(reader: PromptSession[str]) -> str:
    "Take the keys that followed the line which `reader` has just returned."
    return "".join(
        f"{PASTE}{press.data}{PASTE_END}" if press.key == Keys.BracketedPaste else press.data
        for press in get_typeahead(reader.input)
    )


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


def prompt_for(
    root: Path,
    choices: Callable[[str], Iterable[str]],
    commands: Callable[[], Mapping[str, str]] = offered,
    expand: Callable[[], None] = lambda: None,
) -> PromptSession[str]:
    "Its `prompt` method reads one message. Ctrl-C and Ctrl-D raise, on an empty line."
    more = KeyBindings()

    @more.add("c-o")
    def _expand(event: KeyPressEvent) -> None:
        run_in_terminal(expand)

    return PromptSession(
        [("bold", "> ")],
        multiline=True,
        prompt_continuation="  ",
        input_processors=[TabsProcessor(char1=" ", char2=" ")],  # or a pasted tab shows as ^I
        key_bindings=merge_key_bindings([_keys, more]),
        history=history_for(root),
        completer=Completions(root, choices, commands),
        reserve_space_for_menu=4,
        enable_suspend=True,
    )
