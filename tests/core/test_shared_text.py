import signal
import subprocess

import pytest

from agentscratch._runtime.processes import kill_group
from agentscratch._runtime.text import decode, printable, printable_prose


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_file_reads_the_same_however_it_was_saved(encoding):
    assert decode("name = café\n".encode(encoding)) == "name = café\n"


def test_a_legacy_code_page_is_not_guessed():
    with pytest.raises(UnicodeDecodeError):
        decode("café = 1".encode("cp1252"))


@pytest.mark.parametrize("escape", [printable, printable_prose])
@pytest.mark.parametrize(
    "obeyed", "\x00\x1b\r\x7f\x9b\u061c\u200f\u2028\u202e\u2066\ud800\U000e0041"
)
def test_nothing_that_a_terminal_obeys_gets_through(escape, obeyed):
    assert escape(f"é{obeyed}!") == f"é{ascii(obeyed)[1:-1]}!"


def test_prose_keeps_what_a_command_may_not_hide():
    text = "a\xa0b\n\t👩\u200d💻"
    assert printable_prose(text + "\r\n") == text + "\n"
    assert printable(text, keep="\n") == "a\\xa0b\n\\t👩\\u200d💻"


def test_a_group_is_killed_once():
    process = subprocess.Popen(["sleep", "60"], start_new_session=True)
    assert kill_group(process.pid, signal.SIGKILL)
    assert process.wait(10) == -signal.SIGKILL
    assert not kill_group(process.pid, signal.SIGKILL)
