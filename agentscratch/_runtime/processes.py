"""Stop a program together with everything that it started."""

import os


def kill_group(pid: int, signal: int) -> bool:
    """Send `signal` to the process group that `pid` leads, and say whether the group was there.

    macOS reports a group with only dead members as one that we may not signal.
    """
    try:
        os.killpg(pid, signal)
    except (ProcessLookupError, PermissionError):
        return False
    return True
