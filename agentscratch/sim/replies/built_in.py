"""The replies that need no script: a little chat, the other policies, and the decline.

Scripts and the user's own policies get the first say. These come after them.
"""

import re

from agentscratch.sim.replies.arithmetic import arithmetic
from agentscratch.sim.replies.clauses import GREETING, match_all
from agentscratch.sim.replies.script import Say, say
from agentscratch.sim.replies.shop import orders, reviews, warranty
from agentscratch.sim.replies.view import View
from agentscratch.sim.turns import setting

MAX_COUNT = 1000
_GREETED = re.compile(rf"\W*(?:say )?{GREETING}(?:,? (?:world|claude|simulator))?\W*", re.I)
_INTRODUCTION = r"my name is (?!not\b)(?P<name>\w[\w'-]*(?-i: [A-Z][\w'-]+)*)"
_ABOUT_NAME = rf"{_INTRODUCTION}|what(?: is|'s) my name|remember (?:it|that)"


def _names_in(prompt: str) -> list[str]:
    return [found["name"] for found in match_all(_ABOUT_NAME, prompt) if found["name"]]


def name(view: View) -> Say | None:
    """Hear a name, or recall one that is in the history.

    This shows that the API has no memory: the answer is there only if the client sent it again.
    """
    if any(found[0].lower().startswith("what") for found in match_all(_ABOUT_NAME, view.prompt)):
        lines = (line for text in view.said_by("user") for line in text.splitlines()[::-1])
        if known := next(filter(None, map(_names_in, lines)), None):
            return say(f"Your name is {known[-1]}.")
        return say("I don't know your name. It is not in the messages that you sent.")
    given = _names_in(view.prompt)
    return say(f"Nice to meet you, {given[-1]}.") if given else None


def count(view: View) -> Say | None:
    "Count from one, which makes a reply of any length."
    found = match_all(r"count (?:from 1 |up )?to ([1-9]\d{0,20}(?:,\d{3}){0,6})", view.prompt)
    if len(found) != 1:
        return None
    target = int(found[0][1].replace(",", ""))
    numbers = ", ".join(map(str, range(1, min(target, MAX_COUNT) + 1)))
    return say(f"{numbers}." + (" The simulator stops there." if target > MAX_COUNT else ""))


def greeting(view: View) -> Say | None:
    "Answer a prompt that only says hello."
    if _GREETED.fullmatch(view.prompt):
        return say("Hello! I am the agentscratch simulator, not a language model.")
    return None


# The script is one line that imports nothing, so that it runs in any lesson and rebinds no name.
DECLINE = """\
This is the agentscratch simulator. It is not a language model, and it has no reply to that prompt.
In the course, `course.use_local_model()` turns on a real one, and \
`course.real_client()` talks to it.

It knows "Hello", "My name is Ada.", "What is my name?" and "Count to 20". With tools, it knows \
"What is (12 + 34) * 5?", "Where is my order A1042?" and "Refund order A1042". In a lesson, you \
can script a call of your own tool:

course.sim.answer("Is it wet?", course.sim.call("forecast", city="Oslo"), "It is {result}.")"""


def built_in(view: View) -> Say:
    "The reply of the first built-in policy that has one."
    policies = (warranty, reviews, arithmetic, orders, name, count, greeting)
    reply = next(filter(None, (policy(view) for policy in policies)), say(DECLINE))
    if setting(view.request, "tool_choice", "disable_parallel_tool_use"):
        return say(*reply.parts[:2])  # the opening sentence and one call; the rest come later
    return reply
