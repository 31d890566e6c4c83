"""Write the modules that the notebooks in ./nbs export: the library's core, and `mini`.

`nbdev-export` writes the core too, but it also replaces the package's docstring with a list of
every hand-written module, and nbdev has no setting to stop that.
"""

import json
import re
from pathlib import Path

from nbdev.doclinks import nbglob
from nbdev.export import nb_export

ANSWER = re.compile(r"^```python\n%%part (\w+)\n(.*?)^```$", re.M | re.S)


def export_answers(notebook: Path, mini: Path) -> None:
    from agentscratch.course.parts import exported  # only now is the core sure to be fresh

    for cell in json.loads(notebook.read_bytes())["cells"]:
        for part, code in ANSWER.findall("".join(cell["source"])):
            mini.mkdir(exist_ok=True)
            (mini / f"{part}.py").write_bytes(exported(part, code, "../../nbs").encode())


if __name__ == "__main__":
    notebooks = sorted(nbglob(Path("nbs").resolve(), as_path=True))
    for notebook in notebooks:
        nb_export(notebook)
    for notebook in notebooks:
        export_answers(notebook, Path("agentscratch/mini"))
