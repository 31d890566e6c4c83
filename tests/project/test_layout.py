"""The rules of the tree that import-linter cannot state."""

import json
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "agentscratch"
IMPORT = re.compile(r"^ *from (agentscratch[\w.]*) import (\([^)]*\)|.*)", re.M)


def imports_in(code):
    for module, names in IMPORT.findall(re.sub("#.*", "", code)):
        yield from ((module, name) for name in re.findall(r"(\w+)(?: as \w+)?", names))


def trespasses(importer, code):
    """The private modules of other packages that `code` imports."""
    for module, name in imports_in(code):
        for private in re.finditer(r"\._[a-z]", f"{module}.{name}"):
            owner = f"{module}.{name}"[: private.start()]
            if not importer.startswith(owner + ".") and (ROOT / owner.replace(".", "/")).is_dir():
                yield f"{importer} imports {module}.{name}"


def test_a_private_module_is_imported_only_inside_its_package():
    planted = "from agentscratch.coder.files._patches import parse_patch"
    assert list(trespasses("agentscratch.coder.agent", planted))
    assert not list(trespasses("agentscratch.coder.files.tools", planted))
    found = []
    for path in PACKAGE.rglob("*.py"):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        if "_compat" not in name:
            found += trespasses(name, path.read_text("utf-8"))
    assert found == []


def needs_compat(module, name):
    from agentscratch._compat.table import MODULES, NAMES

    short = module.removeprefix("agentscratch.")
    if "_compat" in module or f"{short}:{name}" in NAMES:
        return name not in vars(import_module(module)) or "_compat" in module
    if short not in MODULES:
        return False
    found = import_module(module)
    if found.__spec__.origin is None:
        return True
    return name not in vars(found) and find_spec(f"{module}.{name}") is None


def test_todays_notebooks_and_tests_do_without_compat():
    assert needs_compat("agentscratch._plumbing.blocks", "blocks_of")
    scripts = [*ROOT.glob("tests/**/*.py"), *ROOT.glob("bench/*.py")]
    sources = {path: path.read_text("utf-8") for path in scripts}
    for path in ROOT.glob("nbs/**/*.ipynb"):
        cells = json.loads(path.read_text("utf-8"))["cells"]
        sources[path] = "\n".join("".join(cell["source"]) for cell in cells)
    del sources[Path(__file__)]
    found = [
        f"{path.name} imports {module}.{name}"
        for path, code in sources.items()
        for module, name in imports_in(code)
        if needs_compat(module, name)
    ]
    assert found == []


def test_no_folder_has_more_than_twenty_modules_unless_each_is_an_exercise():
    sizes = {path.parent: len(list(path.parent.glob("*.py"))) for path in PACKAGE.rglob("*.py")}
    assert {folder.name for folder, size in sizes.items() if size > 20} == {"drills", "mini"}
