"""Find the design rounds, and read each one from `nbs/design/NAME.ipynb`."""

import re
from dataclasses import dataclass
from pathlib import Path

from agentscratch.grader.catalog import notebooks, parts_of, sections_of
from agentscratch.grader.submission import DrillError
from agentscratch.interviews.design.sums import Sum, filled, value_of
from agentscratch.interviews.matching import Question, read_question
from agentscratch.interviews.sittings import table

ROUNDS = ("support-refunds", "document-questions", "coding-service")
ASKING, SKETCH, SUMS = 1, 2, 3  # the first three stages; the rest are pushback


@dataclass(frozen=True)
class Stage:
    "What the interviewer asks, and what a `strong` answer covers."

    number: int
    title: str
    minutes: int
    statement: str
    strong: str


@dataclass(frozen=True)
class Round:
    "A design round. Its `requirements` shape the design, and its `facts` are only worth knowing."

    name: str
    title: str
    summary: str
    opening: str
    requirements: list[Question]
    facts: list[Question]
    stages: list[Stage]
    sums: list[Sum]
    rubric: list[str]
    worked: str

    @property
    def minutes(self) -> int:
        "The time allowed."
        return sum(stage.minutes for stage in self.stages)


def _sums(rows: list[tuple[str, str, str]], cells: list[str]) -> list[Sum]:
    figures = {
        name: float(re.sub("[$,%]", "", value)) / (100 if "%" in value else 1)
        for _, value, name in rows
    }
    sums = []
    for number, cell in enumerate(cells, 1):
        pattern = r"\*\*(.+?)\*\*\s+`(\w+) = (.+?)` (.+?)\.\s+(.+?)\s+(- .+)"
        text, name, formula, unit, lesson, rest = parts_of(pattern, cell)
        slips = [(value_of(f, figures), say) for f, say in re.findall(r"- `(.+?)`: (.+)", rest)]
        figures[name] = value_of(formula, figures)
        arithmetic = filled(formula, figures)
        sums.append(Sum(number, text, unit, figures[name], arithmetic, lesson, slips))
    return sums


def read_round(path: Path) -> Round:
    "The round in a notebook. docs/project/writing-a-drill.md has the format."
    cells = {heading: section.of("markdown") for heading, section in sections_of(path).items()}
    title, summary = parts_of(r"# (.+?)\s+> (.+?)(?:\n.*)?", cells[""][0])
    needs, (figures, *rest) = cells["Requirements"], cells["Sums"]
    rows = re.findall(r"(?m)^\| (.+) \| (.+) \| `(\w+)` \|$", figures)
    known = [read_question(cell, n) for n, cell in enumerate([*needs, *cells["Facts"]], 1)]
    sums, stages = _sums(rows, rest), []
    for number, cell in enumerate(cells["Stages"], 1):
        name, minutes, task, strong = parts_of(
            r"### (.+?) \((\d+) minutes\)\s+(.+?)\s+Strong: (.+)", cell
        )
        if number == SUMS:
            figures = table(["Figure", "Value"], *(row[:2] for row in rows))
            asked = "\n".join(f"{each.number}. {each.text}" for each in sums)
            task = f"{task}\n\n{figures}\n\n{asked}"
        stages.append(Stage(number, name, int(minutes), task, strong))
    return Round(
        name=path.stem.replace("_", "-"),
        title=title,
        summary=summary,
        opening="\n\n".join(cells["Opening"]),
        requirements=known[: len(needs)],
        facts=known[len(needs) :],
        stages=stages,
        sums=sums,
        rubric=cells["Rubric"],
        worked="\n\n".join(cells["Worked answer"]),
    )


def find(name: str) -> Round:
    "The design round called `name`."
    if (known := str(name).lower().replace("_", "-")) not in ROUNDS:
        raise DrillError(f"No design round is called {name!r}. There are: {', '.join(ROUNDS)}.")
    return read_round(notebooks() / "design" / f"{known.replace('-', '_')}.ipynb")
