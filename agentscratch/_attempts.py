"""One model call as a stream of pieces, tried again when it fails.

The pieces are text and thinking as they come, the usage so far, a `Retry` that voids the text
before it, and last the reply. Usage is passed on early so that a call that is abandoned can still
be counted. The client, which stands above this module, says how to make a usage and a reply.
"""

import logging
import re
import sys
import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, TypeVar

from agentscratch._wire.errors import ProviderError
from agentscratch._wire.stream import ReplyBuilder, thinking_in
from agentscratch._wire.transport import Transport
from agentscratch.events import Retry, TextDelta, ThinkingDelta

U = TypeVar("U")
R = TypeVar("R")

log = logging.getLogger("agentscratch.retries")

_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|milli|s|m|h)(?:seconds?|ec(?:ond)?s?|in(?:ute)?s?|ours?)?"
_WAIT = rf"(?:(?:retry|try again) (?:in|after)|retryDelay\W+) ?((?:{_AMOUNT} ?)+)(?![a-z])"


def wait_named_in(message: str) -> float | None:
    "The seconds in words such as 'Please retry in 34.2s' or 'try again in 1m30s', if any."
    if not (found := re.search(_WAIT, message, re.I)):
        return None
    return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_AMOUNT, found[1].lower()))


# A program that stands still for a minute looks hung, and only one that reads the pieces sees the
# `Retry`. So a long wait is logged, and written to stderr if the program has not set logging up.
def _announce(error: ProviderError, wait: float) -> None:
    if wait < 2 or not log.isEnabledFor(logging.WARNING):
        return
    cause = f"status {error.status}" if error.status else "no complete answer"
    words = f"The model call failed ({cause}). Waiting {wait:.0f} s to try again."
    log.warning(words)
    above = [*logging.getLogger("agentscratch").handlers, *logging.root.handlers]
    if sys.stderr and not log.handlers and all(type(h) is logging.NullHandler for h in above):
        print(words, file=sys.stderr, flush=True)


def persist(
    connection: Transport,
    request: dict[str, Any],
    max_retries: int,
    retry_wait: Callable[[ProviderError, int], float | None],
    usage_of: Callable[[dict[str, Any]], U],
    reply_of: Callable[..., R],
    priced: bool = False,
) -> Generator[TextDelta | ThinkingDelta | Retry | U | R, None, None]:
    """Send `request` until it succeeds, cannot succeed, or has been retried `max_retries` times.

    If the user has `priced` the model, a cost that the provider reports is left out of the reply.
    """
    for failures in range(1, max_retries + 2):
        builder = ReplyBuilder()
        counts, usage = builder.usage, usage_of({})
        try:
            yield usage  # nothing is spent yet, and the caller may still walk away
            with closing(connection.events(request)) as events:
                for event in events:
                    if text := builder.add(event):
                        yield TextDelta(text)
                    elif thinking := thinking_in(event):
                        yield ThinkingDelta(thinking)
                    else:
                        if builder.usage is not counts:
                            counts, usage = builder.usage, usage_of(builder.usage)
                        yield usage
            facts = builder.facts | ({"cost": None} if priced else {})
            yield reply_of(*builder.finish(), usage, **facts)
            return
        except ProviderError as error:
            if error.retry_after is None:
                error.retry_after = wait_named_in(error.message)
            wait = retry_wait(error, failures)
            if wait is None or failures > max_retries:
                raise
            yield Retry(error, wait)
            _announce(error, wait)
            time.sleep(wait)
