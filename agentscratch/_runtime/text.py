"""Text on its way in from a user's file, and on its way out to a screen."""

import json
import re

# What ordinary writing needs although Python calls it unprintable: line breaks, the spaces of other
# scripts, the soft hyphen, and the joiners in emoji and Persian.
_WRITING = "\n\t\xa0\xad\u200c\u200d\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_UNUSUAL = re.compile(r"[^ -~]")


def decode(data: bytes, errors: str = "strict") -> str:
    """The text of a file saved as UTF-8, UTF-16 or UTF-32, without its byte order mark."""
    return data.decode(json.detect_encoding(data), errors)


def printable(text: str, keep: str = "") -> str:
    """`text` with every invisible character spelt out as an escape, except those in `keep`.

    A terminal obeys control characters, and direction marks reorder what follows them, so either
    could make a command or a file's name look like another.
    """

    def shown(found: re.Match[str]) -> str:
        return found[0] if found[0].isprintable() or found[0] in keep else ascii(found[0])[1:-1]

    return _UNUSUAL.sub(shown, text)


def printable_prose(text: str) -> str:
    """`printable` for text that is read and not approved: its lines, spaces and emoji stay."""
    return printable(text.replace("\r\n", "\n"), keep=_WRITING)
