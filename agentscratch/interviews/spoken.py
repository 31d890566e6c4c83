"""Read the spoken questions from their notebook.

The notebook is the only copy. A terminal can neither fold an answer nor follow a link, so we
separate the answer and name the lesson.
"""

import re

from agentscratch.grader.catalog import notebooks, sections_of


def spoken() -> list[tuple[str, str]]:
    "Each question, and what a strong answer covers."
    sections = sections_of(notebooks() / "prep" / "questions.ipynb").values()
    text = "\n\n".join(section.prose for section in sections)
    text = re.sub(r"\[([^]]+)\]\(\.\./(\w+)\.ipynb\)", r"\1 (\2)", text)
    return re.findall(r"(?s)### \d+\. (.+?)\s+<details>.*?</summary>\s+(.+?)\s+</details>", text)
