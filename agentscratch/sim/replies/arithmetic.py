"""Ask the tools, and believe them.

This policy never calculates. It asks for every operation whose operands are known, all in one
reply, and builds on whatever comes back. A tool that returns a wrong number therefore leads to a
wrong answer, which is what makes it a fair test of a loop.

A result may be a bare number, a line such as `2 + 3 = 5`, or JSON with one number in it.

The two products do not depend on each other, so they are asked for together.
"""

import re
from decimal import Decimal

from agentscratch.sim.replies.expressions import (
    NUMBER,
    Expression,
    Number,
    Operation,
    read,
    to_number,
)
from agentscratch.sim.replies.script import Say, call, say
from agentscratch.sim.replies.view import View
from agentscratch.sim.turns import Json


def _number_in(text: str) -> Number | None:
    line = text.strip().partition("\n")[0].rpartition("=")[2]
    found = re.findall(rf"-?(?:{NUMBER})", line.lower())
    try:
        return to_number(found[0]) if len(found) == 1 else None
    except ValueError:
        return None


def _plain(number: Number) -> str:
    return format(Decimal(str(number)), "f")


def _previous_answer(view: View) -> Number | None:
    answers = (text for text in view.said_by("assistant") if text.startswith("The answer is "))
    return _number_in(next(answers, ""))


# Working through a tree ends in one of three ways: a value, some calls that are still wanted, or an
# obstacle to report.
class _Working:
    def __init__(self, view: View) -> None:
        self.view = view
        self.wanted: list[Json] = []
        self.obstacles: list[str] = []
        self.values: dict[Operation, Number | None] = {}

    def value(self, tree: Expression) -> Number | None:
        if not isinstance(tree, Operation):
            return tree
        if tree not in self.values:
            left, right = self.value(tree.left), self.value(tree.right)
            self.values[tree] = self.result(tree.tool, left, right)
        return self.values[tree]

    def result(self, tool: str, left: Number | None, right: Number | None) -> Number | None:
        names = list(self.view.parameters(tool)) if tool in self.view.tools else []
        if len(names) < 2:
            self.obstacles.append(
                f"I would need a tool named {tool} that takes two numbers. "
                "The simulator does no arithmetic itself."
            )
            return None
        if left is None or right is None:
            return None
        arguments = {names[0]: left, names[1]: right}
        result = self.view.result_of(tool, arguments)
        if result is None:
            if call(tool, **arguments) not in self.wanted:
                self.wanted.append(call(tool, **arguments))
            return None
        number = None if result.is_error else _number_in(result.text)
        if number is None:
            outcome = "failed" if result.is_error else "gave no number that I can use"
            self.obstacles.append(f"I have no answer, because {tool} {outcome}: {result.text}")
        return number


def arithmetic(view: View) -> Say | None:
    "Work out the sums in the prompt with the tools add, subtract, multiply and divide."
    trees = read(view.prompt, _previous_answer(view))
    if not trees:
        return None
    working = _Working(view)
    values = [working.value(tree) for tree in trees]
    if working.obstacles:
        return say(working.obstacles[0])
    if working.wanted:
        tools = dict.fromkeys(wanted["name"] for wanted in working.wanted)
        return say(f"I'll {' and '.join(tools)}.", *working.wanted)
    answers = " and ".join(_plain(value) for value in values if value is not None)
    return say(f"The answer is {answers}." if len(values) == 1 else f"The answers are {answers}.")
