"""The checks of the round `repair-agent`.

Every output of the market is different, so a stale one shows. `during` lets a case act in the
middle of a call.
"""

import threading
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from agentscratch.grader import FakeModel, Trial, results, text_of
from agentscratch.interviews.probes import calls_of, holds, replies_kept, result_of, thinking
from agentscratch.sim import call


class _Market:
    def __init__(self, t: Trial, during: Callable[[str], object] = str) -> None:
        self.t, self.during, self.lock = t, during, threading.Lock()
        self.ran: list[str] = []
        self.outputs: dict[str, list[str]] = {}
        names = ("get_price", "get_stock", "place_order")
        self.tools = t.alias({name: partial(self.tool, name) for name in names}, "tools")

    def tool(self, name: str, /, supplier: str, **more: Any) -> str:
        with self.lock:
            self.ran.append(supplier)
            output = f"{name} {supplier[::-1]} #{len(self.ran)}."
        self.during(supplier)
        self.outputs.setdefault(supplier, []).append(output)
        return output

    def research(self, *replies: Any) -> list[Any]:
        "Ask a question of a model that gives `replies` and then answers. Gives each call's result."
        t = self.t
        self.model = FakeModel(t, *replies, answer := t.word())
        self.question = f"Who sells {t.word()}?"
        t.note(f"-- {self.question} --")
        given = t.call(t.code.research, self.model, self.tools, self.question)
        t.equal(given, answer, "Return the model's final answer.")
        return [result_of(t, self.model, asked) for asked in calls_of(self.model)]


def _prices(suppliers: list[str]) -> list[Any]:
    return [call("get_price", supplier=each) for each in suppliers]


def _down(t: Trial, site: str, times: int = 99) -> Callable[[str], None]:
    errors = [ConnectionError(f"{site} is down")] * times
    t.note(f"the lookup at {site} raises {errors[0]!r}{' once' if times == 1 else ''}")

    def during(supplier: str) -> None:
        if supplier == site and errors:
            raise errors.pop()

    return during


def case_1_lookups(t: Trial) -> None:
    "Run each call, and send the model its output."
    market, suppliers = _Market(t), t.words(3)
    for result, supplier in zip(market.research(*_prices(suppliers)), suppliers, strict=True):
        holds(t, result, supplier[::-1])
    t.equal(market.ran, suppliers)


def case_1_separate_questions(t: Trial) -> None:
    "A question must not see an earlier one."
    market = _Market(t)
    market.research(*_prices(t.words(1)))
    market.research()
    t.equal([text_of(each) for each in market.model.sent], [market.question])


def case_1_failures(t: Trial) -> None:
    "A failure gets an is_error result that says what went wrong, and finding nothing does not."
    site, name = t.words(2)
    market = _Market(t, _down(t, site))
    market.tools["search"] = partial(str, "No results.")
    down, unknown, nothing = market.research(*_prices([site]), call(name), call("search"))
    holds(t, down, f"{site} is down", error=True)
    holds(t, unknown, name, error=True)
    holds(t, nothing, "No results.")


def case_1_whole_answer(t: Trial) -> None:
    "The answer is all of the last reply's text blocks."
    pieces = t.words(3)
    model = FakeModel(t, [thinking(t), *pieces])
    answer = t.call(t.code.research, model, {}, t.word())
    whole = isinstance(answer, str) and "".join(answer.split()) == "".join(pieces)
    t.require(whole, expected=repr("".join(pieces)), actual=answer)


# Level 2.


def case_2_one_round_trip(t: Trial) -> None:
    "Run every call in a reply once, and answer them all before the next model call."
    market, suppliers = _Market(t), t.words(6)
    for result, supplier in zip(market.research(_prices(suppliers)), suppliers, strict=True):
        holds(t, result, supplier[::-1])
    t.equal(sorted(market.ran), sorted(suppliers))


def case_2_order(t: Trial) -> None:
    "Send the results in one message, in the order of the calls."
    suppliers = t.words(4)
    t.note("the first lookup is the slowest")
    market = _Market(t, lambda each: time.sleep(0.1 * (each == suppliers[0])))
    market.research(_prices(suppliers))
    sent = [each["tool_use_id"] for each in results(market.model.sent[-1:])]
    t.equal(sent, [each["id"] for each in calls_of(market.model)])


def case_2_whole_replies(t: Trial) -> None:
    "Keep each reply whole, with its text and thinking."
    market = _Market(t)
    market.research(*([thinking(t), t.word(), *_prices(t.words(2))] for _ in "12"))
    replies_kept(t, market.model)


def case_2_one_fails(t: Trial) -> None:
    "One failure leaves the other calls and their results alone."
    suppliers = t.words(3)
    first, down, last = _Market(t, _down(t, suppliers[1])).research(_prices(suppliers))
    holds(t, first, suppliers[0][::-1])
    holds(t, down, "is down", error=True)
    holds(t, last, suppliers[2][::-1])


# Level 3. A barrier proves that calls overlap. To show that they do not, each call lingers a
# moment, so that an intruder has time to arrive.


def _meet(t: Trial, barrier: threading.Barrier) -> None:
    try:
        barrier.wait(2)
    except threading.BrokenBarrierError:
        t.fail(expected=f"{barrier.parties} lookups running at once", actual="fewer")


def case_3_overlap(t: Trial) -> None:
    "Lookups in one reply run at the same time."
    barrier = threading.Barrier(2)
    _Market(t, lambda _: _meet(t, barrier)).research(_prices(t.words(2)))


def case_3_four_at_once(t: Trial) -> None:
    "Run four lookups at once, and never five."
    barrier, slots = threading.Barrier(4), threading.Semaphore(4)

    def during(supplier: str) -> None:
        if not slots.acquire(blocking=False):
            t.fail(expected="at most 4 lookups at once", actual="a fifth started")
        _meet(t, barrier)
        time.sleep(0.1)
        slots.release()

    _Market(t, during).research(_prices(t.words(8)))


def case_3_orders_run_alone(t: Trial) -> None:
    "place_order runs alone, after the calls before it and before the calls after it."
    before, first, second, after = suppliers = t.words(4)
    story = []

    def during(supplier: str) -> None:
        story.append(f"{supplier} starts")
        time.sleep(0.05)
        story.append(f"{supplier} ends")

    orders = [call("place_order", supplier=each) for each in (first, second)]
    _Market(t, during).research([*_prices([before]), *orders, *_prices([after])])
    t.equal(story, [f"{each} {verb}" for each in suppliers for verb in ("starts", "ends")])


def case_3_reads_around_an_order(t: Trial) -> None:
    "Lookups on the same side of an order still overlap."
    order, barrier = t.word(), threading.Barrier(2)
    market = _Market(t, lambda each: None if each == order else _meet(t, barrier))
    market.research(
        [*_prices(t.words(2)), call("place_order", supplier=order), *_prices(t.words(2))]
    )


# Level 4.


def _ran(t: Trial, market: _Market, count: int) -> None:
    t.require(len(market.ran) == count, expected=f"{count} tool runs", actual=len(market.ran))


def case_4_repeat(t: Trial) -> None:
    "A repeated lookup gets the earlier output, and does not run again."
    market, (one, other) = _Market(t), t.words(2)
    *_, again = market.research(*_prices([one, other, one]))
    _ran(t, market, 2)
    holds(t, again, market.outputs[one][0])


def case_4_prefix(t: Trial) -> None:
    "Each request starts as the one before did: the same system prompt, and the same messages."
    market = _Market(t, lambda _: time.sleep(0.02))  # long enough for a coarse clock to tick
    market.research(*_prices(t.words(2)))
    for earlier, later in zip(market.model.requests, market.model.requests[1:], strict=False):
        t.equal(later.get("system"), earlier.get("system"))
        kept = later["messages"][: len(earlier["messages"])]
        t.equal(list(map(text_of, kept)), list(map(text_of, earlier["messages"])))


def case_4_date(t: Trial) -> None:
    "The system prompt still gives today's date."
    market, before = _Market(t), datetime.now().date()
    market.research()
    system = str(market.model.requests[0].get("system"))
    dated = any(str(day) in system for day in (before, datetime.now().date()))
    t.require(dated, expected=str(before), actual=system)


def case_4_same_lookup(t: Trial) -> None:
    "Lookups are the same if their tool and arguments are, in any order."
    market, supplier, parts = _Market(t), t.word(), t.words(2)
    market.research(
        call("get_price", supplier=supplier, parts=parts),
        call("get_price", parts=parts, supplier=supplier),
        call("get_stock", supplier=supplier, parts=parts),
        call("get_price", supplier=supplier, parts=parts[:1]),
    )
    t.equal(
        [each.split()[0] for each in market.outputs[supplier]],
        ["get_price", "get_stock", "get_price"],
    )


def case_4_next_question(t: Trial) -> None:
    "A new question looks everything up afresh."
    market, lookup = _Market(t), _prices(t.words(1))
    market.research(lookup)
    market.research(lookup)
    _ran(t, market, 2)


def case_4_after_an_order(t: Trial) -> None:
    "Every order runs, and makes earlier lookups stale."
    market, (supplier,) = _Market(t), t.words(1)
    (price,), order = _prices([supplier]), call("place_order", supplier=supplier)
    market.research(price, order, order, price, [order, price])
    _ran(t, market, 6)


def case_4_failures(t: Trial) -> None:
    "A lookup that failed is tried again."
    site = t.word()
    _, second = _Market(t, _down(t, site, 1)).research(*_prices([site, site]))
    holds(t, second, site[::-1])
