"""Regular expressions that cannot hang, and globs that are built on them.

Python's `re` can take for ever over a pattern such as `(a+)+$`, and cannot be stopped. We use
Rust's `regex`, whose time is linear in the text. It is the engine inside ripgrep, and it is already
installed, because pydantic checks string patterns with it.
"""

import re
from collections.abc import Callable

from agentscratch._runtime.failures import ToolError
from agentscratch._wire.text import valid_text
from agentscratch.coder.filenames import folded, unquoted

Matcher = Callable[[str], bool]


def regex(pattern: str) -> Matcher:
    "A test of whether `pattern` occurs in a string. Raises ToolError if it is not valid."
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        validator = SchemaValidator(
            core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")
        )
    except SchemaError as error:
        reason = str(error).splitlines()[-1].split("rror: ")[-1].strip().rstrip(".")
        raise ToolError(
            f"The pattern is not valid: {reason}. To match one of ()[]{{}}.*+?|^$ itself, put a "
            "backslash before it. There is no look-around, and there are no backreferences."
        ) from None
    return lambda text: validator.isinstance_python(valid_text(text))


# A glob is cut into pieces, and each piece becomes a little regular expression. `**` is special
# only as a whole part of the path. A bracket or brace that is never closed stands for itself.
_PIECE = re.compile(
    r"(?<![^/{,])\*\*+(?:/|\Z)|\*+|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]])*+\]|\\.|.", re.S
)


def _literal(character: str) -> str:
    return f"\\x{{{ord(character):x}}}"


def _one_of(inside: str) -> str:
    negated = inside[:1] in ("!", "^")
    members = ""
    for named, low, high in re.findall(r"(\[:\w+:\])|\\?(.)(?:-\\?(.))?", inside[negated:], re.S):
        members += named or f"{_literal(low)}-{_literal(max(low, high))}"
    return f"[[{'^' * negated}{members}]&&[^/]]"


def translate(glob: str, *, own_text: bool = False) -> str:
    "A regular expression for the paths that `glob` matches. With `own_text`, [id] fits '[id]' too."
    pieces, result, depth = _PIECE.findall(glob), "", 0
    for position, piece in enumerate(pieces):
        if piece == "{" and pieces[position:].count("}") > depth:
            result, depth = result + "(?:", depth + 1
        elif piece in ",}" and depth:
            result, depth = result + ("|" if piece == "," else ")"), depth - (piece == "}")
        elif piece.startswith("**") and piece.endswith("/"):
            result += "(?:.*/)?"
        elif piece.startswith("**") and position == len(pieces) - 1:
            result += ".+" if position == 0 or pieces[position - 1].endswith("/") else "[^/]*"
        elif piece[0] in "*?":
            result += "[^/]" if piece == "?" else "[^/]*"
        elif piece[0] == "[" != piece:
            itself = "|" + "".join(map(_literal, piece)) if own_text else ""
            result += f"(?:{_one_of(piece[1:-1])}{itself})"
        else:
            result += _literal(piece[-1])
    return result


def glob_matcher(*globs: str) -> Matcher:
    "A test of whether a whole relative path matches any of `globs`."
    return regex(rf"(?s)\A(?:{'|'.join(map(translate, globs))})\z")


# Frameworks put brackets and braces in real names: `app/[id]/`, `{{cookiecutter.name}}/`. A model
# copies those from a listing, so each also stands for itself, and so does a backslash.
def name_test(pattern: str, *, and_inside: bool = False) -> Matcher:
    "A test of a relative path by a model's glob. A folder that it names brings all that is inside."
    pattern = folded(unquoted(pattern)).removeprefix("./")
    if pattern.startswith(("/", "~/")) or ".." in pattern.split("/"):
        raise ToolError("A glob cannot start with / or contain '..'. Give the folder as `path`.")
    glob = pattern.removesuffix("/")
    plain = re.sub(r"(?<!\\)\{+[^{},]*\}+", lambda braces: re.escape(braces[0]), glob)
    readings = dict.fromkeys([glob, plain, glob.replace("\\", "\\\\")])
    either = "|".join(translate(each, own_text=True) for each in readings)
    named = and_inside or "*" not in glob.rpartition("/")[2]
    inside = "/.+" if glob != pattern else "(?:/.+)?" if named else ""
    matches = regex(rf"(?s)\A(?:{either}){inside}\z")
    return lambda name: matches(folded(name))


def file_filter(glob: str) -> Matcher:
    "Which files grep's `glob` picks. As in rg, a bare name is found at any depth."
    only, negated = unquoted(glob.removeprefix("!")) or "*", glob.startswith("!")
    anchored = "/" in only.removesuffix("/")
    only = only.removeprefix("/") if negated else only
    fits = name_test(only if anchored else f"**/{only}", and_inside=negated)
    return lambda name: fits(name) != negated
