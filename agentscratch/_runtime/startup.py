"""Spare our own processes one slow import.

Jupyter installs `rfc3987_syntax`, which builds its grammars when it is imported. jsonschema imports
it if it can, to check a string format that we never check, and that takes about as long as
importing the SDK. `None` in `sys.modules` is Python's way to make an import fail.

This affects the whole process, so it is only for processes that are ours: the command line and the
grader's worker. The library never calls it, so a user's program or kernel imports as it would.
"""

import sys


def skip_slow_imports() -> None:
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
