"""Send a tool's traceback to the log, and decide how much of it the model may read."""

import logging
import traceback

from agentscratch._runtime.scope import current_scope


class ToolError(Exception):
    "Raise this in a tool to give the model an error result with exactly this message."


# An exception's message may be empty, so its type always comes too.
def describe(error: BaseException) -> str:
    "An exception's type, message and notes, without its traceback."
    return "".join(traceback.format_exception_only(error)).strip()


# An exception other than `ToolError` was written for a programmer, and may quote a password or
# another customer's record. The programmer gets it through `logging`, which stays silent until it
# is configured. The model gets it too, unless the run masks errors.
log = logging.getLogger("agentscratch")
log.addHandler(logging.NullHandler())


def report(error: BaseException) -> str:
    "Log `error`, and return what the model may read about it."
    scope = current_scope()
    log.error("Tool call %s failed.", scope.call_id if scope else "(direct)", exc_info=error)
    masked = scope and scope.run and scope.run.mask_errors
    return "an internal error." if masked else describe(error)
