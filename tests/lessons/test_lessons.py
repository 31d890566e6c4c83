"""The lessons as learners use them: solved, solved wrongly, rerun, and against another provider."""

import json
import re
import runpy
from pathlib import Path

import pytest
from notebook_helpers import output_of, run_cells

from agentscratch.sim import Simulator

NBS = Path(__file__).parents[2] / "nbs"
LESSONS = sorted(path.stem for path in NBS.glob("*.ipynb"))
ANSWER = re.compile(r"<summary>Answer</summary>\s*```python\n(.*?)```", re.S)


NEW_QUESTIONS = "import new_questions; new_questions.check(globals())"


def facts_of(lesson):
    """What `cases/<lesson>.py` says of a lesson.

    MISTAKES maps the start of each folded answer to plausible mistakes: the text to change, what to
    put there, and the hint that it earns. GOES_LIVE is false if all calls stay on the simulator.
    SHOWS has patterns for the results that the prose relies on. PLAYS has replies to give in the
    "With no script" widget, each list with a pattern for the last request and the ending.
    """
    defaults = {"MISTAKES": {}, "HAS_EXERCISE": True, "GOES_LIVE": True, "SHOWS": []}
    defaults["PLAYS"] = []
    return defaults | runpy.run_path(str(Path(__file__).parent / "cases" / f"{lesson}.py"))


LIVE_LESSONS = [lesson for lesson in LESSONS if facts_of(lesson)["GOES_LIVE"]]


def live_on(provider):
    return {"AGENTSCRATCH_LIVE": "1", "ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": "k"}


def cells_of(lesson):
    cells = json.loads((NBS / f"{lesson}.ipynb").read_text(encoding="utf-8"))["cells"]
    return [(cell["cell_type"], "".join(cell["source"])) for cell in cells]


def run(sources, folder, **variables):
    """What each of `sources` prints, when they are run in turn in one fresh shell."""
    output_of(run_cells, sources, report := folder / ".printed", folder=folder, **variables)
    return json.loads(report.read_bytes())


@pytest.mark.parametrize("lesson", LESSONS)
def test_every_cell_runs_twice_and_every_check_tells_right_from_wrong(lesson, tmp_path):
    sources, expected, check, facts = [], {}, None, facts_of(lesson)
    stubs, played = [], {}
    for kind, source in cells_of(lesson):
        if kind == "code":
            sources += [source, source]
            if source.startswith("%%part"):  # it checks itself, and the answer stays in afterwards
                check, stubs, expected[len(sources) - 1] = [], [], "^Next, write"
            elif "with your_turn()" in source:
                check, expected[len(sources) - 1] = [source], "^Not started"
            elif "raise NotImplementedError" in source:
                stubs.append(source)
            elif "project.unscripted(" in source:
                assert facts["PLAYS"] or "goals=" not in source, "Show that it can be won."
                sources[-1] = source.replace("project.unscripted(", "widget = project.unscripted(")
                for replies, pattern in facts["PLAYS"]:
                    sources.append(f"import challenges; challenges.play(widget, {replies!r})")
                    played[len(sources) - 1] = pattern
        for answer in ANSWER.findall(source):
            (mistakes,) = [found for k, found in facts["MISTAKES"].items() if answer.startswith(k)]
            for right, wrong, hint in mistakes:
                assert right in answer, right
                sources += [answer.replace(right, wrong), *check]
                expected[len(sources) - 1] = f"(?s)^Not yet.*({hint})"
            sources += [answer, *check]
            expected[len(sources) - 1] = "^Solved.*\n$"
            sources += stubs[-1:]  # the rest of the lesson must run with the exercise unsolved
    assert bool(expected) == facts["HAS_EXERCISE"]
    assert "sim.script(" not in "".join(sources), "It matches part of a prompt. Use sim.answer."
    sources.append(NEW_QUESTIONS)  # here, since a run of its own would cost far more
    if facts["GOES_LIVE"]:
        printed = run(sources, tmp_path)
    else:  # so this run can also show that it spends nothing when live is on
        with Simulator() as provider:
            printed = run(sources, tmp_path, **live_on(provider))
        assert provider.requests == provider.rejected == []
    for index, pattern in (expected | played).items():
        assert re.search(pattern, printed[index]), (pattern, printed[index])
    for pattern in facts["SHOWS"]:
        assert re.search(pattern, "".join(printed)), pattern


@pytest.mark.parametrize("lesson", LIVE_LESSONS)
def test_a_lesson_runs_live_whatever_the_model_says(lesson, tmp_path):
    """The provider is a second simulator, which thinks first and words its answers differently."""
    with Simulator(thinking=True) as provider:

        @provider.policy
        def reword(view):
            if not view.tools or view.step >= 2:
                return "Certainly! Here is an answer in quite other words."

        sources = [source for kind, source in cells_of(lesson) if kind == "code"]
        *_, spent = run([*sources, "print(course.spent)"], tmp_path, **live_on(provider))
    assert provider.requests and provider.rejected == []
    assert 0 < float(spent) < 0.2  # well within the default cap


@pytest.mark.parametrize("lesson", LESSONS)
def test_links_lead_somewhere(lesson):
    text = "\n".join(source for kind, source in cells_of(lesson) if kind == "markdown")
    prose = re.sub(r"(?s)```.*?```", "", text)
    targets = re.findall(r"\]\((?!https?://|_workshop/)([^)]+)\)", prose)
    targets = [target.replace("_source/", "../agentscratch/") for target in targets]
    assert targets and [target for target in targets if not (NBS / target).exists()] == []


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_saved_lesson_names_no_temporary_folder(lesson):
    assert not re.findall(
        r"/(?:agentscratch-|tmp)\w{8}\b", (NBS / f"{lesson}.ipynb").read_text("utf-8")
    )
