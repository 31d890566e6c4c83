"""A strict simulator fails a test whose script does not fit, even if the error is caught."""

import subprocess
import sys

import pytest
from sim_helpers import converse, post, request

from agentscratch.sim import Simulator, call

TOOLS = {"add": lambda a, b: a + b}
ADD = call("add", a=2, b=3)


def test_a_script_that_fits_passes():
    with Simulator(strict=True) as sim:
        sim.answer("Sum", ADD, "It is {result}.")
        sim.policy(lambda view: "Hi." if view.prompt == "Hello" else None)
        sim.policy(lambda view: None)
        assert converse(sim, "Sum", TOOLS)[0] == "It is 5."
        assert post(sim, request()).text == "Hi."


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (("Wat is 2 + 3?", ADD, "5"), "No script or policy answers the prompt 'What is 2 + 3?'"),
        (("What is", ADD), "has run out: this is reply 2"),
        (("What is", call("ad", a=2, b=3), "5"), "calls 'ad', but the request offers add"),
        (("What is", lambda view: 1 / 0), "raised ZeroDivisionError"),
    ],
)
def test_a_mistake_is_refused_and_then_reported(script, words):
    with pytest.raises(AssertionError, match="is strict") as at_end, Simulator(strict=True) as sim:
        sim.script(*script)
        with pytest.raises(AssertionError, match="invalid_request_error"):
            converse(sim, "What is 2 + 3?", TOOLS)
    assert words in str(at_end.value)


def test_a_script_that_another_hides_is_reported():
    with pytest.raises(AssertionError, match="'helo' was never"), Simulator(strict=True) as sim:
        sim.script("", "Anything.")
        sim.script("Helo", "Hi.")
        post(sim, request())


def test_reset_forgets_mistakes_and_a_real_error_is_not_hidden():
    with Simulator(strict=True) as sim:
        assert post(sim, request()).status == 422
        sim.reset()
    with pytest.raises(KeyError), Simulator(strict=True) as sim:
        sim.script("Never", "Sent.")
        raise KeyError


TESTS = """
def test_lenient(simulator):
    simulator.script("Helo", "Hi.")

def test_strict(simulator):
    simulator.strict = True
    simulator.script("Helo", "Hi.")
"""


def test_the_fixture_fails_a_strict_test(tmp_path):
    (tmp_path / "test_mine.py").write_text(TESTS, encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "ERROR test_mine.py::test_strict" in done.stdout
    assert "was never used" in done.stdout and "::test_lenient" not in done.stdout
