"""Turn a file's bytes into text and back again, without changing any of them.

`read_text` and `write_text` would change line endings, and fail on a byte that is not UTF-8.
"""

import codecs
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from agentscratch._runtime.failures import ToolError

MAX_BYTES = 64_000_000


def read_bytes(real: Path, name: str) -> bytes | None:
    """The contents of an ordinary file, or `None` if nothing is there. `name` is for errors.

    Opening a named pipe waits for a writer, and `/dev/zero` has no end. So we ask what a thing is
    before we open it, and we bound the read, since a file can grow after we have asked.
    """
    try:
        status = os.stat(real)
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{name} is a folder. Use list_dir to see what is in it.")
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{name} is a pipe, socket or device, not an ordinary file.")
        if status.st_size <= MAX_BYTES:
            with open(os.open(real, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                data = file.read(status.st_size + 1) or b""
                if len(data) > status.st_size:
                    data += file.read(MAX_BYTES) or b""
            if len(data) <= MAX_BYTES:
                return data
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ToolError(f"Cannot open {name}: {error.strerror}.") from None
    raise ToolError(f"{name} is over {MAX_BYTES // 10**6} MB. Use head, tail or grep in the shell.")


# A file does not say how it is encoded, unless it starts with a byte order mark (BOM). Without one
# we take UTF-8 if most of what is not ASCII fits it, and otherwise guess Windows-1252. A wrong
# guess shows the wrong letters, but it loses nothing: `surrogateescape` carries each byte that has
# no meaning through the text, as a stand-in character, and back out.
@dataclass(frozen=True)
class Text:
    "A file's characters, with its own line endings, and the way back to its bytes."

    content: str = ""
    encoding: str = "utf-8"
    bom: bytes = b""
    bare_cr: bool = False  # its lines end in a lone CR, which `content` has as LF

    def encode(self, content: str) -> bytes:
        "`content`, as this file would store it."
        if "\0" in content:
            raise ToolError("The new text has a NUL character in it, which would make it binary.")
        if self.bare_cr:
            content = re.sub(r"\r?\n", "\r", content)
        errors = "surrogatepass" if "16" in self.encoding else "surrogateescape"
        try:
            return self.bom + content.encode(self.encoding, errors)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is not UTF-8, and its encoding has no {content[error.start]!r}. "
                "Write it another way, or convert the file first with iconv in the shell."
            ) from None


SURROGATE = re.compile("[\ud800-\udfff]")


def _guess(data: bytes) -> tuple[str, str, bytes]:
    for bom, encoding in (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"):
        if data.startswith(bom):
            return data[2:].decode(encoding, "surrogatepass"), encoding, bom
    if b"\0" in data:
        raise UnicodeError
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    if not bom and not data.isascii():
        good = data.decode("utf-8", "ignore")
        if len(data) - len(good.encode()) > len(good) - len(good.encode("ascii", "ignore")):
            return data.decode("cp1252", "surrogateescape"), "cp1252", b""
    return data[len(bom) :].decode("utf-8", "surrogateescape"), "utf-8", bom


def decode(data: bytes, name: str = "The file") -> Text:
    "`data` as text, or a ToolError if it is binary."
    try:
        content, encoding, bom = _guess(data)
    except UnicodeError:
        content = "\0"
    if "\0" in content:
        raise ToolError(
            f"{name} is binary ({len(data):,} bytes), or text that needs converting to UTF-8. "
            "Inspect it in the shell, with file or xxd."
        )
    bare_cr = "\r" in content and "\n" not in content
    return Text(content.replace("\r", "\n") if bare_cr else content, encoding, bom, bare_cr)


# A listing has no time to read every file, so it judges by the first few thousand bytes.
def is_binary(path: str | Path) -> bool:
    "Is this an ordinary file, not a link, that starts as no text does?"
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return False
        with open(path, "rb") as file:
            start = file.read(8000)
    except OSError:
        return False
    return b"\0" in start and not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def as_model_sees(content: str) -> str:
    "`content` as a model sees it: LF endings, and U+FFFD for each byte that has no meaning."
    content = content.replace("\r\n", "\n")
    return content if content.isascii() else SURROGATE.sub("\ufffd", content)


# `str.splitlines` also breaks at form feeds and a few other characters, so its line numbers would
# differ from those of an editor, git or a traceback.
def lines_of(content: str) -> list[str]:
    "The lines as a model sees them, without their endings."
    return as_model_sees(content).removesuffix("\n").split("\n") if content else []


def whole_lines(content: str) -> list[str]:
    "The lines exactly as they are, with their endings."
    return re.findall(r"[^\n]*\n|[^\n]+", content)


def ending_at(content: str, position: int) -> str:
    "The ending of the line at `position`, or failing that of the line before."
    end = content.find("\n", position)
    end = content.rfind("\n") if end < 0 else end
    return "\r\n" if end > 0 and content[end - 1] == "\r" else "\n"
