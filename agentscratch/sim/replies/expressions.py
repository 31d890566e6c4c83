"""From "What is 12 times (3 + 4)?" to a tree of operations.

This module only reads the question, and computes nothing. It errs on the side of not understanding,
because a confident answer to half of a question ("3 + 1" out of "2^3 + 1") is worse than none.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import TypeAlias

from agentscratch.sim.replies.clauses import clauses

Number: TypeAlias = int | float
NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:e[+-]?\d{1,3})?|\.\d+"


@dataclass(frozen=True, eq=False)
class Operation:
    "A step that can be asked for once both operands are known."

    tool: str  # its usual name: add, subtract, multiply or divide
    left: "Expression"
    right: "Expression"


Expression: TypeAlias = Operation | Number


def _decimal(digits: str) -> Decimal:
    return Decimal(digits.replace(",", ""))


def to_number(digits: str) -> Number:
    "A whole number as an exact `int`, and any other as a `float`."
    value = _decimal(digits)
    whole = value == value.to_integral_value()
    if value.adjusted() > 4000 or not (whole or math.isfinite(value)):
        raise ValueError("the number is too large")
    return int(value) if whole else float(value)


# Numbers in words become digits first, so that the "and" in "one hundred and five" is gone before
# the search for the one in "add 2 and 3".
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
    values = [_VALUES[word] for word in re.findall(_WORD, spelt[0])]
    if any(b < 100 and a < 100 and not (a >= 20 and b < 10) for a, b in pairwise(values)):
        return spelt[0]  # "nineteen eighty" is not 99
    for value in values:
        if value > 100:
            total, group = total + (group or 1) * value, Decimal(0)
        else:
            group = (group or 1) * Decimal(100) if value == 100 else group + value
    return format(total + group, "f")


# The question around a sum is taken off its ends, and each phrase is rewritten in symbols. `@`
# stands for "it", the value so far. A word that is left over means that the clause was no sum.
_QUESTION = re.compile(
    r"^(?:what(?:'?s| is| are| does| do| about)?|how (?:much is|about)|calculate|compute|evaluate|"
    r"work out|solve|find|give me)\b:? ?|\b(?:result|value) of |\bthe | ?(?:\b(?:is|equals?|"
    r"equal to|make)|=)$"
)
# A phrase whose reach is unclear takes only single values: is "half of 8 + 2" 5 or 6?
_ONE = rf"(-? ?(?:{NUMBER})|@|\([^()]+\))"
_PHRASES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"\b(?:(?:that|this) )?(?:result|answer|number|total)\b|\b(?:it|that|this)\b", "@"),
    (r"\bmultiplied by\b|\btimes\b|[×·]|(?<= )x(?= )|(?<=\d)(?<!\b0)x(?=\d)", "*"),
    (r"\bdivided by\b|\bover\b|÷", "/"),
    (r"\bplus\b|\badded to\b", "+"),
    (r"\bminus\b|\bnegative\b|[−–]", "-"),
    (r"^(?:add|sum of|sum) (.+) and (.+?)(?: together)?$", r"(\1) + (\2)"),
    (rf"^add {_ONE} to {_ONE}$", r"\1 + \2"),  # but "the sum of 1 to 10" is a range
    (rf"^(?:subtract|take) {_ONE} from {_ONE}$", r"\2 - \1"),
    (
        rf"^difference (?:between|of) ({NUMBER}) and ({NUMBER})$",
        lambda found: " - ".join(sorted(found.groups(), key=_decimal, reverse=True)),
    ),
    (rf"^(?:multiply|product of) {_ONE} (?:by|and|with) {_ONE}(?: together)?$", r"\1 * \2"),
    (rf"^multiply ({_ONE} \* {_ONE})$", r"\1"),
    (rf"^(?:divide {_ONE} (?:by|/)|quotient of {_ONE} and) {_ONE}$", r"\1\2 / \3"),
    (rf"^add ({_ONE} \+ {_ONE})$", r"\1"),
    (rf"^add {_ONE}$", r"@ + \1"),
    (rf"^(?:subtract|take away) {_ONE}$", r"@ - \1"),
    (rf"^multiply by {_ONE}$", r"@ * \1"),
    (rf"^divide by {_ONE}$", r"@ / \1"),
    (rf"^(?:double|twice) {_ONE}$", r"\1 * 2"),
    (rf"^triple {_ONE}$", r"\1 * 3"),
    (rf"^(?:halve|half of|half) {_ONE}$", r"\1 / 2"),
    (rf"^square (?:of )?{_ONE}$", r"(\1) ²"),
    (r"\bsquared\b", "²"),
    (r"^([*/+])", r"@ \1"),
    (r"(?<=[\d)]) ?\(", " * ("),
]
_DATE = re.compile(r"\b(?:\d{4}([-/])\d\d?\1\d\d?|\d\d?([-/])\d\d?\2\d{4})\b")
# People read these in two ways: "1 divided by 1/4", "8 / 2(1 + 3)" and "-3 squared".
_AMBIGUOUS = re.compile(
    r"(?:divided by|over|÷| /) ?[\d.]+/|(?:divided by|over|[÷/]) ?[\d.]+ ?\(|"
    r"(?:(?<![\d)] )(?<![\d)])(?:[-−–]|minus )|negative )[\d.]+ squared"
)


def _symbols(clause: str) -> list[str]:
    text = _QUESTION.sub("", clause)
    if len(set(re.findall("[$€£]", text))) == 1:  # two currencies do not add up
        text = re.sub("[$€£]", "", text)
    for phrase, symbols in _PHRASES:
        text = re.sub(phrase, symbols, text)
    return re.findall(rf"{NUMBER}|\S", text)


_JOBS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}


class _Parser:
    "Recursive descent: a sum is made of products, and a product of factors."

    def __init__(self, symbols: list[str], it: Expression | None) -> None:
        self.rest, self.it = symbols[::-1], it

    def take(self, *wanted: str) -> str | None:
        return self.rest.pop() if self.rest and self.rest[-1] in wanted else None

    def sum(self) -> Expression:
        tree = self.product()
        while sign := self.take("+", "-"):
            tree = Operation(_JOBS[sign], tree, self.product())
        return tree

    def product(self) -> Expression:
        tree = self.factor()
        while sign := self.take("*", "/"):
            tree = Operation(_JOBS[sign], tree, self.factor())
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
    return tree if isinstance(tree, Operation) and tree is not it and not parser.rest else None


def read(prompt: str, previous: Number | None = None) -> list[Operation]:
    """The sums that `prompt` asks for, or none if any clause of it is something else.

    A clause that mentions "it" builds on the one before, or on `previous`, the last answer.
    """
    if _DATE.search(prompt):
        return []
    trees: list[Operation] = []
    for clause in clauses(prompt.lower().translate(str.maketrans("[]", "()"))):
        it = trees[-1] if trees else previous
        in_digits = _SPELT.sub(_in_digits, clause)
        if _AMBIGUOUS.search(in_digits):
            return []
        readings = [[_symbols(in_digits)], [_symbols(part) for part in in_digits.split(" and ")]]
        for parts in readings:
            found = [tree for symbols in parts if (tree := _parse(symbols, it))]
            if len(found) == len(parts) and not any("@" in later for later in parts[1:]):
                trees = (trees[:-1] if "@" in parts[0] else trees) + found
                break
        else:
            return []
    return trees
