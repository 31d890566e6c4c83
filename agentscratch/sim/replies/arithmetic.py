"""The policy for sums, which asks the tools and believes them.

It never calculates. It asks for every operation whose operands are known, all in one reply, and
builds on whatever comes back. A tool that returns a wrong number therefore leads to a wrong answer,
which is what makes it a fair test of a loop.

A result may be a bare number, a line such as `2 + 3 = 5`, or JSON with one number in it.
"""

import re
from decimal import Decimal

from agentscratch.sim.replies.descriptions import operator_for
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
    "The number in the reply just before the prompt, if that was the answer to a sum."
    before = next(iter(view.said_by("assistant")[view.step :]), "")
    return _number_in(before) if before.startswith("The answer is ") else None


class _Evaluation:
    "A walk through sums, which ends in values, calls that are still wanted, or an obstacle."

    def __init__(self, view: View) -> None:
        self.view = view
        self.wanted: list[Json] = []
        self.jobs: dict[str, None] = {}  # what the wanted calls do, in order
        self.obstacles: list[str] = []
        self.values: dict[Operation, Number | None] = {}

    def value(self, tree: Expression) -> Number | None:
        if not isinstance(tree, Operation):
            return tree
        if tree not in self.values:
            left, right = self.value(tree.left), self.value(tree.right)
            self.values[tree] = self.result(tree.tool, left, right)
        return self.values[tree]

    def result(self, job: str, left: Number | None, right: Number | None) -> Number | None:
        if (operator := operator_for(self.view, job)) is None:
            self.obstacles.append(
                f"I would need a tool named {job} that takes two numbers, or one whose description "
                f'is as plain as "{job.title()} two numbers". '
                "The simulator does no arithmetic itself."
            )
            return None
        if left is None or right is None:
            return None
        tool, first, second = operator
        arguments = {first: left, second: right}
        result = self.view.result_of(tool, arguments)
        if result is None:
            if call(tool, **arguments) not in self.wanted:
                self.wanted.append(call(tool, **arguments))
                self.jobs[job] = None
            return None
        number = None if result.is_error else _number_in(result.text)
        if number is None:
            outcome = "failed" if result.is_error else "gave no number that I can use"
            self.obstacles.append(f"I have no answer, because {tool} {outcome}: {result.text}")
        return number


def arithmetic(view: View) -> Say | None:
    "Work out the sums in the prompt with tools that add, subtract, multiply and divide."
    trees = read(view.prompt, _previous_answer(view))
    if not trees:
        return None
    evaluation = _Evaluation(view)
    values = [evaluation.value(tree) for tree in trees]
    if evaluation.obstacles:
        return say(evaluation.obstacles[0])
    if evaluation.wanted:
        return say(f"I'll {' and '.join(evaluation.jobs)}.", *evaluation.wanted)
    answers = " and ".join(_plain(value) for value in values if value is not None)
    return say(f"The answer is {answers}." if len(values) == 1 else f"The answers are {answers}.")
