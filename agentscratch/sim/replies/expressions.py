"""From "What is 12 times (3 + 4)?" to a tree of operations.

The arithmetic policy needs to know what to ask its tools. This notebook only reads the question; it
computes nothing. It errs on the side of not understanding, because a confident answer to half of a
question ("3 + 1" out of "2^3 + 1") would be worse than none.
"""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeAlias

Number: TypeAlias = int | float
NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:e[+-]?\d{1,3})?|\.\d+"
MAX_LENGTH = 1000


@dataclass(frozen=True, eq=False)
class Operation:
    "A call of `tool` that can be made once both operands are known."

    tool: str
    left: "Expression"
    right: "Expression"


Expression: TypeAlias = Operation | Number


def to_number(digits: str) -> Number:
    "A whole number as an exact `int`, and any other as a `float`."
    value = Decimal(digits.replace(",", ""))
    whole = value == value.to_integral_value()
    if value.adjusted() > 4000 or not (whole or math.isfinite(value)):
        raise ValueError("the number is too large")
    return int(value) if whole else float(value)


# Numbers in words become digits first, so that the "and" in "one hundred and five" is gone before
# we look for the one in "add 2 and 3".
_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty "
    "ninety hundred thousand million billion"
)
_AMOUNTS = [*range(20), *range(20, 101, 10), 10**3, 10**6, 10**9]
_VALUES = dict(zip(_WORDS.split(), _AMOUNTS, strict=True))
_WORD = rf"(?:{'|'.join(_VALUES)})\b"
_JOINT = "(?:[ -]|(?:(?<=hundred)|(?<=thousand)) and )"
_SCALED = r"(?<![\d.,])(\d+(?:\.\d+)?) (?=hundred|thousand|[mb]illion)"
_SPELT = re.compile(rf"(?:{_SCALED})?\b{_WORD}(?:{_JOINT}{_WORD})*")


def _in_digits(spelt: re.Match[str]) -> str:
    total, group = Decimal(0), Decimal(spelt[1] or 0)
    for value in map(_VALUES.__getitem__, re.findall(_WORD, spelt[0])):
        if value > 100:
            total, group = total + (group or 1) * value, Decimal(0)
        else:
            group = (group or 1) * Decimal(100) if value == 100 else group + value
    return format(total + group, "f")


# Then polite words go, and each phrase is rewritten in symbols. `@` stands for "it", the value so
# far. A word that is left over means that the clause was not arithmetic.
_FILLER = re.compile(
    r"\b(?:what's|whats|what|is|are|how much|calculate|compute|evaluate|work out|solve|find|"
    r"please|now|next|finally|also|about|again|ok|okay|so|hi|hello|hey|thanks|can|could|would|"
    r"you|tell|give|for me|me|i need|i want|to know|do|does|get|make|equals?(?: to)?|exactly|"
    r"(?:use|using|with) (?:the|your|a) (?:tools?|calculator)(?: to)?|step by step|"
    r"(?:result|value) of|the|a)\b|[=:$€£\"`]|,(?!\d)"
)
_PHRASES = [
    (r"\b(?:(?:that|this) )?(?:result|answer|number|total)\b|\b(?:it|that|this)\b", "@"),
    (r"\bmultiplied by\b|\btimes\b|[×·]|(?<![a-z])x(?![a-z])", "*"),
    (r"\bdivided by\b|\bover\b|÷", "/"),
    (r"\bplus\b|\badded to\b", "+"),
    (r"\bminus\b|\bnegative\b|[−–]", "-"),
    (r"^(?:add|sum of|sum) (.+) (?:and|to) (.+?)(?: together)?$", r"(\1) + (\2)"),
    (r"^(?:subtract|take) (.+) from (.+)", r"(\2) - (\1)"),
    (r"^difference (?:between|of) (.+) and (.+)", r"(\1) - (\2)"),
    (r"^(?:multiply|product of) (.+) (?:by|and|with) (.+?)(?: together)?$", r"(\1) * (\2)"),
    (r"^divide (.+) by (.+)", r"(\1) / (\2)"),
    (r"^add (.+)", r"@ + (\1)"),
    (r"^(?:subtract|take away) (.+)", r"@ - (\1)"),
    (r"^multiply by (.+)", r"@ * (\1)"),
    (r"^divide by (.+)", r"@ / (\1)"),
    (r"^(?:double|twice) (.+)", r"(\1) * 2"),
    (r"^triple (.+)", r"(\1) * 3"),
    (r"^(?:halve|half of|half) (.+)", r"(\1) / 2"),
    (r"^square (?:of )?(.+)", r"(\1) ²"),
    (r"\bsquared\b", "²"),
    (r"^([*/+])", r"@ \1"),
    (r"(?<=[\d)]) ?\(", " * ("),
]


def _symbols(clause: str) -> list[str]:
    text = " ".join(_FILLER.sub(" ", clause).split()).removeprefix("and ")
    for phrase, symbols in _PHRASES:
        text = re.sub(phrase, symbols, text)
    return re.findall(rf"{NUMBER}|\S", text)


# A small recursive-descent parser: a sum is made of products, and a product of factors.
_TOOLS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}


class _Parser:
    def __init__(self, symbols: list[str], it: Expression | None) -> None:
        self.rest, self.it = symbols[::-1], it

    def take(self, *wanted: str) -> str | None:
        return self.rest.pop() if self.rest and self.rest[-1] in wanted else None

    def sum(self) -> Expression:
        tree = self.product()
        while sign := self.take("+", "-"):
            tree = Operation(_TOOLS[sign], tree, self.product())
        return tree

    def product(self) -> Expression:
        tree = self.factor()
        while sign := self.take("*", "/"):
            tree = Operation(_TOOLS[sign], tree, self.factor())
        return tree

    def factor(self) -> Expression:
        if self.take("-"):
            tree = self.factor()
            return Operation("multiply", -1, tree) if isinstance(tree, Operation) else -tree
        tree = self.atom()
        return Operation("multiply", tree, tree) if self.take("²") else tree

    def atom(self) -> Expression:
        if self.take("("):
            tree = self.sum()
            if self.take(")"):
                return tree
        elif self.it is not None and self.take("@"):
            return self.it
        elif self.rest and re.fullmatch(NUMBER, self.rest[-1]):
            return to_number(self.rest.pop())
        raise ValueError("not arithmetic")


def _parse(symbols: list[str], it: Expression | None) -> Operation | None:
    parser = _Parser(symbols, it)
    try:
        tree = parser.sum()
    except (ValueError, RecursionError):
        return None
    return tree if isinstance(tree, Operation) and not parser.rest else None


# A prompt can hold several clauses. One that mentions "it" builds on the one before. A clause such
# as "Use the tools." is passed over, but one that looks like arithmetic and cannot be read spoils
# the whole prompt.
_BREAK = re.compile(
    r"[?;\n]|(?<![\d)])!|\.(?!\d)|(?:\band )?\bthen\b|"
    r"(?:,|\band) (?=add|subtract|multiply|divide|double|triple|halve|square|what)"
)


def read(prompt: str, previous: Number | None = None) -> list[Operation]:
    "The sums that `prompt` asks for. `previous` is the last answer, for a follow-up."
    if len(prompt) > MAX_LENGTH:
        return []
    text = prompt.lower().translate(str.maketrans("[]’", "()'"))
    trees: list[Operation] = []
    for clause in _BREAK.split(text):
        it = trees[-1] if trees else previous
        spelt_out = _SPELT.sub(_in_digits, clause)
        readings = [[_symbols(spelt_out)], [_symbols(part) for part in spelt_out.split(" and ")]]
        for parts in readings:
            found = [tree for symbols in parts if (tree := _parse(symbols, it))]
            if len(found) == len(parts):
                trees = (trees[:-1] if "@" in parts[0] else trees) + found
                break
        else:
            if re.search(r"\d|\b(?:root|cube|power|percent|factorial|negate|round)", clause):
                return []
    return trees
