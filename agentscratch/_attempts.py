"""One model call as a stream of pieces, tried again when it fails.

The pieces are text as it comes, the usage so far, a `Retry` that voids the text before it, and last
the reply. Usage is passed on early so that a call that is abandoned can still be counted. The
client, which stands above this module, says how to make a usage and a reply.
"""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, TypeVar

from agentscratch._wire.errors import ProviderError
from agentscratch._wire.stream import ReplyBuilder
from agentscratch._wire.transport import Transport
from agentscratch.events import Retry, TextDelta

U = TypeVar("U")
R = TypeVar("R")


def persist(
    connection: Transport,
    request: dict[str, Any],
    max_retries: int,
    retry_wait: Callable[[ProviderError, int], float | None],
    usage_of: Callable[[dict[str, Any]], U],
    reply_of: Callable[[list[dict[str, Any]], str, U], R],
) -> Generator[TextDelta | Retry | U | R, None, None]:
    "Send `request` until it succeeds, cannot succeed, or has been retried `max_retries` times."
    for failures in range(1, max_retries + 2):
        builder = ReplyBuilder()
        try:
            yield usage_of({})  # nothing is spent yet, and the caller may still walk away
            with closing(connection.events(request)) as events:
                for event in events:
                    text = builder.add(event)
                    yield TextDelta(text) if text else usage_of(builder.usage)
            content, stop_reason = builder.finish()
            yield reply_of(content, stop_reason, usage_of(builder.usage))
            return
        except ProviderError as error:
            wait = retry_wait(error, failures)
            if wait is None or failures > max_retries:
                raise
            yield Retry(error, wait)
            time.sleep(wait)
