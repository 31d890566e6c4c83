"""Results as Markdown, and their places in the docs page."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [
        f"| {' | '.join(cell.replace('|', '&#124;') for cell in row)} |" for row in [head, *rows]
    ]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


@dataclass(frozen=True)
class Target:
    measure: str
    wanted: str
    found: str
    met: bool

    @classmethod
    def at_most(cls, measure: str, limit: float, ratio: float) -> "Target":
        return cls(measure, f"at most {limit}", f"{ratio:.2f}", ratio <= limit)


@dataclass(frozen=True)
class Part:
    "What one part of the benchmark found."

    text: str
    targets: list[Target] = field(default_factory=list)


def summary(targets: Iterable[Target]) -> str:
    rows = [[t.measure, t.wanted, t.found, "met" if t.met else "**missed**"] for t in targets]
    return table(["Measure", "Target", "agentscratch", "Verdict"], rows)


def filled(page: str, sections: Mapping[str, str]) -> str:
    "`page` with each section between its `<!-- name -->` and `<!-- /name -->`."
    for name, text in sections.items():
        place = re.search(rf"<!-- {name} -->\n(.*?)<!-- /{name} -->", page, re.DOTALL)
        if not place:
            raise ValueError(f"The page has no <!-- {name} --> and <!-- /{name} --> lines.")
        page = f"{page[: place.start(1)]}\n{text}\n\n{page[place.end(1) :]}"
    return page
