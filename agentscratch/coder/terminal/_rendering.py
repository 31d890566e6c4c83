"""Show a model's words, code and diffs, and obey none of it."""

import re
from typing import Protocol

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, TableElement
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from agentscratch._runtime.text import printable_prose


def literal(text: object, style: str = "") -> Text:
    "Something that Rich will print as it is, with no markup."
    return Text(printable_prose(str(text)), style=style, overflow="fold")


class Shorten(Protocol):
    def __call__(self, text: str, head: int, tail: int = 0) -> str: ...


def shortened(text: str, head: int, tail: int = 0, hint: str = "") -> str:
    "The first and last lines of `text`, and a count of the rest."
    lines = text.rstrip("\n").split("\n")
    if (hidden := len(lines) - head - tail) > 1:
        lines = [*lines[:head], f"… {hidden:,} more lines{hint}", *lines[head + hidden :]]
    return "\n".join(line if len(line) <= 300 else f"{line[:300]}…" for line in lines)


def whole(text: str, head: int, tail: int = 0) -> str:
    "What stands in for `shortened` when the user asks to see everything."
    return text.rstrip("\n")


def with_output(so_far: str, piece: str) -> str:
    "The end of a command's output. Of a line that is drawn again and again, the last frame."
    text = (so_far + piece)[-30_000:]
    return re.sub(r"(?m)^[^\n]*\r(?=[^\r\n])", "", text)


# Code is coloured from the terminal's own palette, so that it reads on a light background too. A
# diff is coloured by the first character of each line.
def highlighted(code: str, language: str) -> Text:
    code = printable_prose(code).expandtabs(4)
    if len(code) > 50_000:  # some lexers would take seconds
        return literal(code)
    text = Syntax(code, language, theme="ansi_dark").highlight(code)
    text.remove_suffix("\n")
    text.justify, text.no_wrap, text.overflow = "default", False, "fold"
    return text if text.plain == code.removesuffix("\n") else literal(code)  # it dropped something


def coloured_diff(diff: str) -> Text:
    styles = {"+": "green", "-": "red", "@": "cyan"}
    lines = diff.removesuffix("\n").split("\n")
    return literal("\n").join(literal(line, styles.get(line[:1], "")) for line in lines)


# Markdown can hide things: the target of a link, anything that looks like HTML (`List<int>`, say),
# or a control character written as an entity. Our parser does not know those forms, so they stay as
# typed. Rich would also cut a long word in a table, and pad code with spaces that get copied with
# it. We keep the fences instead, which mark code even where there is no colour.
def _parser(*without: str) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
    hiding = ["link", "image", "autolink", "reference", "entity"]
    return parser.enable(["table", "strikethrough"]).disable([*hiding, *without])


_PARSER, _NO_TABLES, _BLOCKS = _parser(), _parser("table"), _parser("inline")


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield literal("```" + ("" if self.lexer_name == "text" else self.lexer_name), "dim")
        yield highlighted(str(self.text).rstrip(), self.lexer_name)
        yield literal("```", "dim")


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield literal(self.text.plain, "bold")


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for part in super().__rich_console__(console, options):
            for column in part.columns if isinstance(part, Table) else ():
                column.overflow = "fold"
            yield part


# A table drops the cells beyond its heading's, which one `int | None` is enough to cause, and a
# very wide one has no room for its text. Those stay as typed too.
def _tokens(text: str) -> list[Token]:
    tokens, lines = _PARSER.parse(text), text.split("\n")
    for start, stop in (t.map for t in tokens if t.type == "table_open" and t.map):
        cells = [len(re.split(r"(?<!\\)\|", row.strip().strip("|"))) for row in lines[start:stop]]
        if max(cells) > min(cells[0], 10):
            return _NO_TABLES.parse(text)
    return tokens


class Prose(Markdown):
    "Markdown that hides nothing. A line break stays one, and `__init__.py` keeps its underscores."

    elements = Markdown.elements | {
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
        "table_open": _Table,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", justify="default")
        self.parsed = _tokens(printable_prose(text))
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "softbreak":
                token.type = "hardbreak"
            elif token.tag in ("em", "strong") and token.markup.startswith("_"):
                token.type, token.content = "text", token.markup


# A reply arrives in pieces, and a later piece can change how earlier text looks: a line of dashes
# makes a heading of the line above. But once a block has another after it, it is final, and can be
# printed.
def settled(text: str) -> tuple[str, str]:
    "The blocks of `text` that more text cannot change, and the rest."
    lines = text.split("\n")
    blocks = _BLOCKS.parse(printable_prose("\n".join(lines[:-1])))
    last = max((block.map[0] for block in blocks if block.level == 0 and block.map), default=0)
    return "\n".join(lines[:last]), "\n".join(lines[last:])
