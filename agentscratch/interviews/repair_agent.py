"""The checks of the round `repair-agent`.

Every output of the market is different, so a stale one shows. `during` lets a case act in the
middle of a call.
"""

import re
import threading
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from agentscratch.grader import FakeModel, Trial, replies_kept, results, text_of, thinking
from agentscratch.interviews.probes import calls_of, holds, result_of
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
    """Run each call, and send the model its output.

    Hint: The starter got this right. Compare your loop with it: each result needs its call's id and
    the tool's output.
    """
    market, suppliers = _Market(t), t.words(3)
    for result, supplier in zip(market.research(*_prices(suppliers)), suppliers, strict=True):
        holds(t, result, supplier[::-1])
    t.equal(market.ran, suppliers)


def case_1_separate_questions(t: Trial) -> None:
    """A question must not see an earlier one.

    Hint: When is a default argument evaluated: at each call, or once?
    """
    market = _Market(t)
    market.research(*_prices(t.words(1)))
    market.research()
    sent = market.model.sent
    alone = [text_of(each) for each in sent] == [market.question]
    t.require(alone, expected="a first request with only the new question", actual=sent)


def case_1_failures(t: Trial) -> None:
    """A failure gets an is_error result that says what went wrong, and finding nothing does not.

    Hint: What does the model learn from that `except`? It needs the cause, and a flag that says
    this is an error.
    """
    site, name = t.words(2)
    market = _Market(t, _down(t, site))
    market.tools["search"] = partial(str, "No results.")
    down, unknown, nothing = market.research(*_prices([site]), call(name), call("search"))
    holds(t, down, f"{site} is down", error=True)
    holds(t, unknown, name, error=True)
    holds(t, nothing, "No results.")


def case_1_silent_failure(t: Trial) -> None:
    """An exception with no message still gets an error result that says something.

    Hint: `str(TimeoutError())` is empty, and the API rejects an empty error. Add the exception's
    type.
    """

    def during(supplier: str) -> None:
        raise TimeoutError

    t.note("the lookup raises TimeoutError(), with no message")
    holds(t, _Market(t, during).research(*_prices(t.words(1)))[0], "", error=True)


def case_1_whole_answer(t: Trial) -> None:
    """The answer is all of the last reply's text blocks.

    Hint: How many items does `next` take?
    """
    pieces = t.words(3)
    model = FakeModel(t, [thinking(t), *pieces])
    answer = t.call(t.code.research, model, {}, t.word())
    whole = isinstance(answer, str) and "".join(answer.split()) == "".join(pieces)
    t.require(whole, expected=repr("".join(pieces)), actual=answer)


def case_1_instructions(t: Trial) -> None:
    """The system prompt still says: Never guess a price.

    Hint: The starter passes `system=` on every model call, and its instructions should survive your
    changes.
    """
    (market := _Market(t)).research(*_prices(t.words(1)))
    for system in (request.get("system") for request in market.model.requests):
        t.require("Never guess a price" in str(system), expected="those words", actual=system)


def case_1_step_limit(t: Trial) -> None:
    """Allow ten model calls, and then raise RuntimeError.

    Hint: The starter's loop had a bound, and a `raise` after it. Keep both.
    """
    model = FakeModel(t, then=lambda _: _prices(t.words(1)))
    t.raises(RuntimeError, t.code.research, model, _Market(t).tools, t.word())
    t.require(len(model.requests) == 10, expected="10 model calls", actual=len(model.requests))


# Level 2.


def case_2_one_round_trip(t: Trial) -> None:
    """Run every call in a reply once, and answer them all before the next model call.

    Hint: Compare what the model said with what goes into the history. It keeps asking because it
    never sees that it asked.
    """
    market, suppliers = _Market(t), t.words(6)
    for result, supplier in zip(market.research(_prices(suppliers)), suppliers, strict=True):
        holds(t, result, supplier[::-1])
    t.equal(sorted(market.ran), sorted(suppliers))


def _in_order(t: Trial, market: _Market) -> None:
    sent = [each["tool_use_id"] for each in results(market.model.sent[-1:])]
    rule = "Send the results in one message, in the order of the calls."
    t.equal(sent, [each["id"] for each in calls_of(market.model)], rule)


def case_2_order(t: Trial) -> None:
    """Send the results in one message, in the order of the calls.

    Hint: Build the list of results by going through the calls, whichever finishes first.
    """
    suppliers = t.words(4)
    t.note("the first lookup is the slowest")
    market = _Market(t, lambda each: time.sleep(0.1 * (each == suppliers[0])))
    market.research(_prices(suppliers))
    _in_order(t, market)


def case_2_whole_replies(t: Trial) -> None:
    """Keep each reply whole, with its text and thinking.

    Hint: Append the reply's `content` as it came, and not a list that you have filtered.
    """
    market = _Market(t)
    market.research(*([thinking(t), t.word(), *_prices(t.words(2))] for _ in "12"))
    replies_kept(t, market.model)


def case_2_one_fails(t: Trial) -> None:
    """One failure leaves the other calls and their results alone.

    Hint: The `try` belongs around each call, and not around the loop over them.
    """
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
    """Lookups in one reply run at the same time.

    Hint: Hand every lookup to a thread pool before you wait for any. Calling `.result()` straight
    after `submit` waits.
    """
    barrier = threading.Barrier(2)
    lookups = [*_prices(t.words(1)), call("get_stock", supplier=t.word())]
    _Market(t, lambda _: _meet(t, barrier)).research(lookups)


def case_3_four_at_once(t: Trial) -> None:
    """Run four lookups at once, and never five.

    Hint: A pool's size is its limit. The default size depends on the computer.
    """
    barrier, slots = threading.Barrier(4), threading.Semaphore(4)

    def during(supplier: str) -> None:
        if not slots.acquire(blocking=False):
            t.fail(expected="at most 4 lookups at once", actual="a fifth started")
        _meet(t, barrier)
        time.sleep(0.1)
        slots.release()

    _Market(t, during).research(_prices(t.words(8)))


def case_3_no_idle_slot(t: Trial) -> None:
    """When one lookup ends, the next starts, without waiting for the slowest.

    Hint: Batches of four wait for their slowest member. Give the pool all the lookups, and let it
    keep four going.
    """
    suppliers, barrier = t.words(5), threading.Barrier(2)
    t.note("the first of five lookups lasts until the fifth has started")
    slow = suppliers[0], suppliers[4]
    _Market(t, lambda each: _meet(t, barrier) if each in slow else None).research(
        _prices(suppliers)
    )


def case_3_orders_run_alone(t: Trial) -> None:
    """place_order runs alone, after the calls before it and before the calls after it.

    Hint: Split the calls into stretches at each order, and finish one stretch before you begin the
    next.
    """
    before, first, second, after = suppliers = t.words(4)
    story = []

    def during(supplier: str) -> None:
        story.append(f"{supplier} starts")
        time.sleep(0.05)
        story.append(f"{supplier} ends")

    orders = [call("place_order", supplier=each) for each in (first, second)]
    (market := _Market(t, during)).research([*_prices([before]), *orders, *_prices([after])])
    t.equal(story, [f"{each} {verb}" for each in suppliers for verb in ("starts", "ends")])
    _in_order(t, market)


def case_3_reads_around_an_order(t: Trial) -> None:
    """Lookups on the same side of an order still overlap.

    Hint: One order should not put the whole reply in single file. Each stretch of lookups can still
    go to the pool.
    """
    order, barrier = t.word(), threading.Barrier(2)
    market = _Market(t, lambda each: None if each == order else _meet(t, barrier))
    market.research(
        [*_prices(t.words(2)), call("place_order", supplier=order), *_prices(t.words(2))]
    )


# Level 4.


def _ran(t: Trial, market: _Market, count: int) -> None:
    t.require(len(market.ran) == count, expected=f"{count} tool runs", actual=len(market.ran))


def case_4_repeat(t: Trial) -> None:
    """A repeated lookup gets the earlier output, and does not run again.

    Hint: Keep the outputs in a dict that lasts for the question. A remembered output needs the new
    call's id.
    """
    market, (one, other) = _Market(t), t.words(2)
    *_, again = market.research(*_prices([one, other, one]))
    _ran(t, market, 2)
    holds(t, again, market.outputs[one][0])


def case_4_prefix(t: Trial) -> None:
    """Each request starts as the one before did: the same system prompt, and the same messages.

    Hint: Print the system prompt twice, and compare. Earlier messages must not change either.
    """
    market = _Market(t, lambda _: time.sleep(0.02))  # long enough for a coarse clock to tick
    market.research(*_prices(t.words(2)))
    for earlier, later in zip(market.model.requests, market.model.requests[1:], strict=False):
        t.equal(later.get("system"), earlier.get("system"))
        kept = later["messages"][: len(earlier["messages"])]
        t.equal(list(map(text_of, kept)), list(map(text_of, earlier["messages"])))


def case_4_date(t: Trial) -> None:
    """The system prompt gives today's date, and not the time.

    Hint: The time changes the start of every question's prompt. The date alone is the same all day.
    """
    market, before = _Market(t), datetime.now().date()
    market.research()
    system = str(market.model.requests[0].get("system"))
    dated = any(str(day) in system for day in (before, datetime.now().date()))
    timed = re.search(r"\d:\d\d", system)
    t.require(dated and not timed, expected=f"{before}, with no time", actual=system)


def case_4_same_lookup(t: Trial) -> None:
    """Lookups are the same if their tool and arguments are, in any order.

    Hint: The key needs the tool's name too. `json.dumps` can sort keys, and copes with lists.
    """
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
    """A new question looks everything up afresh.

    Hint: Where is your dict made? It should be made anew for each question.
    """
    market, lookup = _Market(t), _prices(t.words(1))
    market.research(lookup)
    market.research(lookup)
    _ran(t, market, 2)


def case_4_after_an_order(t: Trial) -> None:
    """Every order runs, and makes earlier lookups stale.

    Hint: An order never comes from the dict, and it empties the dict at the moment when it runs.
    """
    market, (supplier,) = _Market(t), t.words(1)
    (price,), order = _prices([supplier]), call("place_order", supplier=supplier)
    market.research(price, order, order, price, [order, price])
    _ran(t, market, 6)
    t.forget()
    market, elsewhere = _Market(t), call("place_order", supplier=t.word())
    market.research([price, elsewhere], price)
    _ran(t, market, 3)


def case_4_order_times_out(t: Trial) -> None:
    """An order that raises may have gone through, so it too makes earlier lookups stale.

    Hint: Is the dict emptied on the path where the order raises? An exception does not say that
    nothing happened.
    """
    supplier = t.word()

    def during(_: str) -> None:
        if len(market.ran) == 2:
            t.note("the order goes through, and then raises TimeoutError")
            raise TimeoutError("no confirmation")

    market, (price,) = _Market(t, during), _prices([supplier])
    _, order, _ = market.research(price, call("place_order", supplier=supplier), price)
    holds(t, order, "no confirmation", error=True)
    _ran(t, market, 3)


def case_4_failures(t: Trial) -> None:
    """A lookup that failed is tried again.

    Hint: Store an output only once you know that the call succeeded.
    """
    site = t.word()
    _, second = _Market(t, _down(t, site, 1)).research(*_prices([site, site]))
    holds(t, second, site[::-1])
