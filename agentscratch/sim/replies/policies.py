"""A little chat, and an honest reply to everything else.

Scripts and the user's own policies get the first say. These come after them.

The question about a name shows that the API has no memory: the answer is there only if the client
sent the earlier message again.
"""

import re

from agentscratch.sim.replies.arithmetic import arithmetic
from agentscratch.sim.replies.script import Say, say
from agentscratch.sim.replies.support import orders, reviews, warranty
from agentscratch.sim.replies.view import View
from agentscratch.sim.turns import setting

_NAME = re.compile(r"(?i:\bmy name is) (\w[\w'-]*(?: [A-Z][\w'-]+)*)")
_GREETING = re.compile(r"\W*(?:say )?(?:hello|hi|hey|good \w+)\b(?:\W+\w+)?\W*", re.IGNORECASE)
MAX_COUNT = 1000


def chat(view: View) -> Say | None:
    "Greet, count, and recall a name that is in the history."
    if re.search(r"\bwhat(?: is|'s|’s) my name\b", view.prompt, re.IGNORECASE):
        names = (name for text in view.said_by("user") for name in _NAME.findall(text)[::-1])
        if name := next(names, None):
            return say(f"Your name is {name}.")
        return say("I don't know your name. It is not in the messages that you sent.")
    if introduced := _NAME.search(view.prompt):
        return say(f"Nice to meet you, {introduced[1]}.")
    if found := re.search(r"\bcount (?:from 1 |up )?to ([1-9][\d,]{0,20})", view.prompt.lower()):
        target = int(found[1].replace(",", ""))
        numbers = ", ".join(map(str, range(1, min(target, MAX_COUNT) + 1)))
        return say(f"{numbers}." + (" The simulator stops there." if target > MAX_COUNT else ""))
    if _GREETING.fullmatch(view.prompt):
        return say("Hello! I am the agentscratch simulator, not a language model.")
    return None


FALLBACK = """\
This is the agentscratch simulator. It is not a language model, and it has no reply to that prompt.

What works, with your own names and numbers:
- "Hello", "My name is Ada.", "What is my name?", "Count to 20"
- "What is (12 + 34) * 5?", then "Now double it." (tools: add, subtract, multiply, divide)
- "Where is my order A1042?" (lookup_order, track_parcel), "Refund order A1042" (refund)
- a question about the warranty (search_help) or the reviews (list_reviews)
- anything that you script: sim.script("weather", call("forecast", city="Oslo"), "It is {result}.")

For a real model in the lessons, set ANTHROPIC_API_KEY, and either put `live = true` under \
`[course]` in settings.ini or set AGENTSCRATCH_LIVE=1. A local model needs no key: see \
`endpoint` in that file. In your own program, set the key and drop the simulator's base URL."""


def built_in(view: View) -> Say:
    "The reply of the first built-in policy that has one."
    replies = (policy(view) for policy in (warranty, reviews, arithmetic, orders, chat))
    reply = next(filter(None, replies), say(FALLBACK))
    if setting(view.request, "tool_choice", "disable_parallel_tool_use"):
        return say(*reply.parts[:2])  # the opening sentence and one call; the rest come later
    return reply
