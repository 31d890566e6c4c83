"""Find the tool for a job among those on offer, whatever the learner has called it.

A description is read as a prompt is: its first sentence must be understood whole. "Add two numbers"
is an addition, and "Add a tip to a bill" is not. A name such as `multiply_numbers` is read in the
same way.
"""

import re
from collections.abc import Iterator

from agentscratch.sim.replies.expressions import Operation, read
from agentscratch.sim.replies.view import View

_SENTENCE_END = re.compile(r"\.(?:\s|$)|\n\s*(?:\n|\w+:|:param)")  # or a docstring's next section


def _summaries(view: View, job: str) -> Iterator[tuple[str, str]]:
    "Each tool with what its description, and then its name, says. One named `job` comes first."
    for name in sorted(view.tools, key=lambda name: name != job):
        first = _SENTENCE_END.split(view.description(name).strip()[:300])[0]
        yield name, " ".join(first.lower().replace("`", "").split())
        yield name, " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name)).lower()
        if name == job:
            return


def tool_for(view: View, job: str, pattern: str) -> str | None:
    "The tool named `job`, or else one of a single argument whose summary matches `pattern`."
    if job in view.tools:
        return job
    for name, summary in _summaries(view, job):
        if re.fullmatch(pattern, summary) and view.parameters(name) and _required(view, name) <= 1:
            return name
    return None


def _required(view: View, tool: str) -> int:
    return len(view.schema(tool).get("required", []))


_NUMBER = r"(?:(?:given|whole|input|large|big|decimal) )?(?:number|integer|int|float|value)"
_REWORDINGS = [  # into a sum in which ① and ② stand for the two parameters
    (r"^(?:use )?(?:an? |this )?(?:tool|function|this|it) (?:that |to |for )?", ""),
    (r",? and returns? (?:the|their) \w+$|^an? (?=\w+ tool$)| tool$", ""),
    (r"^(?:return|give|get|calculate|compute|find|perform)s? (?:the )?", ""),
    (r"^addition(?: of)?", "add"),
    (r"^subtraction(?: of)?", "subtract"),
    (r"^(?:multiplication(?: of)?|product$|times$)", "multiply"),
    (r"^division(?: of)?", "divide"),
    (r"^(add|sum|subtract|divide)(?:s|ing)\b", r"\1"),
    (r"^multipl(?:ies|ying)\b", "multiply"),
    (rf"\b(?:the )?(?:two |2 |both )?{_NUMBER}s(?: \w+ and \w+)?", "① and ②"),
    (rf"\b(?:(?:one|an?) {_NUMBER}|the first(?: {_NUMBER})?)\b", "①"),
    (rf"\b(?:another|the other|the second)(?: {_NUMBER})?\b", "②"),
    (r"^(sum|add|subtract|multiply|divide)$", r"\1 ① and ②"),
    (r"^subtract ① and ②", "① - ②"),
    (r"^divide ① and ②", "① / ②"),
]


def _operation_in(summary: str, first: str, second: str) -> Operation | None:
    "The summary read as a sum, with 2 for the first parameter and 1 for the second."
    for old, new in _REWORDINGS:
        summary = re.sub(old, new, summary)
    if re.search(r"\b\d", summary):  # "Multiply by 2" is another job
        return None
    for name, mark, number in ((first, "①", "2"), (second, "②", "1")):
        summary = re.sub(rf"\b{re.escape(name.lower())}\b|{mark}", number, summary)
    trees = read(summary)
    return trees[0] if len(trees) == 1 and {trees[0].left, trees[0].right} == {1, 2} else None


def _takes_numbers(schemas: list[object]) -> bool:
    kinds = (schema.get("type") if isinstance(schema, dict) else None for schema in schemas)
    return not any(kind in ("string", "array", "object", "boolean") for kind in kinds)


def operator_for(view: View, job: str) -> tuple[str, str, str] | None:
    """The tool that can add, subtract, multiply or divide, and its left and right parameters.

    The description decides their order, as in "Subtract a from b".
    """
    for name, summary in _summaries(view, job):
        parameters = view.parameters(name)
        if len(parameters) < 2:
            continue
        first, second = list(parameters)[:2]
        fits = _required(view, name) <= 2 and _takes_numbers([*parameters.values()][:2])
        found = _operation_in(summary, first, second) if fits or name == job else None
        if found and found.tool == job:
            swapped = found.left == 1 and job in ("subtract", "divide")
            return (name, second, first) if swapped else (name, first, second)
    return None
