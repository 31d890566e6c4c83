"""Find the drills, and read each one from its notebook.

A drill's words are in `nbs/drills/NAME.ipynb`, whose headings are its format. The stub and the
solution are ordinary cells, which are run and linted like any other, and are read from here as
text. Its checks are the module `agentscratch.drills.NAME`.
"""

import difflib
import importlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

import agentscratch
from agentscratch.grader.submission import DrillError
from agentscratch.grader.trial import Case, cases_in

DIFFICULTIES = ("easy", "medium", "hard")


@dataclass(frozen=True)
class Section:
    "The cells under one `## Heading`, as (cell type, source)."

    cells: list[tuple[str, str]]

    def of(self, kind: str) -> list[str]:
        "The sources of the `markdown` cells, or the `code` ones."
        return [source for each, source in self.cells if each == kind]

    @property
    def prose(self) -> str:
        "The text, without the code cells."
        return "\n\n".join(self.of("markdown"))

    @property
    def code(self) -> str:
        "The code cells, as one file."
        return "\n\n\n".join(self.of("code")) + "\n"

    @property
    def markdown(self) -> str:
        "Every cell in order, with the code fenced."
        return "\n\n".join(
            s if k == "markdown" else f"````python\n{s}\n````" for k, s in self.cells
        )


def sections_of(path: Path) -> dict[str, Section]:
    "A notebook, split at the cells that start with `## `. The part before them is under ''."
    sections = {"": (current := Section([]))}
    for cell in json.loads(path.read_bytes())["cells"]:
        kind, source = cell["cell_type"], "".join(cell["source"]).strip()
        if kind == "markdown" and source.startswith("## "):
            heading, _, source = source.partition("\n")
            current = sections[heading[3:].strip()] = Section([])
        if source.strip():
            current.cells.append((kind, source.strip()))
    return sections


def parts_of(pattern: str, cell: str) -> tuple[str, ...]:
    "The groups of a `pattern` that the whole cell must match."
    if found := re.fullmatch(pattern, cell, re.DOTALL):
        return found.groups()
    raise DrillError(f"The cell {cell[:40]!r} should match {pattern!r}.")


def answered(section: Section) -> list[tuple[str, str]]:
    "The question and the answer of each cell that is `**A question?**`, a blank line and text."
    parts = (cell.partition("\n\n") for cell in section.of("markdown"))
    return [(first.removeprefix("**").removesuffix("**"), rest) for first, _, rest in parts]


@dataclass(frozen=True)
class Drill:
    "A drill. The learner must define `names`, starting from `task.code`."

    name: str
    title: str
    summary: str
    difficulty: str
    minutes: int
    lesson: str
    names: list[str]
    task: Section
    hints: list[str]
    solution: Section
    example: Section  # defines `demo()`, and does not call it
    follow_ups: list[tuple[str, str]]  # (question, answer)

    @property
    def stem(self) -> str:
        "The name of its notebook, its module of checks and the learner's file."
        return self.name.replace("-", "_")

    @property
    def cases(self) -> list[Case]:
        "Its checks."
        return cases_in(vars(importlib.import_module(f"agentscratch.drills.{self.stem}")))


def read_drill(path: Path) -> Drill:
    "The drill in a notebook. A slip in the format is named as the author's."

    def need(holds: object, what: str) -> None:
        if not holds:
            raise DrillError(f"The drill {path.name} needs {what}.")

    sections = sections_of(path)
    for heading in ("Task", "Hints", "Solution", "Example", "Follow-up questions"):
        need(heading in sections, f"a cell that starts with `## {heading}`")
    head, hints = sections[""].prose, sections["Hints"].of("markdown")
    facts = dict(re.findall(r"(?m)^(#|>|- \w+:) +(.+)$", head))
    for mark in ("#", ">", "- Difficulty:", "- Minutes:", "- Lesson:", "- Names:"):
        need(mark in facts, f"a line that starts with `{mark}` in its first cell")
    need(facts["- Difficulty:"] in DIFFICULTIES, f"a difficulty out of {', '.join(DIFFICULTIES)}")
    need(facts["- Minutes:"].isdecimal(), "a whole number of minutes")
    need(len(hints) == 3, "three hints, a cell each")
    for heading in ("Task", "Solution", "Example"):
        need(
            sections[heading].prose and sections[heading].of("code"), f"text and code in {heading}"
        )
    need("def demo(" in sections["Example"].code, "a function `demo` in Example")
    follow_ups = answered(sections["Follow-up questions"])
    need(follow_ups and all(answer for _, answer in follow_ups), "an answer under each follow-up")
    return Drill(
        name=path.stem.replace("_", "-"),
        title=facts["#"],
        summary=facts[">"],
        difficulty=facts["- Difficulty:"],
        minutes=int(facts["- Minutes:"]),
        lesson=facts["- Lesson:"],
        names=re.findall(r"\w+", facts["- Names:"]),
        task=sections["Task"],
        hints=hints,
        solution=sections["Solution"],
        example=sections["Example"],
        follow_ups=follow_ups,
    )


def notebooks() -> Path:
    "The course's own `nbs` folder, in a wheel or a checkout."
    package = Path(agentscratch.__file__).resolve().parent
    return (package / "_course" if (package / "_course").is_dir() else package.parent) / "nbs"


def drill_paths() -> dict[str, Path]:
    "The notebook of each drill, by name."
    paths = sorted((notebooks() / "drills").glob("[!._]*.ipynb"))
    return {path.stem.replace("_", "-"): path for path in paths}


def drills() -> list[Drill]:
    "Every drill, in the order of practice: by lesson, and then from easy to hard."
    found = map(read_drill, drill_paths().values())
    return sorted(
        found,
        key=lambda d: (d.lesson.partition("_")[0], DIFFICULTIES.index(d.difficulty), d.minutes),
    )


def find(name: str) -> Drill:
    "The drill called `name`."
    paths = drill_paths()
    if path := paths.get(name.lower().replace("_", "-")):
        return read_drill(path)
    near = difflib.get_close_matches(name, paths, 1)
    near = near or [each for each in sorted(paths) if name.lower() in each.split("-")]
    guess = f" Did you mean {' or '.join(near)}?" if near else ""
    raise DrillError(f"No drill is called {name!r}.{guess} See `agentscratch drill list`.")
