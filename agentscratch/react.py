"""A calculator and a keyword search that are safe to hand to a model.

The calculator walks a syntax tree and never runs the text. It bounds every value along the way,
since a tool's `timeout` only stops the waiting, and a huge multiplication would go on.
"""

import ast
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from agentscratch._runtime.checks import check_numbers
from agentscratch._runtime.failures import ToolError
from agentscratch.tools import Tool, tool

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,  # the minus in -5, which has only one side
    ast.UAdd: operator.pos,
}


Number = int | float
LARGEST = 10**1000
TOO_LARGE = "A number is too large: the limit is 1,000 digits, or about 1e308 with decimals."
ALLOWED = "Use only numbers, round brackets and + - * / // % **, with no names or functions."


def checked(value: Any) -> Number:
    "`value`, if it is a real number of a sensible size."
    if isinstance(value, complex):
        raise ToolError("The result is not a real number.")
    if isinstance(value, bool) or not isinstance(value, int | float):  # to Python, True is an int
        raise ToolError(f"{value!r:.40} is not a number. {ALLOWED}")
    if abs(value) >= LARGEST:  # infinity too
        raise ToolError(TOO_LARGE)
    return value


def check_power(base: Number, exponent: Number) -> None:
    "Only `**` can jump from small to enormous, so it alone is checked before it is worked out."
    if abs(base) > 1 and exponent > 1001 / math.log10(abs(base)):
        raise ToolError(TOO_LARGE)


def evaluate(node: ast.expr, depth: int = 0) -> Number:
    "The value of a tree that holds nothing but arithmetic."
    if depth > 200:
        raise ToolError("The expression is nested too deeply. Work it out in parts.")
    if isinstance(node, ast.Constant):
        return checked(node.value)
    if isinstance(node, ast.UnaryOp) and type(node.op) in OPERATORS:
        return checked(OPERATORS[type(node.op)](evaluate(node.operand, depth + 1)))
    if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
        left, right = evaluate(node.left, depth + 1), evaluate(node.right, depth + 1)
        if isinstance(node.op, ast.Pow):
            check_power(left, right)
        return checked(OPERATORS[type(node.op)](left, right))
    raise ToolError(ALLOWED)


# Python reads `79,900` as a pair and `2^3` as an operation on bits. Guessing what was meant is not
# safe (`1,500` is one and a half in much of the world), so the model is told what to write.
HABITS = {  # a regular expression, and the advice that it earns
    r"[A-Za-z_]\s*\(|#": ALLOWED,  # a name before a bracket, or a comment
    r",": "Write numbers without commas, as in 79900 or 1.5.",
    r"\^": "Write ** for a power, as in 2**3.",
    # a % with no plain number after it: "10% - 5", "10 % + 5", "10% of 80", "80 * 10%"
    r"\d%\s*-|%\s*([+*/)a-z]|-\s|$)": "% gives a remainder, as in 7 % 3. For 10%, write 0.1.",
}


def parse(expression: str) -> ast.expr:
    "The syntax tree of `expression`, or a `ToolError` that says what to write instead."
    if len(expression) > 2000:
        raise ToolError("The expression is over 2,000 characters long. Work it out in parts.")
    for pattern, advice in HABITS.items():
        if re.search(pattern, expression):
            raise ToolError(advice)
    try:
        return ast.parse(" ".join(expression.split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the last two: deep nesting
        raise ToolError(f"The expression could not be read. {ALLOWED}") from None


@tool(read_only=True)
def calculator(expression: str) -> Number:
    """Work out an arithmetic expression, such as "79900 * 3 * (1 - 0.1)".

    Use numbers without commas, round brackets and + - * / // % **. For a square root, use ** 0.5.
    """
    try:
        return evaluate(parse(expression))
    except ZeroDivisionError:
        raise ToolError("Division by zero.") from None
    except OverflowError:
        raise ToolError(TOO_LARGE) from None


UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Japanese and Chinese: each character counts as a word


def words_in(text: str) -> list[str]:
    "The words of `text`, without case or a final `s`, so that `prices` finds `price`."
    words = re.findall(rf"[{UNSPACED}]|[^\W{UNSPACED}]+", text.casefold())
    return [word.removesuffix("s") if len(word) > 3 else word for word in words]


def scores_for(query: str, pages: list[Counter[str]]) -> list[float]:
    "The BM25 score of each page. It is 0 for a page with none of the query's words."
    lengths, scores = [page.total() for page in pages], [0.0] * len(pages)
    average = sum(lengths) / len(pages)
    for word in dict.fromkeys(words_in(query)):  # each word once
        having = [index for index, page in enumerate(pages) if word in page]
        rarity = math.log(1 + (len(pages) - len(having) + 0.5) / (len(having) + 0.5))
        for index in having:
            count, damping = pages[index][word], 1.2 * (0.25 + 0.75 * lengths[index] / average)
            scores[index] += rarity * count / (count + damping)
    return scores


# The ways to end a passage, best first: with the text, a paragraph, a sentence, a word, anywhere.
PASSAGE = r"(?s).{1,1000}\Z|.{300,1000}\n\r?\n|.{300,1000}[.!?]\s|.{300,1000}\s|.{1000}"


def passages_in(documents: Mapping[str, str]) -> list[str]:
    "The documents in pieces, each headed by its document's title."
    if not isinstance(documents, Mapping):
        raise TypeError('documents must be a dict from titles to texts: {"Returns": "Send it..."}.')
    passages = []
    for title, text in documents.items():
        if not isinstance(text, str):
            raise TypeError(f"The document {title!r} must be a string, not {type(text).__name__}.")
        pieces = [piece.strip() for piece in re.findall(PASSAGE, text)]
        passages += [f"[{title}] {piece}" for piece in pieces if piece]
    if not passages:
        raise ValueError("There is nothing to search: no document has any text.")
    return passages


def search_tool(
    documents: Mapping[str, str],
    *,
    name: str = "search",
    description: str = "Search the documents by keywords. Returns the best passages, best first.",
    max_results: int = 3,
) -> Tool[..., str]:
    "A tool that searches `documents`, a dict from titles to texts, as they are now."
    check_numbers(max_results=max_results, whole=True)
    passages = passages_in(documents)
    pages = [Counter(words_in(passage)) for passage in passages]

    def search(query: str) -> str:
        scores = scores_for(query, pages)
        ranked = sorted(range(len(pages)), key=lambda index: -scores[index])
        found = [passages[index] for index in ranked[:max_results] if scores[index] > 0]
        return "\n\n".join(found) or "No passage has any of those words. Try other words."

    return tool(search, name=name, description=description, read_only=True)
