"""The learner's package: their code is what runs, the reference stands in, and nothing is lost."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from notebook_helpers import output_of, run_cells

from agentscratch.course.parts import PARTS, starting_files
from agentscratch.course.project import write_files
from agentscratch.course.scripts import PROMPTS, play
from agentscratch.course.shop import FILES, FIXES
from agentscratch.sim import Simulator, call

ROOT = Path(__file__).parents[2]
ANSWER = re.compile(r"^```python\n(%%part .*?)^```$", re.M | re.S)
LOAD = "from agentscratch.course import *; course = start(); load_my_agent(lesson=99)"


def cells_of(lesson):
    cells = json.loads((ROOT / "nbs" / f"{lesson}.ipynb").read_bytes())["cells"]
    return [(cell["cell_type"], "".join(cell["source"])) for cell in cells]


def by_part(sources):
    return {source.split()[1]: source for source in sources if source.startswith("%%part")}


CELLS = [cell for lesson in dict(PARTS.values()) for cell in cells_of(lesson)]
STUBS = by_part(source for kind, source in CELLS if kind == "code")
ANSWERS = by_part(answer for _, source in CELLS for answer in ANSWER.findall(source))


def run(folder, *sources, **variables):
    output_of(run_cells, [LOAD, *sources], folder / ".printed", folder=folder, **variables)
    return json.loads((folder / ".printed").read_bytes())


def functions_in(cell):
    tree = ast.parse(cell.partition("\n")[2])
    return tree, [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]


def unwritten(part):
    _, functions = functions_in(STUBS[part])
    return [f.name for f in functions if ast.unparse(f.body[-1]) == "raise NotImplementedError"]


def answer_without(part, names):
    tree, functions = functions_in(ANSWERS[part])
    for function in functions:
        if function.name in names:
            function.body[1:] = ast.parse("raise NotImplementedError").body
    return f"%%part {part}\n{ast.unparse(tree)}"


def test_each_exercise_is_its_answer_with_some_functions_left_to_write():
    assert list(STUBS) == list(ANSWERS) == list(PARTS)
    for part, stub in STUBS.items():
        assert unwritten(part)
        same = f"%%part {part}\n{ast.unparse(functions_in(stub)[0])}"
        assert answer_without(part, unwritten(part)) == same


def test_no_function_can_be_left_unwritten(tmp_path):
    gaps = [(part, name) for part in PARTS for name in unwritten(part)]
    _, *printed = run(tmp_path, *(answer_without(part, [name]) for part, name in gaps))
    for (part, name), said in zip(gaps, printed, strict=True):
        assert said.endswith(f"`{name}`.\nUntil it passes, the reference stands in for `{part}`.\n")


def test_the_reference_imports_only_the_standard_library_and_the_sdk():
    imported = set()
    for file in (ROOT / "agentscratch" / "mini").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module)
    assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names == {"anthropic"}


MY_FILES = ANSWERS["files"].replace("Edited {path}", "I mended {path}")


def lesson_6(folder):
    sources = [source for kind, source in cells_of("06_search") if kind == "code"]
    return "".join(run(folder, *sources)[1:])


def test_a_later_lesson_runs_the_learners_part_until_it_fails_its_checks(tmp_path):
    assert run(tmp_path, MY_FILES)[1].startswith("Solved.")
    printed = lesson_6(tmp_path)
    assert "Your own parts: files.\nThe reference stands in for: model, tools," in printed
    assert "I mended shop/cart.py" in printed and "Edited shop" not in printed

    file = tmp_path / "my_agent" / "files.py"
    file.write_text(broken := file.read_text().replace(") != 1:", ") == 0:"))
    loading, progress = run(tmp_path, "show_progress()")
    assert "my_agent/files.py has changed, and fails its checks" in loading
    assert "0 of 23 parts are yours" in progress
    printed = lesson_6(tmp_path)
    assert "chat, files.\n" in printed and "Edited shop/cart.py" in printed
    assert file.read_text() == broken


def test_neither_a_rerun_nor_a_new_answer_loses_work(tmp_path):
    file = tmp_path / "my_agent" / "files.py"
    by_hand = f"_ = open({str(file)!r}, 'a').write('# By hand')"
    read = f"print(open({str(file)!r}).read())"
    steps = [MY_FILES, STUBS["files"], by_hand, MY_FILES, read, ANSWERS["files"], "show_progress()"]
    _, _, blank, _, rerun, kept, replaced, progress = run(tmp_path, *steps)
    assert "your working my_agent/files.py stays" in blank
    assert "that is what is checked.\nSolved." in rerun and "# By hand" in kept
    (backup,) = file.parent.glob("files.py.*.bak")
    assert backup.name in replaced and backup.read_text().endswith("# By hand")
    assert "I mended" not in file.read_text() and re.search(r"files +YOURS", progress)


def test_a_verdict_quotes_the_latest_draft(tmp_path):
    drafts = [
        ANSWERS["model"].replace("(content: list[Json]) -> str:", f"(content):\n    {line}\n")
        for line in ("content.first", "content.second")
    ]
    _, first, second = run(tmp_path, *drafts)
    assert "in text_of: content.first" in first and "in text_of: content.second" in second


SUBMIT = """
import pathlib, signal, sys
from agentscratch.course import workbench
workbench.Workbench(pathlib.Path.cwd()).submit("files", sys.argv[1])
print(signal.getitimer(signal.ITIMER_REAL))
"""
HURRY = """
import signal, time
signal.setitimer(signal.ITIMER_REAL, signal.getitimer(signal.ITIMER_REAL)[0] / 100)
"""  # brings the alarm forward, if one is set


@pytest.mark.parametrize("line", ["while True: path = path", "time.sleep(600)"])
def test_a_part_that_never_returns_is_stopped_and_shown_its_line(tmp_path, line):
    tree, functions = functions_in(ANSWERS["files"])
    (edit,) = [function for function in functions if function.name == "edit"]
    edit.body[1:] = ast.parse(HURRY + line).body
    argv = [sys.executable, "-c", SUBMIT, ast.unparse(tree)]  # on the main thread, as in Jupyter
    verdict = subprocess.check_output(argv, cwd=tmp_path, text=True, timeout=120)
    assert "still running after 30 seconds" in verdict and "\n  in edit: " in verdict
    assert verdict.endswith("the reference stands in for `files`.\n(0.0, 0.0)\n")


@pytest.mark.parametrize("record", ["", "[]", '{"format": 1, "failed": 3}'])
def test_a_damaged_record_only_means_checking_again(tmp_path, record):
    run(tmp_path, MY_FILES, STUBS["search"])
    (tmp_path / "my_agent" / "checked.json").write_text(record)
    assert "Your own parts: files.\n" in run(tmp_path)[0]


def test_a_mistake_in_the_cell_itself_is_named_and_the_lesson_goes_on(tmp_path):
    typo = ANSWERS["plan"].replace("class Plan:", "class Plan")
    stray = ANSWERS["plan"].replace("MARKS = ", "MARKS = helper_from_the_notebook + ")
    _, syntax, name, _ = run(tmp_path, typo, stray, "from my_agent.plan import Plan")
    assert "Not yet. SyntaxError" in syntax and "class Plan" in syntax
    assert "Not yet. NameError" in name and "helper_from_the_notebook" in name


GUIDES = """    from my_agent.search import project_files
    guides = [p for p in project_files() if Path(p).name in ("AGENTS.md", "CLAUDE.md")]
    others = [f"{p}: {read_guide(p)}" for p in guides if p != "AGENTS.md"]
    parts = [RULES, facts, read_guide("AGENTS.md"), *others, *sections]
"""
IGNORED = """    if Path(".gitignore").exists() and name in text_in(".gitignore").splitlines():
        return False
    return name.isprintable()"""


@pytest.mark.parametrize(
    ("part", "old", "new", "shown"),
    [
        ("search", "    return name.isprintable()", IGNORED, "Yours:\nshop/postage.py"),
        ("shell", '["bash", ', '["bash", "-o", "pipefail", ', "Yours:\nExit code 1."),
        (
            "prompt",
            '    parts = [RULES, facts, read_guide("AGENTS.md"), *sections]\n',
            GUIDES,
            "rule: True",
        ),
    ],
    ids=["search", "shell", "prompt"],
)
def test_the_improvement_that_a_lesson_suggests_passes_and_equals_the_library(
    tmp_path, part, old, new, shown
):
    (match,) = [s for kind, s in cells_of(PARTS[part][0]) if kind == "code" and "CodingAgent" in s]
    steps = [
        ANSWERS[part],
        "project = Project(course)",
        match,
        ANSWERS[part].replace(old, new),
        match,
    ]
    *_, before, verdict, after = run(tmp_path, *steps)
    assert verdict.startswith("Solved.") and shown in after and shown not in before


def test_a_real_model_runs_no_call_until_it_is_allowed(tmp_path):
    job = """
from my_agent.coder import Coder
import builtins
def attempt(model):
    return Coder(model, lambda question: "yes", {}).run("Make the tests pass.")
def answering(word):
    builtins.input = lambda question: word
    project.unscripted(attempt, by="model")
project = Project(course)
"""
    assert "No model is on" in run(tmp_path, job + "answering('y')")[1]
    with Simulator(thinking=True) as provider:
        provider.policy(play)
        live = {"AGENTSCRATCH_LIVE": "1", "ANTHROPIC_BASE_URL": provider.url}
        steps = [job + "answering('')", "answering('y')", "print(course.spent)"]
        _, no, yes, spent = run(tmp_path, *steps, **live, ANTHROPIC_API_KEY="k")
    assert "Stopped" in no and "> shell" not in no
    assert "Now: 0 failed, 6 passed" in yes and float(spent) > 0 and not provider.rejected


@pytest.fixture
def program(tmp_path):
    """Runs `python -m my_agent` in the shop, where agentscratch cannot be imported."""
    write_files(tmp_path, {name: text.decode() for name, text in starting_files().items()})
    write_files(tmp_path, {"agentscratch.py": "raise ImportError('not installed')"})
    write_files(shop := tmp_path / "shop", FILES)
    with Simulator(thinking=True) as sim:
        sim.policy(play)

        def my_agent(*arguments, typed="", **variables):
            env = {name: v for name, v in os.environ.items() if "ANTHROPIC_" not in name}
            env |= {"PYTHONPATH": str(tmp_path), "MY_AGENT_HOME": str(tmp_path / "home")}
            env |= {"ANTHROPIC_BASE_URL": sim.url, "ANTHROPIC_API_KEY": "k"} | variables
            argv = [sys.executable, "-m", "my_agent", *arguments]
            options = {"input": typed, "capture_output": True, "text": True, "timeout": 120}
            return subprocess.run(argv, cwd=shop, env=env, **options)

        my_agent.sim, my_agent.shop, my_agent.home = sim, shop, tmp_path / "home"
        yield my_agent
        assert sim.rejected == []


def mended(shop):
    return [
        name for name, (_, new) in FIXES.items() if new in (shop / f"shop/{name}.py").read_text()
    ]


def test_it_mends_the_shop_without_agentscratch_and_says_what_it_is(program):
    done = program("Make the tests pass.", "--yes")
    assert (done.returncode, mended(program.shop)) == (0, list(FIXES))
    assert "reference stands in for" in done.stderr and "does not guard against" in done.stderr
    assert program("Hello!", "--resume").returncode == 0
    assert "Make the tests pass." in str(program.sim.requests[-1]["messages"][0])


def test_the_chat_asks_before_it_edits_or_runs_anything(program):
    fix = "Fix the failing cart test.\n"
    done = program(typed=f"{fix}no\n{fix}y\nno\n{fix}a\ny\n/undo\n")
    assert re.findall(r"Allow (\w+)", done.stdout) == ["shell", "shell", "edit", "shell", "edit"]
    assert done.stdout.count("0 failed, 2 passed.") == 1
    assert (done.returncode, mended(program.shop)) == (0, [])


def test_a_real_mcp_server_lends_its_tools_and_bad_settings_are_named(program):
    server = (
        "from mcp.server.mcpserver import MCPServer\n"
        "def count(item: str) -> str: return f'17 x {item}'\n"
        "server = MCPServer('stock'); server.tool()(count); server.run()"
    )
    settings = {"servers": {"stock": [sys.executable, "-c", server]}}
    write_files(program.home, {"settings.json": "\ufeff" + json.dumps(settings)})
    program.sim.answer("Count.", call("stock__count", item="lamp"), "There are {result}.")
    assert "There are 17 x lamp." in program("Count.", "--yes").stdout

    for text, cause in [
        ('{"servers": {},}', "not JSON"),
        ('{"before": {"Edit": "false"}}', "Edit"),
    ]:
        write_files(program.home, {"settings.json": text})
        done = program("Count.")
        assert done.returncode == 1 and cause in done.stderr


def test_the_shop_command_runs_the_learners_own_agent(tmp_path):
    run(tmp_path, MY_FILES)
    argv = [sys.executable, "-m", "agentscratch", "shop", "Make the tests pass.", "--yes"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "not a language model" in done.stdout and "I mended shop/stock.py" in done.stdout
    assert done.stdout.endswith("0 failed, 6 passed\n")


def test_the_shop_command_answers_each_prompt_that_it_offers_and_no_other(tmp_path):
    argv = [sys.executable, "-m", "agentscratch", "shop", "--yes"]
    typed = "".join(f"{prompt}\n" for prompt in [*PROMPTS, "Refund order A1042"])
    done = subprocess.run(argv, cwd=tmp_path, input=typed, capture_output=True, text=True)
    *known, unknown, _ = done.stdout.split("you> ")[1:]
    assert ["[script]" in said and "I know only" not in said for said in known] == [True] * 6
    assert all(prompt in unknown for prompt in PROMPTS)
