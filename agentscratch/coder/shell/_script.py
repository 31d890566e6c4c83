"""Hand a command to bash, and learn afterwards whether a pipe hid a failure.

`pytest | tail` exits as `tail` does. `set -o pipefail` would change that, but it would also break
`yes | head && next` and `if ls | grep -q x`. So the command keeps its meaning, and a trap only
writes down what each command of a pipeline exited with.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

_LONGEST = 100_000  # bytes. Linux refuses an argument of over 128 KiB, so more goes in a file.
_UNUSED_FD = 130  # well clear of those that commands choose, as in `exec 3>log`
_WAIT = "for __job in $(jobs -p); do wait $__job; done"  # a job includes what it put behind `&`

# The DEBUG trap runs before each command, and before the EXIT trap's own. It stops writing after a
# while, so that a loop cannot fill the disk. "$_" comes last so that it keeps its value, and
# the redirection keeps all this out of `set -x`.
_TRAPS = r"""
__step() {
  local IFS=' '
  ((++__steps > 1000 && ${#1})) || printf '%s\t%.100s\0' "${*:2:$#-2}" "$1" >&LOG
  return 0
}
__steps=0
trap '{ __step "" "${PIPESTATUS[@]}" ""; LAST; } 2>/dev/null' EXIT
trap '{ __step "$BASH_COMMAND" "${PIPESTATUS[@]}" "$_"; } 2>/dev/null' DEBUG
"""

# These exit with 1 to say "nothing found" or "they differ", which is an answer. xargs makes it 123.
_ASKS = re.compile(
    r"(\w+=\S* )*((xargs|timeout) (-\S+ |\{\} |\d+s? )*|find .* -exec )?(\S*/)?"
    r"([efz]?grep|rg|ag|pgrep|diff|cmp|which|type|command -v|lsof"
    r"|git (--no-pager |-C \S+ )*(grep|diff|check-ignore))(?!\S)"
)
# A reader such as `head` leaves early. SIGPIPE then ends the writer, or it complains and fails.
_MAY_LEAVE = re.compile(r"\|&?\s*(head|grep|sed|awk)\b")
_SIGPIPE, _READER_LEFT = "141", re.compile(r"Broken ?pipe|EPIPE|signal 13|curl: \(23\)", re.I)
_ENDS_IN_HEAD = re.compile(r"\|&?\s*head(?:\s+-(n|c)?\s*(\d+))?\s*$")
_WAIVED = re.compile(r"\|\|\s*(true|:)\s*$")
_PIPE_OR_JOB = re.compile(r"(?<!\|)\|(?!\|)|(?<![&<>])&(?![&>])")
# A loop or a group in a pipeline has a shell of its own, so the trap does not list it.
_INTO_GROUP = re.compile(
    r"""((?:'[^']*'|"[^"]*"|>&|[^|;&\n])++)(\|\s*(?=(?:while|until|for|if)\s|[{(]))?"""
)


def _stages(ran: Sequence[str], script: str) -> Iterator[str]:
    "The commands that `ran`, with a blank after each one that feeds a loop or a group."
    feeders = ["".join(text.split()) for text, pipe in _INTO_GROUP.findall(script) if pipe]
    for command in ran:
        yield command
        if any("".join(command.split()) in feeder for feeder in feeders):  # bash respaces it
            yield ""


def _hides_failure(codes: str, ran: Sequence[str], script: str) -> bool:
    "`codes` are a pipeline's, and its commands are the last of those that `ran`."
    *earlier, last = codes.split() or ["0"]
    if last != "0" or set(earlier) <= {"0"}:
        return False
    *commands, _ = [*[""] * len(earlier), *_stages(ran[-len(earlier) - 1 :], script)]
    commands = commands[-len(earlier) :]
    return any(
        code not in ("0", _SIGPIPE) and not (code in ("1", "123") and _ASKS.match(command))
        for code, command in zip(earlier, commands, strict=False)
    )


class Script:
    "The program to start for a command, and the nameless files that it needs, held by `stack`."

    def __init__(self, command: str, stack: ExitStack, *, background: bool = False) -> None:
        self.command, self._stack, self._log = command, stack, -1
        self.fds: list[int] = []
        bash = shutil.which("bash", path="/bin:/usr/bin:/usr/local/bin:/run/current-system/sw/bin")
        first = f"trap '{_WAIT}' EXIT; " if background else ""
        if bash and _PIPE_OR_JOB.search(command):
            self._log = self._file("")
            traps = _TRAPS.replace("LAST", _WAIT if background else "jobs -pr >&LOG")
            traps = traps.replace("LOG", str(self._log))
            first = f". /dev/fd/{self._file(traps)}; "  # on the same line, so errors have true ones
        self.prefix, text = first, first + command
        short = len(os.fsencode(text)) < _LONGEST
        self.argv = [
            bash or "/bin/sh",
            *(["-c", text] if short else [f"/dev/fd/{self._file(text)}"]),
        ]

    def _file(self, text: str) -> int:
        import fcntl  # here, so that the package can be imported on Windows

        with tempfile.TemporaryFile() as file:
            file.write(os.fsencode(text))
            file.seek(0)
            self.fds.append(fd := fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, _UNUSED_FD))
        self._stack.callback(os.close, fd)
        return fd

    def _logged(self) -> str:
        return os.pread(self._log, 1 << 18, 0).decode("utf-8", "replace") if self._log >= 0 else ""

    def left_running(self) -> bool:
        "Was something behind an `&` still running at the end? If so, its number ends the log."
        return self._logged().endswith("\n")

    # With `2>&1`, a writer's complaint that its reader left is lost in the same pipe.
    def excuse(self, output: str) -> str:
        "Why a failure in the last pipeline may be none, or nothing."
        if head := _ENDS_IN_HEAD.search(self.command):
            got = len(output.encode()) if head[1] == "c" else output.count("\n")
            if got >= int(head[2] or 10):
                return "head left before the end, which can itself cause that"
        return "the command ignores that" if _WAIVED.search(self.command) else ""

    def hidden_failures(self, output: str) -> tuple[str | None, str | None]:
        "The exit codes, such as `1 | 0`, of the last pipeline if it failed, and of an earlier one."
        if _MAY_LEAVE.search(self.command) and _READER_LEFT.search(output):
            return None, None
        log, end, _ = self._logged().partition("\t\0")
        steps = re.findall(r"([\d ]+)\t([^\0]*)\0", log + end)
        if not (end and steps):  # it has no pipe, was killed, or set a trap of its own
            return None, None
        codes, ran = [code for code, _ in steps], [command for _, command in steps[:-2]]
        changes = [n for n in range(1, len(ran)) if codes[n] != codes[n - 1]]
        failed = (codes[n] for n in changes if _hides_failure(codes[n], ran[:n], self.command))
        earlier = next(failed, None)
        last = codes[-1] if _hides_failure(codes[-1], ran, self.command) else None
        return last and last.replace(" ", " | "), earlier and earlier.replace(" ", " | ")
