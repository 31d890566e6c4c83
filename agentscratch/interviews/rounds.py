"""Find the rounds, and read each one from its notebook.

A round is written like a drill: its words are in `nbs/interviews/NAME.ipynb`, and its checks are
the module `NAME` beside this one. It has four levels, and each level has clarifying questions. A
question knows which cases turn on its answer, so a failure can point to it. Stored progress holds
the questions' numbers, which run through the whole round, so their order must not change.
"""

import ast
import importlib
from dataclasses import dataclass
from pathlib import Path

from agentscratch.grader.catalog import Section, answered, notebooks, parts_of, sections_of
from agentscratch.grader.handouts import example_script
from agentscratch.grader.notebooks import notebook_of
from agentscratch.grader.submission import DrillError
from agentscratch.grader.trial import Case, cases_in
from agentscratch.interviews.matching import Question, read_question

LEVELS = 4
FIRST_FACT = 101  # the plain facts, which no case turns on, are numbered from here


@dataclass(frozen=True)
class Level:
    "One level. Its `solution` holds only what changes from the level before."

    number: int
    title: str
    minutes: int
    statement: str
    questions: list[Question]
    hint: str
    solution: Section


def merged(sources: list[str]) -> str:
    "One file with the imports, the constants and the latest of each definition in `sources`."
    imports, constants, definitions = set(), {}, {}
    for source in sources:
        for node in ast.parse(source).body:
            text = "\n".join(source.split("\n")[node.lineno - 1 : node.end_lineno])
            if isinstance(node, ast.Import | ast.ImportFrom):
                imports.add(text)
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                definitions[node.name] = text
            else:
                constants[text.partition("=")[0]] = text
    ordered = sorted(imports, key=lambda line: (line.startswith("from"), line))
    head = "\n\n".join(filter(None, map("\n".join, (ordered, constants.values()))))
    return "\n\n\n".join(filter(None, [head, *definitions.values()])) + "\n"


@dataclass(frozen=True)
class Round:
    """A round. The candidate must define `names`, starting from `opening.code`.

    The cases of level 2 are the functions named `case_2_...`. Checking a level means checking those
    before it too.
    """

    stem: str
    title: str
    summary: str
    names: list[str]
    opening: Section
    example: Section
    facts: list[Question]
    levels: list[Level]
    rubric: str
    follow_ups: list[tuple[str, str]]

    @property
    def name(self) -> str:
        "What the candidate calls it."
        return self.stem.replace("_", "-")

    @property
    def minutes(self) -> int:
        "The time allowed."
        return sum(level.minutes for level in self.levels)

    def questions(self, level: int) -> list[Question]:
        "The questions of the levels up to this one."
        return [each for shown in self.levels[:level] for each in shown.questions]

    def cases(self, level: int) -> list[Case]:
        "The cases of the levels up to this one."
        checks = vars(importlib.import_module(f"agentscratch.interviews.{self.stem}"))
        return [each for n in range(1, level + 1) for each in cases_in(checks, f"case_{n}_")]

    def solution(self, level: int) -> str:
        "A file that passes the levels up to this one."
        return merged([self.opening.code, *(each.solution.code for each in self.levels[:level])])


def read_round(path: Path) -> Round:
    "The round in a notebook. Each level has a statement, a cell for each question, and a hint."
    sections, count, levels = sections_of(path), 0, []
    for number in range(1, LEVELS + 1):
        first, *middle, hint = sections[f"Level {number}"].of("markdown")
        title, minutes, statement = parts_of(r"### (.+?) \((\d+) minutes\)\s+(.+)", first)
        questions = [read_question(cell, n) for n, cell in enumerate(middle, count + 1)]
        count += len(questions)
        (hint,), solution = parts_of(r"Hint: (.+)", hint), sections[f"Solution {number}"]
        levels.append(Level(number, title, int(minutes), statement, questions, hint, solution))
    head = parts_of(r"# (.+?)\s+> (.+?)\s+- Names: (.+)", sections[""].prose)
    facts = enumerate(sections["Facts"].of("markdown"), FIRST_FACT)
    return Round(
        stem=path.stem,
        title=head[0],
        summary=head[1],
        names=head[2].split(", "),
        opening=sections["Opening"],
        example=sections["Example"],
        facts=[read_question(cell, number) for number, cell in facts],
        levels=levels,
        rubric=sections["Rubric"].prose,
        follow_ups=answered(sections["Follow-up questions"]),
    )


ROUNDS = ("build-agent", "repair-agent", "long-run")  # in the order of practice


def find(name: str) -> Round:
    "The round called `name`."
    if (known := str(name).lower().replace("_", "-")) not in ROUNDS:
        raise DrillError(f"No round is called {name!r}. There are: {', '.join(ROUNDS)}.")
    return read_round(notebooks() / "interviews" / f"{known.replace('-', '_')}.ipynb")


def as_script(round: Round) -> str:
    "The file that a candidate gets: the starter, and the example."
    return f"{round.opening.code}\n\n{example_script(round.example)}"


def as_notebook(round: Round) -> str:
    """The notebook that a candidate gets: the starter, and nothing of the levels.

    Whatever moves the clock is commented out, so Run All is harmless.
    """
    welcome = (
        f"# Mock interview: {round.title}\n\n{round.summary}. You have {round.minutes} minutes "
        "for four levels, and may go on in overtime. Close the lessons and think aloud.\n\n"
        "When you are ready, remove the `#` before `mock.start()` and run that cell. The clock "
        "survives a restart. Running the cell again shows the time and the levels so far."
    )
    ask = (
        "The task is vague on purpose, so ask about it at every level, in your own words: "
        '`mock.ask("Which libraries may I use?")`. Ask one thing at a time. With no question, '
        "`mock.ask()` repeats the answers so far."
    )
    work = "Your code goes here. For a fair time, read it only once the clock is running."
    check = (
        "A pass reveals the next level. Keep changing the same code: earlier levels still count."
    )
    close = (
        "`mock.hint()` gives a nudge. `mock.finish()` stops the clock early and gives your report. "
        "After the round there are `mock.report()`, `mock.solution()` and `mock.retake()`."
    )
    opening = f'from agentscratch.interviews import interview\n\nmock = interview("{round.name}")'
    return notebook_of(
        [
            *[("markdown", welcome), ("code", opening), ("code", "# mock.start()")],
            *[("markdown", ask), ("code", "mock.ask()")],
            *[("markdown", work), ("code", round.opening.code.strip())],
            ("markdown", f"Try your code here. This is not graded. {round.example.prose}"),
            ("code", f"{round.example.code}\nmock.run(demo)"),
            *[("markdown", check), ("code", "mock.check()")],
            *[("markdown", close), ("code", "# mock.hint()")],
        ]
    )
