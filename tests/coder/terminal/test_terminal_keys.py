"""From a terminal's bytes to keys, and from keys to a line."""

import os
from functools import reduce

import pytest

from agentscratch.coder.terminal._keys import ESC, Keys, edited


def keys_in(*packets):
    "The keys, if the terminal's bytes arrive in these pieces, each just in time."
    reader, writer = os.pipe()
    keys, waiting, found = Keys(reader), list(packets), []
    keys.ready = lambda seconds: bool(waiting) and os.write(writer, waiting.pop(0)) > 0
    while waiting:
        found += keys.read(0)
    os.close(reader)
    os.close(writer)
    return found


@pytest.mark.parametrize(
    "key",
    ["\x1b[A", "\x1bOD", "\x1b[1;5C", "\x1b[3~", "\x1b[I", "\x1bb", "\x1b[200~a\x1bb\x1b[201~"],
)
def test_a_key_that_starts_like_esc_is_not_esc_wherever_it_is_cut(key):
    data = key.encode()
    for cut in range(1, len(data)):
        assert keys_in(data[:cut], data[cut:]) == [key]


def test_esc_alone_or_twice_is_esc():
    assert keys_in(b"a\x1b") == ["a", ESC] and keys_in(b"\x1b\x1b") == [ESC, ESC]


@pytest.mark.parametrize(
    ("packets", "line"),
    [
        ([b"tezt\x7f\x7f\x7fest\x1b[A it"], "test it"),
        ([b"caf\xc3", b"\xa9"], "café"),
        ([b"gone\x15one two \x17three"], "one three"),
        ([b"a\\\nb\x1b\rc"], "a\nb\nc"),
        ([b"\x1b[200~a\r/exit\r\nb\x1b[201~"], "a\n/exit\nb"),
    ],
)
def test_keys_edit_a_line(packets, line):
    assert reduce(edited, keys_in(*packets), "") == line
