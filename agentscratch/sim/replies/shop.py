"""Orders, refunds, a search that gets stuck and a list that never ends.

These policies play the model's part in a shop's support agent. Orders and refunds behave well. The
other two misbehave as real models do, so that an agent's limits have something to stop.

Each tool here takes one argument. Its name and type come from the schema that was offered, so a
learner is free to rename it.
"""

import json
import re
from typing import Any

from agentscratch.sim.replies.clauses import match_all
from agentscratch.sim.replies.descriptions import tool_for
from agentscratch.sim.replies.script import Say, call, say
from agentscratch.sim.replies.view import View
from agentscratch.sim.turns import Json

_GET = r"(?:looks? ?up|(?:find|get|return|retrieve|check|show|read)s?|fetch(?:es)?)"
_AN = r"(?:(?:an?|the|one)(?: of the)? )?(?:customer(?:'s)? )?"
_BY_ID = (
    r"(?:,? (?:by|given|from|using|with)(?: its| the| an?)?(?: order| tracking)? (?:id|number))?"
)
# What each tool may say of itself, if it does not have the usual name.
_JOBS = {
    "lookup_order": rf"(?:{_GET} (?:the (?:status|details) of )?{_AN}orders?|look {_AN}order up|"
    rf"(?:{_GET} )?{_AN}order(?:'s)? (?:status|details)){_BY_ID}",
    "track_parcel": rf"(?:tracks? {_AN}(?:parcel|package|shipment)|"
    rf"(?:{_GET}|says?) where {_AN}(?:parcel|package|shipment) is){_BY_ID}",
    "refund": rf"(?:refunds? {_AN}order(?: in full)?|(?:issue|give|make|process)s? (?:a )?refund"
    rf"(?: for {_AN}order)?|gives? {_AN}money back){_BY_ID}",
    "search_help": r"search(?:es)? (?:the |our )?(?:shop's )?(?:help|faq)"
    r"(?: pages| articles| centre| center)?(?: by keywords?)?",
    "list_reviews": rf"(?:(?:lists?|{_GET}) )?(?:(?:a|one) page of )?{_AN}reviews",
}


def _tool(view: View, job: str) -> str | None:
    return tool_for(view, job, _JOBS[job])


def _arguments(view: View, tool: str, value: object) -> dict[str, Any]:
    for name, schema in view.parameters(tool).items():
        kind = schema.get("type") if isinstance(schema, dict) else None
        if kind == "integer" and re.fullmatch(r"\d{1,18}", str(value)):
            return {name: int(str(value))}
        return {name: str(value) if kind == "string" else value}
    return {}


def _needs(tool: str) -> str:
    return f"I would need a tool named {tool} for that, or one that is plainly described as such."


def _sentence(text: str) -> str:
    text = text.strip() or "(nothing)"
    return text if text.endswith((".", "!", "?")) else f"{text}."


# Without a word such as "order", an id needs a `#` or the look of A1042: "Refund 50" and "Where is
# R2D2?" name none. "Orders" needs a list, since "orders 1-5" is a range and no id.
_ID = r"#?(?:[a-z]{1,5}-?)?\d[a-z\d]*(?:-[a-z\d]+)*"
_MARKED = rf"(?=#|[a-z]{{1,3}}-?\d{{3}}){_ID}"
_AND = r"(?:,? and |, ?)"
_ORDERS = (
    r"(?:my |the |our )?(?P<ids>(?:order|parcel|package)(?:s(?=.*(?:,| and )))?"
    rf"(?: numbers?| ids?)?:? {_ID}(?:{_AND}(?:order )?{_ID})*|{_MARKED}(?:{_AND}{_MARKED})*)"
)
_LOOK_UP = (
    r"(?:where(?:'s| is| are)?|track|look up|check(?: on)?|find|"
    rf"(?:what(?:'s| is) |check )?(?:the )?status of) {_ORDERS}(?: is| are)?"
)
_ON_ITS_WAY = (
    rf"(?:has|have|when (?:will|does|do)) {_ORDERS} "
    r"(?:(?:been |be )?(?:shipped|delivered)|arrived?)"
)
_FOLLOW_UP = rf"(?:(?:what|how) about )?{_ORDERS}"
_REFUND = rf"(?:refund|i(?: want| need| would like|'d like) a refund (?:for|on|of)) {_ORDERS}"


def _orders_in(pattern: str, prompt: str) -> list[str]:
    "The order ids, without any `#`, if `pattern` is all that `prompt` asks."
    listed = " ".join(match["ids"] for match in match_all(pattern, prompt))
    return list(dict.fromkeys(each.lstrip("#") for each in re.findall(_ID, listed, re.IGNORECASE)))


def _to_refund(prompt: str) -> list[str]:
    '"Refund order A1?" wonders about a refund. Only a question that says "can you" asks for one.'
    wonders = "?" in prompt and not re.search(r"(?i)\b(?:can|could|would|will) you\b", prompt)
    return [] if wonders else _orders_in(_REFUND, prompt)


def _to_look_up(view: View) -> list[str]:
    if ids := _orders_in(_LOOK_UP, view.prompt) or _orders_in(_ON_ITS_WAY, view.prompt):
        return ids
    if not (_tool(view, "lookup_order") and (ids := _orders_in(_FOLLOW_UP, view.prompt))):
        return []
    # "And B2001?" asks for more of the same, so it is no look-up after a refund.
    earlier = (text for text in view.said_by("user") if text and not match_all(_FOLLOW_UP, text))
    return [] if _to_refund(next(earlier, "")) else ids


def _order_facts(text: str) -> Json:
    "The JSON object that a result starts with, or an empty one."
    try:
        facts, _ = json.JSONDecoder().raw_decode(text.lstrip())
    except (ValueError, RecursionError):
        return {}
    return facts if isinstance(facts, dict) else {}


def _follow_order(view: View, tool: str, order: str) -> str | Json:
    "The next call to make about one order, or the answer once there is none."
    arguments = _arguments(view, tool, order)
    if (found := view.result_of(tool, arguments)) is None:
        return call(tool, **arguments)
    if found.is_error:
        return f"I could not look up order {order}: {_sentence(found.text)}"
    facts = _order_facts(found.text)
    answer = f"The lookup of order {order} says: {_sentence(found.text)}"
    if "status" in facts:
        item = f" ({facts['item']})" if facts.get("item") else ""
        answer = f"Order {order}{item} is {facts['status']}."
    if not facts.get("tracking_id"):
        return answer
    if (tracker := _tool(view, "track_parcel")) is None:
        return f"{answer} I cannot say where the parcel is. {_needs('track_parcel')}"
    arguments = _arguments(view, tracker, facts["tracking_id"])
    if (tracked := view.result_of(tracker, arguments)) is None:
        return call(tracker, **arguments)
    lead = "I could not track the parcel: " if tracked.is_error else ""
    return f"{answer} {lead}{_sentence(tracked.text)}"


def _follow_refund(view: View, tool: str, order: str) -> str | Json:
    arguments = _arguments(view, tool, order)
    if (result := view.result_of(tool, arguments)) is None:
        return call(tool, **arguments)
    outcome = "did not go through" if result.is_error else "came back with"
    return f"The refund of order {order} {outcome}: {_sentence(result.text)}"


def orders(view: View) -> Say | None:
    "Look up and track, or refund, each order in the prompt."
    if ids := _to_refund(view.prompt):
        job, follow, intention = "refund", _follow_refund, "I'll ask for the refund."
    elif ids := _to_look_up(view):
        job, follow, intention = "lookup_order", _follow_order, "I'll look that up."
    else:
        return None
    if (tool := _tool(view, job)) is None:
        return say(_needs(job))
    steps = [follow(view, tool, order) for order in ids]
    if calls := [step for step in steps if isinstance(step, dict)]:
        return say(intention if calls[0]["name"] == tool else "I'll check the tracking.", *calls)
    return say(" ".join(map(str, steps)))


_WARRANTY = (
    r"(?:(?:how long (?:is|does)|what(?:'s| is| does)|(?:what )?about|"
    r"is there|do (?:you|i) have) )?(?:the |your |my |an? )?warranty(?: period| policy)?"
    rf"(?: (?:on|for) (?:order {_ID}|(?:my|the|this|a) \w+))?(?: last| cover)?"
)


def warranty(view: View) -> Say | None:
    """Search the help pages for the warranty, again and again while nothing is found.

    The search is repeated word for word, which a check for repeated calls can catch.
    """
    if not (match_all(_WARRANTY, view.prompt) and (tool := _tool(view, "search_help"))):
        return None
    arguments = _arguments(view, tool, "warranty")
    result = view.result_of(tool, arguments)
    if result and result.is_error:
        return say(f"I could not search the help pages: {_sentence(result.text)}")
    if result is None or result.text.startswith("No "):
        return say("I'll search the help pages.", call(tool, **arguments))
    return say(f"The help pages say: {_sentence(result.text)}")


_REVIEWS = (
    r"(?:(?:summari[sz]e|sum up|read|list|show(?: me)?|what do) )?(?:all (?:of )?)?(?:the |your )?"
    r"(?:customer )?reviews(?: say)?"
)


def reviews(view: View) -> Say | None:
    """Read pages of reviews for as long as each names a next page.

    Every call is a new one, so only a budget stops it.
    """
    if not (match_all(_REVIEWS, view.prompt) and (tool := _tool(view, "list_reviews"))):
        return None
    names = _arguments(view, tool, 1).keys()
    pages = [r for r in view.done if r.name == tool and r.input.keys() == names]
    page = 1
    if pages:
        last = pages[-1]
        if last.is_error:
            return say(f"I could not read the reviews: {_sentence(last.text)}")
        more = re.search(r"next_page[\s\"':=]*(\d{1,18})", last.text)
        if not more:
            return say(f"I read the reviews to the end, at page {len(pages)}: {last.text}")
        page = int(more[1])
    asking = call(tool, **_arguments(view, tool, page))
    return say(f"I'll read page {page}.", asking)
