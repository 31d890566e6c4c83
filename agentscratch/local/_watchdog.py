"""Run a command for as long as its owner wants it: `python _watchdog.py OWNER_PID COMMAND...`.

A killed process cannot clean up, but the system closes its pipes. So the owner holds the other
end of this script's standard input, and a byte or the end of that input stops the command.
"""

import os
import signal
import subprocess
import sys
import threading


def main(owner: int, command: list[str]) -> int:
    """The command's exit status, or 128 plus the signal that killed it."""
    unwanted = threading.Event()

    def listen() -> None:
        os.read(0, 1)
        unwanted.set()

    def orphaned() -> bool:  # a child that the owner forked would keep the pipe open
        return os.name == "posix" and os.getppid() != owner

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    threading.Thread(target=listen, daemon=True).start()
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    except OSError as error:
        print(error)
        return 127
    try:
        while child.poll() is None and not orphaned() and not unwanted.wait(0.1):
            pass
    finally:
        child.kill()  # it has nothing to save, and would finish its reply if asked politely
    status = child.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
