"""A check of `tool-loop` does without the SDK where it can, and gives the SDK's own verdict."""

import runpy
from dataclasses import replace
from pathlib import Path

import pytest

from agentscratch.grader import worker
from agentscratch.grader.catalog import find
from agentscratch.grader.submission import from_text

LOOP = find("tool-loop")
ANSWERS = runpy.run_path(str(Path(__file__).parents[1] / "drills/answers/tool_loop.py"))
KEPT, JOIN = '"content": reply.content', ANSWERS["JOIN"]
IS_TEXT, LIMIT, CALLS = 'block.type == "text"', "max_tokens=4096", "calls = ["
IMPORT = "from anthropic.types import TextBlock\ndef run_tool"
RETRIES = {
    "for call in calls]": "for call in calls[:1]]",
    "def run_loop": """def retried(client, **request):
    try:
        return client.messages.create(**request)
    except ConnectionError:
        print("retrying")
def run_loop""",
}


def kept_as(expression):
    return {KEPT: f'"content": [{expression} for b in reply.content]'}


def after_reply(line):
    return {CALLS: f"{line}\n        {CALLS}"}


# Each is a change to the solution, and whether it passes.
WITHOUT_THE_SDK = {
    "the solution": ({}, True),
    "to_dict": (kept_as("b.to_dict()"), True),
    "model_dump": (kept_as("b.model_dump(exclude_none=True)"), True),
    "hasattr": ({IS_TEXT: 'hasattr(block, "text")'}, True),
    "class name": ({IS_TEXT: 'type(block).__name__ == "TextBlock"'}, True),
    "usage": (after_reply("print(reply.stop_reason, reply.usage.output_tokens)"), True),
    "options": ({LIMIT: 'max_tokens=21333, system="Hi.", tool_choice={"type": "auto"}'}, True),
    "a typo": ({JOIN: "rpely"}, False),
    "joins blocks": ({JOIN: '"".join(reply.content)'}, False),
    "appends the message": ({ANSWERS["APPEND"]: "messages.append(reply)"}, False),
    "drops thinking": ({KEPT: '"content": reply.content[1:]'}, False),
    "retries a lost connection": ({"client.messages.create(": "retried(client, "} | RETRIES, False),
    "no tokens": ({LIMIT: "max_tokens=0"}, False),
    "few tokens": ({LIMIT: "max_tokens=5"}, False),
    "another model": ({"model=model": 'model="claude-haiku-4-5"'}, False),
} | {name: (edits, False) for name, (edits, _) in ANSWERS["MISTAKES"].items()}
WITH_THE_SDK = {
    "prints": (after_reply("print(reply.content)"), True),
    "isinstance": ({"def run_tool": IMPORT, IS_TEXT: "isinstance(block, TextBlock)"}, True),
    "type is": ({"def run_tool": IMPORT, IS_TEXT: "type(block) is TextBlock"}, True),
    "copies": (kept_as("__import__('copy').deepcopy(b)"), True),
    "dict": (kept_as("dict(b)"), True),
    "vars": (kept_as("vars(b)"), True),
    "an unsent field": (after_reply("reply.model_dump()['container']"), True),
    "a generator": ({"tools=schemas": "tools=iter(schemas)"}, True),
    "a timeout": ({LIMIT: f"{LIMIT}, timeout=30"}, True),
    "beta": ({"client.messages": "client.beta.messages"}, True),
    "catches everything": (after_reply("try: repr(reply)\n        except: return ''"), True),
    "raises a block": (after_reply("raise ValueError(reply.content[0])"), False),
    "subscripts": ({IS_TEXT: 'block["type"] == "text"'}, False),
    "edits a block": (after_reply("reply.content[0].thinking = 'Less.'"), False),
    "leaves a field out": (kept_as("b.model_dump(exclude={'signature'})"), False),
    "returns blocks": ({JOIN: "reply.content"}, False),
    "no max_tokens": ({f"{LIMIT}, ": ""}, False),
    "too many tokens": ({LIMIT: "max_tokens=21334"}, False),
    "no such option": ({LIMIT: f"{LIMIT}, temperature=0"}, False),
    "too large": ({"model=model": "model=model, system='x' * 2**25"}, False),
    "not JSON": ({"str(tools[call.name](**call.input))": "object()"}, False),
}


def check(edits):
    code = LOOP.solution.code
    for old, new in edits.items():
        assert code.count(old) == 1, old
        code = code.replace(old, new)
    return worker.grade(from_text(code), LOOP.cases, names=LOOP.names, seed=1)


def by_the_sdk(edits, monkeypatch):
    run = worker._outcome
    with monkeypatch.context() as patch:
        patch.setattr(worker, "_outcome", lambda job: run(replace(job, quick=False)))
        return check(edits)


def slow_imports():
    code = from_text("import sys; print(*{'anthropic', 'pydantic', 'jsonschema'} & {*sys.modules})")
    return worker.grade(code, LOOP.cases[:1], names=["absent"]).printed.split()


def test_common_answers_right_and_wrong_get_the_sdks_verdict_without_it(monkeypatch):
    worker._close_idle()
    verdicts = {}
    for name, (edits, _) in WITHOUT_THE_SDK.items():
        verdicts[name] = check(edits)
        assert slow_imports() == [], name
    for name, (edits, passes) in WITHOUT_THE_SDK.items():
        assert verdicts[name] == by_the_sdk(edits, monkeypatch), name
        assert verdicts[name].passed == passes, name
    assert "anthropic" in slow_imports()


@pytest.mark.parametrize("name", WITH_THE_SDK)
def test_any_other_use_is_judged_by_the_sdk(name, monkeypatch):
    edits, passes = WITH_THE_SDK[name]
    worker._close_idle()
    verdict = check(edits)
    assert verdict == by_the_sdk(edits, monkeypatch) and verdict.passed == passes, verdict


def test_an_import_for_annotations_does_not_call_for_a_second_run(monkeypatch):
    jobs, run = [], worker._outcome
    monkeypatch.setattr(worker, "_outcome", lambda job: jobs.append(job) or run(job))
    assert check({"def run_tool": IMPORT}).passed and [job.quick for job in jobs] == [True]
