"""Outside the core, the package touches an agent and a run only through their named operations.

A plugin that needs more should get a new operation in nbs/03b_inside.ipynb, and a place here.
"""

import ast
import re
from pathlib import Path

import pytest

import agentscratch
from agentscratch import Agent, Run

PUBLIC = """
    run stream arun astream history rewrite reconfigure notify client system tools limits plugins
    active last_result agent context parent steps usage cost call_id end stop cancel cancelled
    charge finish inside prompt_lock
"""
FOR_THE_PACKAGE = """
    context_tokens open_results emit mask_errors carry_on family parent_call_id price adapt_model
    report
"""
IMPORTABLE = {"Agent", "Plugin", "Prompt", "Run", "Spending", "call_tool", "current_run"}

PACKAGE = Path(agentscratch.__file__).parent
CORE = {"agent.py", "_runtime", "_compat"}
APART = {"sim", "mini", "drills"}  # they have agents and runs of their own, or none
HOLDER = re.compile(r"(\w*_)?(agent|run|run\(\)|active|parent|child)$")


def members():
    agent = Agent(lambda messages, system, tools: None)
    return {name for name in dir(agent) + dir(Run(agent)) if not name.startswith("__")}


SEAM = set((PUBLIC + FOR_THE_PACKAGE).split())
INSIDE = members() - SEAM


def attributes(tree):
    """Each use of an attribute of something that is named like an agent or a run, or is one."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            if HOLDER.match(ast.unparse(node.value).rpartition(".")[2]):
                yield node
        elif isinstance(node, ast.ClassDef) and "Agent" in "".join(map(ast.unparse, node.bases)):
            inner = [each for each in ast.walk(node) if isinstance(each, ast.Attribute)]
            yield from (each for each in inner if ast.unparse(each.value) == "self")


def reaches(source):
    tree = ast.parse(source)
    found = [ast.unparse(node) for node in attributes(tree) if node.attr in INSIDE]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            for name in (f"{node.module}.{each.name}" for each in node.names):
                module, _, last = name.rpartition(".")
                hidden = module == "agentscratch.agent" and last not in IMPORTABLE
                if hidden or name.startswith("agentscratch._runtime.scope"):
                    found.append(name)
    return found


def test_nothing_reaches_past_the_named_operations():
    paths = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py")]
    checked = [path for path in paths if path.parts[0] not in CORE | APART]
    assert Path("service.py") in checked
    found = {str(path): reaches((PACKAGE / path).read_text("utf-8")) for path in checked}
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "source",
    [
        "run.ending = None",
        "run.agent.ledger.tokens(history)",
        "self._agent.step",
        "current_run().scope.cancel()",
        "run.parent.spending.release()",
        "class Mine(Agent):\n  def size(self): return self.ledger",
        "from agentscratch._runtime.scope import Scope",
        "from agentscratch._runtime import scope",
        "from agentscratch.agent import use_tool",
    ],
)
def test_a_reach_is_noticed(source):
    assert reaches(source)


def test_the_named_operations_exist_and_the_public_ones_are_documented():
    page = (Path(__file__).parents[2] / "docs" / "api.md").read_text("utf-8")
    assert members() >= SEAM
    assert [name for name in PUBLIC.split() if not re.search(rf"`{name}[`(]", page)] == []
