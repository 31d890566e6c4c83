"""The lessons as learners use them: solved, solved wrongly, rerun, and against another provider."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from agentscratch.sim import Simulator

NBS = Path(__file__).parents[2] / "nbs"
LESSONS = sorted(path.stem for path in NBS.glob("*.ipynb"))
ANSWER = re.compile(r"<summary>Answer</summary>\s*```python\n(.*?)```", re.S)

# For each answer, plausible mistakes: the text to change, what to put there, and the hint it earns.
MISTAKES = {
    "def chat": [
        ("history + [question]", "[question]", "Send the earlier messages"),
        ("[question, reply.message]", "[question]", "Record both sides"),
    ],
    "def dispatch": [
        ('**block["input"]', '*block["input"].values()', "by name"),
        ("repr(error)", "str(error)", "no text"),
        ("repr(error)", "error", "is a string"),
        ('result | {"content": repr', '{"content": repr', "tool_result block"),
    ],
    "def my_loop": [
        ("range(max_steps)", "range(max_steps + 1)", "Give up when"),
        ('"content": results', '"content": results[:1]', "without `tool_result` blocks"),
        (', "is_error": True', "", "error result"),
    ],
    "def frugal_agent": [
        ("spent + client.cost(Usage(input_tokens=size)) <=", "spent <=", "Look ahead"),
        ("0, guess_tokens([history, toolbox.schemas])", "0, 0", "Look ahead"),
        ("next_size(reply, results)", "reply.usage.total_input_tokens", "Look ahead"),
        ("spent += client", "spent += 3 * client", "too soon"),
    ],
    "class Quota": [
        ("def before_run", "def before_model", "in the whole run"),
        ("if call.name == self.name", "if True", "Count no other tool"),
        ("= name, allowed", '= "refund", 2', "that you were given"),
    ],
}

RUNNER = """
import json, sys
from execnb.shell import CaptureShell

shell, printed = CaptureShell(), []
for source in json.load(sys.stdin):
    outputs = shell.run(source)
    if shell.exc:
        sys.exit(f"{source}\\n\\n{shell.exc!r}")
    printed.append("".join("".join(output.get("text", "")) for output in outputs))
print(json.dumps(printed))
"""


def cells_of(lesson):
    cells = json.loads((NBS / f"{lesson}.ipynb").read_text(encoding="utf-8"))["cells"]
    return [(cell["cell_type"], "".join(cell["source"])) for cell in cells]


def run(sources, folder, **variables):
    """What each of `sources` prints, when they are run in turn in one fresh shell."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("AGENTSCRATCH_", "ANTHROPIC_"))}
    done = subprocess.run(
        [sys.executable, "-c", RUNNER],
        input=json.dumps(sources),
        cwd=folder,
        env=env | {"PYTHONUTF8": "1"} | variables,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("lesson", LESSONS)
def test_every_cell_runs_twice_and_every_check_tells_right_from_wrong(lesson, tmp_path):
    sources, expected, check = [], {}, None
    for kind, source in cells_of(lesson):
        if kind == "code":
            sources += [source, source]
            if "with your_turn()" in source:
                check, expected[len(sources) - 1] = source, "^Not started"
        for answer in ANSWER.findall(source):
            (mistakes,) = [found for name, found in MISTAKES.items() if answer.startswith(name)]
            for right, wrong, hint in mistakes:
                assert right in answer
                sources += [answer.replace(right, wrong), check]
                expected[len(sources) - 1] = f"(?s)^Not yet.*{hint}"
            sources += [answer, check]
            expected[len(sources) - 1] = "^Solved.\n$"
    assert expected or lesson in ("index", "03b_inside")
    printed = run(sources, tmp_path)
    for index, pattern in expected.items():
        assert re.search(pattern, printed[index]), (sources[index - 1], printed[index])


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_runs_live_whatever_the_model_says(lesson, tmp_path):
    """The provider is a second simulator, which thinks first and words its answers differently."""
    with Simulator(thinking=True) as provider:

        @provider.policy
        def reword(view):
            if not view.tools or view.step >= 2:
                return "Certainly! Here is an answer in quite other words."

        sources = [source for kind, source in cells_of(lesson) if kind == "code"]
        live = {"AGENTSCRATCH_LIVE": "1", "ANTHROPIC_BASE_URL": provider.url}
        *_, spent = run([*sources, "print(course.spent)"], tmp_path, ANTHROPIC_API_KEY="k", **live)
    assert provider.rejected == [] and float(spent) < 0.2  # well within the default cap
    assert (float(spent) > 0) == bool(provider.requests) == (lesson != "03b_inside")


@pytest.mark.parametrize("lesson", LESSONS)
def test_links_lead_somewhere(lesson):
    text = "\n".join(source for kind, source in cells_of(lesson) if kind == "markdown")
    prose = re.sub(r"(?s)```.*?```", "", text)
    targets = re.findall(r"\]\((?!https?://|_workshop/)([^)]+)\)", prose)
    assert targets and [target for target in targets if not (NBS / target).exists()] == []
