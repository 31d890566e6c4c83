"""A course folder from the last release still runs.

The sample is what `agentscratch learn --copy-only` wrote at version 1, packed and never edited.
"""

import json
import re
import tarfile
from importlib import import_module
from pathlib import Path

import pytest
from notebook_helpers import batches, run_notebooks

SAMPLE = Path(__file__).parent / "samples" / "course-v1.tar.xz"
IMPORT = re.compile(r"^ *from (agentscratch[\w.]*) import (\([^)]*\)|.*)", re.M)

with tarfile.open(SAMPLE) as archive:
    NOTEBOOKS = {
        Path(member.name).relative_to("course-v1"): json.load(archive.extractfile(member))
        for member in archive
        if member.name.endswith(".ipynb")
    }
BATCHES = batches(NOTEBOOKS)


def imports_of(notebook):
    for cell in notebook["cells"]:
        code = re.sub("#.*", "", "".join(cell["source"])) if cell["cell_type"] == "code" else ""
        for module, names in IMPORT.findall(code):
            yield from ((module, name) for name in re.findall(r"(\w+)(?: as \w+)?", names))


def test_every_name_that_it_imports_is_there():
    wanted = {pair for notebook in NOTEBOOKS.values() for pair in imports_of(notebook)}
    assert len(NOTEBOOKS) == 224 and len(wanted) > 500
    missing = []
    for module, name in sorted(wanted):
        try:
            exec(f"from {module} import {name}", {})
        except ImportError as error:
            missing.append(f"{module}:{name} ({error})")
    assert missing == []


@pytest.mark.parametrize("module", ["agentscratch._plumbing.blocks", "agentscratch.coder.files"])
def test_a_name_that_never_existed_is_still_an_error(module):
    assert not hasattr(import_module(module), "no_such_name")


@pytest.mark.slow("the 224 notebooks of the released course")
@pytest.mark.parametrize("target", BATCHES)
def test_its_notebooks_run(target, tmp_path):
    with tarfile.open(SAMPLE) as archive:
        archive.extractall(tmp_path, filter="data")
    run_notebooks(tmp_path / "course-v1", target, BATCHES[target])
