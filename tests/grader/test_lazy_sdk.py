"""The worker loads little of the SDK, and a learner can still use all of it."""

from agentscratch.grader import worker
from agentscratch.grader.catalog import find
from agentscratch.grader.submission import from_text

LOOP = find("tool-loop")
USES_A_LITTLE = """
plain = run_loop
run_loop = lambda client, *rest: plain(client.with_options(), *rest)
"""
USES_THE_REST = """
import anthropic, anthropic.types.beta
from anthropic import *
from anthropic.types import MessageParam, ToolUseBlock
from anthropic.lib.streaming import BetaTextEvent

assert anthropic.__version__ and anthropic.lib.bedrock and not hasattr(anthropic, "nothing")
plain = run_loop

def run_loop(client, model, *rest, **options):
    assert type(client) is Anthropic
    try:
        client.models.list()
    except anthropic.NotFoundError:
        return plain(client.beta, model, *rest, **options)
"""


def check(more):
    verdict = worker.grade(from_text(LOOP.solution.code + more), LOOP.cases[:2], names=LOOP.names)
    assert verdict.passed, verdict
    return verdict


def test_a_check_loads_a_fraction_of_the_sdk_and_the_rest_on_request():
    worker._close_idle()
    count = "\nimport sys; print(sum(name.startswith('anthropic.') for name in sys.modules))"
    few = int(check(USES_A_LITTLE + count).printed)
    assert 0 < few < int(check(USES_THE_REST + count).printed) / 3
