"""The model's side of Part II, played by scripts.

A script is no model: it is told each fix in advance. But it acts only on what the tools tell it, so
a tool that is broken gives a task that fails. Each is a generator that yields a call and is sent
its result. The simulator keeps no conversations, so we replay it from the start for each request.
"""

import re
from collections.abc import Callable, Generator

from agentscratch.course.shop import FIXES
from agentscratch.sim import View, call, say
from agentscratch.sim.replies.script import Reply, plain
from agentscratch.sim.replies.view import Result
from agentscratch.sim.turns import Json, text_of

Script = Generator[Json, Result, str]
TESTS = "python3 run_tests.py"
_FIXED = "is already fixed."
_NO_TOOL = "[script] For that I would need a tool named {}."


def _failing(result: Result) -> list[str]:
    return re.findall(r"FAILED tests/test_(\w+)\.py", result.text)


def _last_line(result: Result) -> str:
    return (result.text.strip().splitlines() or ["nothing"])[-1]


def _edit(module: str) -> Generator[Json, Result, str | None]:
    "Make one module's fix. Returns what went wrong, if anything did."
    path, (old, new) = f"shop/{module}.py", FIXES[module]
    read = yield call("read_file", path=path)
    if new in read.text:
        return f"{path} {_FIXED}"
    if old not in read.text:
        return f"I did not see the fault in {path}. The tool said: {_last_line(read)}"
    edited = yield call("edit", path=path, old_string=old, new_string=new)
    return f"I could not edit {path}. {edited.text}" if edited.is_error else None


def _mend(view: View, module: str = "") -> Script:
    tests = call("shell", command=f"{TESTS} {module}".strip())
    before = yield tests
    if not (modules := [name for name in _failing(before) if name in FIXES]):
        return f"I saw no failing test that I can fix. The shell said: {_last_line(before)}"
    for name in modules:
        if trouble := (yield from _edit(name)):
            return trouble
    after = yield tests
    if not (passed := re.search(r"\b0 failed, \d+ passed", after.text)):
        return f"I made my edit, but the tests do not pass: {_last_line(after)}"
    return f"I fixed {', '.join(f'shop/{name}.py' for name in modules)}: {passed[0]}."


def _find_and_mend(view: View) -> Script:
    by_hand = call("shell", command="grep -rin discount .")
    found = yield call("grep", pattern="(?i)discount") if "grep" in view.tools else by_hand
    if not re.search(r"shop/cart\.py:\d+: ?def discounted", found.text):
        return "My search did not show me where the discount is worked out."
    trouble = yield from _edit("cart")
    return trouble or "The discount was being added. I fixed shop/cart.py."


def _system(view: View) -> str:
    return text_of(view.request.get("system") or "")


def _run_tests(view: View) -> Script:
    told = re.search(r"[Tt]ests with `([^`]+)`", _system(view))
    guesses = ["make test", "./test.sh"]
    for command in [TESTS] if told and told[1] == TESTS else guesses:
        result = yield call("shell", command=command)
        if " passed" in result.text:
            return _last_line(result)
    return "I could not find out how this project runs its tests."


def _checklist(done: int) -> Json:
    lines = (f"[{'x' if n < done else ' '}] Fix {name}" for n, name in enumerate(FIXES))
    return call("update_plan", checklist="\n".join(lines))


def _lose_track(view: View, first: int = 0, last: int = 2) -> Script:
    "Of three jobs, do two, and announce success."
    planning = "update_plan" in view.tools
    if planning and not first:
        yield _checklist(0)
    for done, name in list(enumerate(FIXES, 1))[first:last]:
        if (trouble := (yield from _edit(name))) and not trouble.endswith(_FIXED):
            return trouble
        if planning:
            yield _checklist(done)
    return "All done!"


def _investigate(view: View) -> Script:
    if "investigate" in view.tools:
        return f"My helper says: {(yield call('investigate', question=view.prompt)).text}"
    listed = yield call("find_files", pattern="shop/*.py")
    answer = "I did not find it."
    for path in re.findall(r"(?m)^shop/\S+\.py$", listed.text):
        read = yield call("read_file", path=path)
        if found := re.search(r"(\d+)\W+(FREE_FROM = \d+)", read.text):
            answer = f"{path}, line {found[1]}: {found[2]}"
    return answer


def _changelog(view: View) -> Script:
    heading, entry = "# Changelog\n", "Fixed a bug in discounted()."
    if "changelog" in _system(view).lower() and "use_skill" in view.tools:
        skill = yield call("use_skill", name="changelog")
        if "## Unreleased" in skill.text:
            heading, entry = "## Unreleased\n", "- [cart] A discount now lowers the price."
    edited = yield call(
        "edit", path="CHANGELOG.md", old_string=heading, new_string=f"{heading}\n{entry}\n"
    )
    return edited.text


# Those that make sense in the shop as it comes, for a learner at the terminal.
PROMPTS = (
    "Make the tests pass.",
    "Fix the failing cart test.",
    "The discount is wrong. Find out why, and fix it.",
    "Are the tests passing?",
    "Fix the cart, the postage and the stock.",
    "Where is the limit for free postage set?",
)
_SCRIPTS: dict[str, Callable[..., Script]] = {
    "make the tests pass": _mend,
    f"fix the failing ({'|'.join(FIXES)}) test": _mend,
    "the discount is wrong. find out why, and fix it": _find_and_mend,
    "are the tests passing": _run_tests,
    "fix the cart, the postage and the stock": _lose_track,
    r"finish or drop these steps of your plan: \[ \] fix stock": lambda v: _lose_track(v, 2, 3),
    "where is the limit for free postage set": _investigate,
    "add the discount fix to the changelog": _changelog,
}


def _follow(script: Script, view: View) -> Reply:
    try:
        asked = next(script)
        for result in view.done:
            asked = script.send(result)
    except StopIteration as end:
        return f"[script] {str(end.value).replace('[script] ', '')}"
    return asked if asked["name"] in view.tools else _NO_TOOL.format(asked["name"])


# A history may be cut or compacted under this one, so it cannot be replayed. It goes by the latest
# result, and by whatever findings the request still holds.
def _findings(messages: object) -> str:
    nights = sorted(set(map(int, re.findall(r"Night (\d+) failed", str(messages)))))
    return " ".join(f"Night {night} failed." for night in nights)


def _read_logs(view: View) -> Reply:
    if "read_file" not in view.tools:
        return _NO_TOOL.format("read_file")
    night, remarks = 0, []
    for result in view.results:
        night = int(re.sub(r"\D", "", str(result.input.get("path"))) or 0)
        if result.is_error:
            return f"[script] {_findings(view.request['messages']) or 'I found no failure.'}"
        remarks = [f"Night {night} failed."] if "BUILD FAILED" in result.text else []
    return say(*remarks, call("read_file", path=f"logs/{night + 1}.log"))


def play(view: View) -> "Reply | None":
    "The simulator's policy for Part II. It answers only a prompt that it knows whole."
    if _system(view).startswith("Summarise this transcript") and not view.tools:
        return f"[script] I am reading the logs in order. {_findings(view.prompt)}".strip()
    prompt = plain(view.prompt)
    if prompt == "which nightly builds failed? read every log, and never restart a build":
        return _read_logs(view)
    for pattern, script in _SCRIPTS.items():
        if found := re.fullmatch(pattern, prompt):
            return _follow(script(view, *found.groups()), view)
    return None
