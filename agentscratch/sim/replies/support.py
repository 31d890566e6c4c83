"""Orders, refunds, a search that gets stuck and a list that never ends.

These play the model's part in a shop's support agent. Two of them behave well. The other two
misbehave as real models do, so that an agent's limits have something to stop.

Each tool here takes one argument. Its name and type come from the schema that was offered, so a
learner is free to rename it.
"""

import json
import re
from typing import Any

from agentscratch.sim.replies.script import Say, call, say
from agentscratch.sim.replies.view import View
from agentscratch.sim.turns import Json


def _arguments(view: View, tool: str, value: object) -> dict[str, Any]:
    for name, schema in view.parameters(tool).items():
        kind = schema.get("type") if isinstance(schema, dict) else None
        if kind == "integer" and re.fullmatch(r"\d{1,18}", str(value)):
            return {name: int(str(value))}
        return {name: str(value) if kind == "string" else value}
    return {}


def _needs(tool: str) -> str:
    return f"I would need a tool named {tool} for that."


def _sentence(text: str) -> str:
    text = text.strip() or "(nothing)"
    return text if text.endswith((".", "!", "?")) else f"{text}."


# An id with a letter or a `#` is recognised anywhere. A bare number counts only straight after a
# word such as "order", since "I bought 2 lamps" names no order.
_ID = r"#?(?:[a-z]{1,5}-?)?\d+(?:-?[a-z\d])*"
_LISTED = re.compile(
    rf"\b(?:orders?|refund)(?: (?:numbers?|ids?|no\.?|is))*:? ((?:{_ID}(?:,? and |,? or |, ?)?)+)",
    re.IGNORECASE,
)


def order_ids(prompt: str) -> list[str]:
    "The order ids in `prompt`, without any `#`."
    listed = {each for ids in _LISTED.findall(prompt) for each in re.findall(_ID, ids, re.I)}
    found = re.findall(rf"(?<![\w-]){_ID}", prompt, re.IGNORECASE)
    ids = (each.lstrip("#") for each in found if each in listed or not each[0].isdigit())
    return list(dict.fromkeys(ids))


def _order_facts(text: str) -> Json:
    "The JSON object that a result starts with, or an empty one."
    try:
        facts, _ = json.JSONDecoder().raw_decode(text.lstrip())
    except (ValueError, RecursionError):
        return {}
    return facts if isinstance(facts, dict) else {}


def _follow_order(view: View, order: str) -> str | Json:
    "The next call to make about one order, or the answer once there is none."
    arguments = _arguments(view, "lookup_order", order)
    if (found := view.result_of("lookup_order", arguments)) is None:
        return call("lookup_order", **arguments)
    if found.is_error:
        return f"I could not look up order {order}: {_sentence(found.text)}"
    facts = _order_facts(found.text)
    answer = f"The lookup of order {order} says: {_sentence(found.text)}"
    if "status" in facts:
        item = f" ({facts['item']})" if facts.get("item") else ""
        answer = f"Order {order}{item} is {facts['status']}."
    if not facts.get("tracking_id"):
        return answer
    if "track_parcel" not in view.tools:
        return f"{answer} I cannot say where the parcel is. {_needs('track_parcel')}"
    arguments = _arguments(view, "track_parcel", facts["tracking_id"])
    if (tracked := view.result_of("track_parcel", arguments)) is None:
        return call("track_parcel", **arguments)
    lead = "I could not track the parcel: " if tracked.is_error else ""
    return f"{answer} {lead}{_sentence(tracked.text)}"


def _follow_refund(view: View, order: str) -> str | Json:
    arguments = _arguments(view, "refund", order)
    if (result := view.result_of("refund", arguments)) is None:
        return call("refund", **arguments)
    outcome = "did not go through" if result.is_error else "came back with"
    return f"The refund of order {order} {outcome}: {_sentence(result.text)}"


_INTENTIONS = {
    "lookup_order": "I'll look that up.",
    "track_parcel": "I'll check the tracking.",
    "refund": "I'll ask for the refund.",
}


def orders(view: View) -> Say | None:
    "Look up and track, or refund, each order in the prompt."
    topic = r"\b(?:order(?! to\b)|refund|parcel)"
    if "lookup_order" in view.tools:  # then a follow-up such as "And B2001?" is enough
        topic += r"|\b(?:package|deliver)|#\d|[a-z]-?\d{3}"
    if not (re.search(topic, view.prompt, re.IGNORECASE) and (ids := order_ids(view.prompt))):
        return None
    refunding = re.search(r"\brefund\b", view.prompt, re.IGNORECASE)
    tool, follow = ("refund", _follow_refund) if refunding else ("lookup_order", _follow_order)
    if tool not in view.tools:
        return say(_needs(tool))
    steps = [follow(view, order) for order in ids]
    if calls := [step for step in steps if isinstance(step, dict)]:
        return say(_INTENTIONS[calls[0]["name"]], *calls)
    return say(" ".join(map(str, steps)))


# The first repeats a failed search word for word, which a check for repeated calls can catch. The
# second makes a new call every time, so only a budget stops it.
def warranty(view: View) -> Say | None:
    "Search the help pages for the warranty, again and again while nothing is found."
    if "warranty" not in view.prompt.lower() or "search_help" not in view.tools:
        return None
    arguments = _arguments(view, "search_help", "warranty")
    result = view.result_of("search_help", arguments)
    if result and result.is_error:
        return say(f"I could not search the help pages: {_sentence(result.text)}")
    if result is None or result.text.startswith("No "):
        return say("I'll search the help pages.", call("search_help", **arguments))
    return say(f"The help pages say: {_sentence(result.text)}")


def reviews(view: View) -> Say | None:
    "Read pages of reviews for as long as each names a next page."
    if "reviews" not in view.prompt.lower() or "list_reviews" not in view.tools:
        return None
    names = _arguments(view, "list_reviews", 1).keys()
    pages = [r for r in view.done if r.name == "list_reviews" and r.input.keys() == names]
    page = 1
    if pages:
        last = pages[-1]
        if last.is_error:
            return say(f"I could not read the reviews: {_sentence(last.text)}")
        more = re.search(r"next_page[\s\"':=]*(\d{1,18})", last.text)
        if not more:
            return say(f"I read the reviews to the end, at page {len(pages)}: {last.text}")
        page = int(more[1])
    asking = call("list_reviews", **_arguments(view, "list_reviews", page))
    return say(f"I'll read page {page}.", asking)
