"""The well-known ways to lose a day's work in one line.

This list catches a model's mistakes. It cannot catch a determined attacker, who would write the
same thing in Python, so nothing is trusted for being absent from it.
"""

import re
from itertools import pairwise

from agentscratch.coder.approvals.bash import SHELLS, all_commands

_DISK = r"/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper/)"
_RECURSIVE = r" (-[a-zA-Z]*[rR][a-zA-Z]*|--r[a-z]*) "
_FORCE = r" (-[a-zA-Z]*f[a-zA-Z]*|--force) "
# Each rule is a program, a pattern to look for in its arguments, and what to tell the model. The
# arguments are joined with a space before and after each, so ` -f ` matches a whole word.
_RULES = [
    ("rm", _RECURSIVE, "deletes whole folders"),
    ("find", r"^(?!.* -i?(name|path|regex) ).* (-delete|-exec(dir)? rm) ", "deletes all it finds"),
    ("shred|wipefs|blkdiscard|mkfs.*|mke2fs|mkswap|s?fdisk|parted", "", "erases files or disks"),
    ("dd", f" of={_DISK}", "overwrites a disk"),
    (">|tee", f" {_DISK}", "overwrites a disk"),
    (
        "chmod|chown|chgrp",
        rf"(?=.*{_RECURSIVE}).* (/|~|\$HOME)/?\*? ",
        "changes every file's rights",
    ),
    ("shutdown|reboot|halt|poweroff", "", "stops the machine"),
    ("systemctl", " (reboot|halt|poweroff) ", "stops the machine"),
    ("kill", r"\S -1 $", "kills every process"),
    ("git reset", " --hard ", "discards uncommitted work"),
    ("git clean", r"^(?!.* (-[a-zA-Z]*n[a-zA-Z]*|--dry-run) )", "deletes untracked files"),
    (
        "git checkout|git switch",
        rf"{_FORCE}| (\./?|:/|--discard-changes) ",
        "discards uncommitted work",
    ),
    ("git restore", r"^(?! (--staged|-S) [^-]*$).* (\./?|:/) ", "discards uncommitted work"),
    ("git stash", "^ clear ", "discards stashed work"),
    ("git push", rf"{_FORCE}| (--mirror|--delete|-d|[+:]\S+) ", "overwrites a remote's history"),
]
_CACHES = r"([\w.*-]+/)*(__pycache__|node_modules|\.(pytest|mypy|ruff)_cache)/?"
_FINDS_CACHES = (
    rf"find( \w[\w./-]*| \.[\w./-]*)*( -type d)? -name {_CACHES}( -type d)?( -prune)?"
    r" -exec rm -[rf]+ \{\} [+;]"
)


def action_of(argv: list[str]) -> tuple[str, list[str]]:
    "What a command does, such as `rm` or `git push`, and the arguments for that."
    program, *rest = argv
    if program != "git":
        return program, rest
    while rest and rest[0].startswith("-"):  # git's own options come before the action
        rest = rest[2 if rest[0] in ("-C", "-c", "--git-dir", "--work-tree") else 1 :]
    return " ".join(["git", *rest[:1]]), rest[1:]


# Deleting a cache is let off, since nothing is lost. Two dangers lie in how commands are put
# together: feeding a download to a shell, and a function that starts two copies of itself.
def harm_of(command: str) -> str | None:
    "What is destructive about `command`, as in 'it deletes whole folders', or `None`."
    commands = list(all_commands(command))
    for before, argv in pairwise([[], *commands]):
        action, arguments = action_of(argv)
        if re.fullmatch(_FINDS_CACHES, " ".join(before)):  # this is the `rm` that it runs
            continue
        targets = [word for word in arguments if not word.startswith("-")]
        if action == "rm" and targets and all(re.fullmatch(_CACHES, word) for word in targets):
            continue
        for programs, pattern, harm in _RULES:
            if re.fullmatch(programs, action) and re.search(pattern, f" {' '.join(arguments)} "):
                return f"{action} {harm}"
    downloads = any(argv[0] in ("curl", "wget") for argv in commands)
    for program, *arguments in commands if downloads else ():
        script = next((word for word in arguments if not word.startswith("-")), None)
        unseen = script is None or "-s" in arguments or re.match(r"[$<]\((curl|wget) ", script)
        if program in SHELLS and unseen:
            return "it runs a downloaded script that nobody has read"
    if re.search(r"(?<![\w:])([\w:]+)\(\)\s*\{\s*\1\s*\|\s*\1\s*&", command):
        return "it starts processes without end"
    return None
