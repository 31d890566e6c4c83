"""Two readings of one parse tree: a strict one for trusting, and a loose one for warning.

Approvals ask two questions of a command. "Is all of it harmless?" needs a reader that gives up
at the first doubt. "Is any of it alarming?" needs one that never gives up.
"""

import glob
import re
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import starmap
from typing import TYPE_CHECKING

from agentscratch._runtime.extras import install_hint

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

PARSE_SECONDS = 2.0  # of CPU


def parse(command: str) -> "Node":
    "The root of the command's syntax tree. Raises `ValueError` if that would take too long."
    try:
        import tree_sitter_bash
        from tree_sitter import Language, Parser
    except ImportError as error:
        raise ImportError(f"Approvals need tree-sitter-bash. {install_hint('coder')}") from error
    parser = Parser(Language(tree_sitter_bash.language()))  # a new one, as threads cannot share
    data = command.encode("utf-8", "replace")
    if len(data) > 4096:
        _try_in_time(parser, data)
    return parser.parse(data).root_node


def _try_in_time(parser: "Parser", data: bytes) -> None:
    "Some broken syntax takes quadratic time. Only a parse that reads in pieces can be stopped."
    deadline = time.thread_time() + PARSE_SECONDS
    try:
        parser.parse(
            lambda at, _: data[at : at + 256],
            progress_callback=lambda *_: time.thread_time() > deadline,
        )
    except ValueError:
        problem = f"the command takes over {PARSE_SECONDS:g} s to parse. Write a script"
        raise ValueError(problem) from None


def text_of(node: "Node") -> str:
    return (node.text or b"").decode("utf-8", "replace")


def walk(root: "Node", only_inside: frozenset[str]) -> Iterator["Node"]:
    "The nodes in order. Those whose types are not in `only_inside` are not opened."
    pending = [root]
    while pending:
        yield (node := pending.pop())
        if node.type in only_inside:
            pending += reversed(node.children)


# A plain word is one whose value we can tell without running anything: no variable,
# substitution, brace or `~`. The one wildcard allowed is `*`, which Python expands as bash does.
_PIECE = re.compile(
    r"""(?P<bare>[\w@%+=:,./^*~-])
      | '(?P<single>[^']*)'
      | "(?P<double>(?:[^"$`\\]|\\[^\n])*\$?)"
      | \\(?P<escaped>[!-~ ])""",
    re.VERBOSE,
)


class NotPlain(ValueError):
    "The command has something in it whose effect cannot be told by reading."


@dataclass(frozen=True)
class Word:
    text: str
    pattern: str | None = None  # for `glob`, if it has a wildcard


def plain_word(source: str) -> Word:
    text = pattern = ""
    pieces = list(_PIECE.finditer(source))
    if not source or "".join(piece[0] for piece in pieces) != source:
        raise NotPlain(source)
    for piece in pieces:
        value = piece[piece.lastgroup or 0]
        if piece["double"]:
            value = re.sub(r'\\([$`"\\])', r"\1", value)
        if piece["bare"] == "~" and text[-1:] in ("", "=", ":"):
            raise NotPlain(source)
        text, pattern = text + value, pattern + (piece["bare"] or glob.escape(value))
    return Word(text, pattern if any(piece["bare"] == "*" for piece in pieces) else None)


# tree-sitter was made for colouring code in editors, and it sometimes reads a line differently from
# bash. So we take the structure from it, and check everything else: each word by the rule above,
# and each gap between words. The only redirections allowed are those that write no file.
_GROUPS = frozenset({"program", "list", "pipeline", "redirected_statement", "command"})
_JOINS = ("&&", "||", "|", ";")
_HARMLESS = re.compile(r"[12]?>&[12]|[12]?> ?/dev/null|< ?/dev/null")


@dataclass(frozen=True)
class Command:
    words: list[Word]
    piped: bool  # part of a pipeline, and so in a shell of its own


def _leaves(command: str) -> Iterator[tuple[str, "Node"]]:
    "Each word, operator, redirection and comment, with the white space before it."
    root, source, position = parse(command), command.encode("utf-8", "replace"), 0
    if root.has_error or not command.replace("\n", "").replace("\t", "").isprintable():
        raise NotPlain(command)
    for node in walk(root, _GROUPS):
        if node.type not in _GROUPS:
            if (gap := source[position : node.start_byte]).strip(b" \t\n"):
                raise NotPlain(command)
            yield gap.decode(), node
            position = node.end_byte
    if source[position:].strip(b" \t\n"):
        raise NotPlain(command)


# A command ends at an operator or a new line, whatever the tree says.
def plain_commands(command: str) -> list[Command]:
    "The simple commands that make up `command`. Raises `NotPlain` if there is more to it."
    found: list[Command] = []
    words: list[Word] = []
    piped, apart = False, True  # `apart`: what comes next cannot be glued to what came before
    for gap, node in _leaves(command):
        text = text_of(node)
        if words and ("\n" in gap or text in _JOINS):
            found.append(Command(words, piped or text == "|"))
            words, piped = [], text == "|"
        if text not in _JOINS and not (gap or apart):
            raise NotPlain(text)
        apart = text in _JOINS
        if words and words[0].text == "echo":  # an exit code is only ever a number
            text = re.sub(r"\$\?|\$\{PIPESTATUS\[\d\]\}", "0", text)
        comment = node.type == "comment" and "\n" not in text
        if not (apart or comment or _HARMLESS.fullmatch(text)):
            words.append(plain_word(text))
    return [*found, Command(words, piped)] if words else found


# The loose reading finds every command, however deeply nested, and removes what quoting it can. It
# also looks through programs that only run another, such as `sudo`, `xargs` and `bash -c`.
SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
_WRAPPERS = {  # and their options that take a value
    **dict.fromkeys(("command", "builtin", "exec", "nohup", "time", "setsid", "busybox"), ""),
    **{"sudo": "ugChpU", "doas": "uC", "env": "uC", "nice": "n", "timeout": "sk", "stdbuf": "ioe"},
    **{"xargs": "InPLdEsa"},
}


_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]++|\\.)*+)"|\\(.)""", re.DOTALL)


def loose_word(node: "Node") -> str:
    def bare(found: re.Match[str]) -> str:
        return found[1] or found[3] or re.sub(r'\\(["\\])', r"\1", found[2] or "")

    return _QUOTED.sub(bare, text_of(node).replace("\\\n", ""))


def unwrapped(argv: list[str]) -> list[str]:
    "The command that `argv` runs in the end, with its program's folder left off."
    at = 0
    while at < len(argv) and (name := argv[at].rpartition("/")[2]) in _WRAPPERS:
        at += 1
        while at < len(argv) and re.match(r"-|\d|\w+=", argv[at]):
            takes_value = len(argv[at]) == 2 and argv[at][1] in _WRAPPERS[name]
            at += 1 + takes_value
    return [argv[at].rpartition("/")[2], *argv[at + 1 :]] if at < len(argv) else []


# tree-sitter stumbles on some lines that start a here-document, such as `python - <<'EOF' 2>&1 |
# tail`, so we try again without the document, if that is only text.
_DOCUMENT = re.compile(
    r"""(?<!<)<<-?[ ]*(?P<quote>['"]?)(?P<end>\w++)(?P=quote)(?P<rest>[^\n]*+)
        (?P<body>.*?)\n\t*(?P=end)$""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def loose_parse(command: str) -> "Node":
    def without(found: re.Match[str]) -> str:
        runs_something = not found["quote"] and re.search(r"\$\(|`", found["body"])
        return found[0] if runs_something else f" {found['rest']}"

    root = parse(command)
    again = parse(_DOCUMENT.sub(without, command)) if root.has_error else root
    return root if again.has_error else again


# In `rm 2>/dev/null -rf src`, tree-sitter gives the last two words to the redirection, where bash
# gives them to the command before it.
def _split(redirect: "Node") -> tuple[list["Node"], list["Node"]]:
    "A redirection's target, and the words that only follow it."
    words = redirect.children_by_field_name("destination")
    return words[:1], words[1:] + redirect.children_by_field_name("argument")


def _strays(statement: "Node") -> Iterator["Node"]:
    "The arguments that come after a statement's redirections."
    for redirect in statement.children_by_field_name("redirect"):
        for each in (redirect, *redirect.children_by_field_name("redirect")):
            yield from _split(each)[1]


# The strays are handed down the tree, because finding a node's parent takes a walk from the root.
def _commands_in(command: str) -> Iterator[tuple["Node", list["Node"]]]:
    "Each command with its words, and each redirection with its target."
    pending: list[tuple[Node, list[Node]]] = [(loose_parse(command), [])]
    while pending:
        node, strays = pending.pop()
        children = node.children
        if node.type == "command":
            name, arguments = map(node.children_by_field_name, ("name", "argument"))
            yield node, [*name, *arguments, *strays]
        elif node.type == "file_redirect":
            yield node, _split(node)[0]
        if node.type == "redirected_statement":
            strays = [*_strays(node), *strays]
            pending += [(child, strays) for child in reversed(children)]
        elif children:
            is_chain = node.type in ("list", "pipeline", "negated_command")
            pending += [(children[-1], strays if is_chain else [])]
            pending += [(child, []) for child in reversed(children[:-1])]


# The target of a redirection is reported as a command of its own, whose program is `>` or `<`.
def _argv_of(node: "Node", parts: list["Node"]) -> list[str]:
    words = [loose_word(part) for part in parts]
    if node.type == "command":
        return unwrapped(words)
    return [">" if ">" in text_of(node) else "<", *words]


def written_commands(command: str) -> Iterator[tuple[list[str], list[str]]]:
    "The commands that stand in the text itself: as `all_commands` has each, and as it is written."
    for node, parts in _commands_in(command):
        if node.type == "command" and parts:
            yield _argv_of(node, parts), [text_of(part) for part in parts]


@lru_cache(maxsize=2)  # each call is judged in several ways
def _outer_commands(command: str) -> list[list[str]]:
    return list(filter(None, starmap(_argv_of, _commands_in(command))))


def all_commands(command: str, depth: int = 4) -> Iterator[list[str]]:
    "A best guess at every command that `command` may run."
    for argv in map(list, _outer_commands(command)):
        yield argv
        scripts = [" ".join(argv[1:])] if argv[0] == "eval" else []
        for index, word in enumerate(argv[:-1]):
            if argv[0] in SHELLS and re.fullmatch(r"-[a-z]*c[a-z]*", word):
                scripts.append(argv[index + 1])
            elif argv[0] == "find" and word in ("-exec", "-execdir"):
                scripts.append(shlex.join(argv[index + 1 :]))
        for script in scripts if depth else ():
            yield from all_commands(script, depth - 1)
