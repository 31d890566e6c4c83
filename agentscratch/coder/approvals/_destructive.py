"""The well-known ways to lose a day's work in one line.

This list catches a model's mistakes. It cannot catch a determined attacker, who would write the
same thing in Python, so nothing is trusted for being absent from it.
"""

import re
import shlex
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise, takewhile

from agentscratch.coder.approvals.bash import SHELLS, all_commands

_DISK = r"/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper/)"
_RECURSIVE = r" (-[a-zA-Z]*[rR][a-zA-Z]*|--r[a-z]*) "
_FORCE = r" (-[a-zA-Z]*f[a-zA-Z]*|--force) "
EVERY_FILE = r"(\S*/)?\*(\.\*)?"
_WHOLE_FOLDER = rf"\.|\S*/|{EVERY_FILE}"
# Each rule is a program, a pattern to look for in its arguments, and what to tell the model. The
# arguments are joined with a space before and after each, so ` -f ` matches a whole word.
_RULES = [
    ("rm", _RECURSIVE, "deletes whole folders"),
    ("rm", f" {EVERY_FILE} ", "deletes every file in a folder"),
    ("shred|wipefs|blkdiscard|mkfs.*|mke2fs|mkswap|s?fdisk|parted", "", "erases files or disks"),
    ("dd", f" of={_DISK}", "overwrites a disk"),
    (">|tee", f" {_DISK}", "overwrites a disk"),
    (
        "chmod|chown|chgrp",
        rf"^(?=.*{_RECURSIVE}).* (/|~|\$HOME)/?\*? ",
        "changes every file's rights",
    ),
    ("shutdown|reboot|halt|poweroff", "", "stops the machine"),
    ("systemctl", " (reboot|halt|poweroff) ", "stops the machine"),
    ("kill", r"\S -1 $", "kills every process"),
    ("git reset", " --hard ", "discards uncommitted work"),
    ("git clean", r"^(?!.* (-[a-zA-Z]*n[a-zA-Z]*|--dry-run) )", "deletes untracked files"),
    (
        "git checkout|git switch",
        rf"{_FORCE}| ({_WHOLE_FOLDER}|--discard-changes) ",
        "discards uncommitted work",
    ),
    ("git restore", f" ({_WHOLE_FOLDER}) ", "discards uncommitted work"),
    ("git rm", rf"^(?!.* --cached )(?=.*{_RECURSIVE}).*{_FORCE}", "discards uncommitted work"),
    ("git stash", "^ clear ", "discards stashed work"),
    ("git push", rf"{_FORCE}| (--mirror|--delete|-d|[+:]\S+) ", "overwrites a remote's history"),
]
_REMOVERS = ("rm", "unlink")
_LISTERS = ("ls", "git ls-files", "git status", "git diff")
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


def only_unstages(action: str, arguments: list[str]) -> bool:
    "Is this a `git restore` of the index alone, which leaves the files as they are?"
    if action != "git restore":
        return False
    options = {word for word in takewhile("--".__ne__, arguments) if word.startswith("-")}
    known = all(re.fullmatch(r"-[Sq]|--(staged|quiet|source=.*)", word) for word in options)
    return known and bool(options & {"-S", "--staged"})


# A `find` is narrowed by a test of the name that comes before the action, and that holds on every
# way to it. One that is negated only spares a few files, and one such as `*` spares none.
def _deletes_all(arguments: list[str], *, piped_to_rm: bool) -> bool:
    groups = [(False, False, True)]  # narrowed on entry; negated; its earlier branches all narrow
    narrow = negated = False
    words = iter(arguments)
    for word in words:
        if word in ("!", "-not"):
            negated = not negated
            continue
        outer, excluded, branches = groups[-1]
        if re.fullmatch(r"-i?(name|path|wholename|regex)", word):
            narrow |= bool(re.search(r"\w", next(words, ""))) and not negated
        elif word == "-empty":
            narrow |= not negated
        elif word == "(":
            groups.append((narrow, negated, True))
        elif word in ("-o", "-or", ","):
            groups[-1], narrow = (outer, excluded, branches and narrow), outer
        elif word == ")" and groups[1:]:
            groups.pop()
            narrow = outer or (branches and narrow and not excluded)
        elif word in ("-exec", "-execdir"):
            runs = shlex.join(takewhile(lambda each: each not in (";", "+"), words))
            if not narrow and any(argv[0] in _REMOVERS for argv in all_commands(runs)):
                return True
        elif word == "-delete" and not narrow:
            return True
        negated = False
    return piped_to_rm and not (narrow and groups[0][2])


_PASSES_NAMES_ON = rf"(>|read|sort|tr|cut|{'|'.join(SHELLS)})( .*)?|[ef]?grep( .*)? -[a-zA-Z]*v.*"


def _feeds_rm(before: list[str], after: list[list[str]], command: str) -> bool:
    "Does `rm` get the names from the command between these, less a few exclusions?"
    if before[:1] == ["rm"] and any(re.match(r"(\$\(|`)\s*(find|ls|git)\b", w) for w in before):
        return True
    takers = [argv[0] for argv in after if not re.fullmatch(_PASSES_NAMES_ON, " ".join(argv)[:200])]
    piped = r"\|\s*(xargs\b[^|;&]{0,80}\b(rm|unlink)\b|while\b[^|;&]{0,80}\bread\b)"
    return any(each in _REMOVERS for each in takers[:1]) and bool(re.search(piped, command))


# Deleting a cache is let off, since nothing is lost. Two dangers lie in how commands are put
# together: feeding a download to a shell, and a function that starts two copies of itself.
def harm_of(
    command: str, harmless: Iterable[list[str]] = (), *, vendored: bool = False
) -> str | None:
    """What is destructive about `command`, as in 'it deletes whole folders', or `None`.

    Each of the commands in `harmless` is let off once, so not a twin that `xargs` adds words to.
    `vendored` says that `node_modules` is no cache in this project.
    """
    commands, let_off = list(all_commands(command)), Counter(map(tuple, harmless))
    for index, (before, argv) in enumerate(pairwise([[], *commands])):
        if let_off[tuple(argv)]:
            let_off[tuple(argv)] -= 1
            continue
        action, arguments = action_of(argv)
        targets = [word for word in arguments if not word.startswith("-")]
        after = commands[index + 1 : index + 9]
        if action == "find" and _deletes_all(
            arguments, piped_to_rm=_feeds_rm(before, after, command)
        ):
            return "find deletes all it finds"
        lists_all = action in _LISTERS and all(re.fullmatch(_WHOLE_FOLDER, w) for w in targets)
        if lists_all and _feeds_rm(before, after, command):
            return f"rm deletes all that {action} lists"
        named = action == "rm" and targets and all(re.fullmatch(_CACHES, word) for word in targets)
        found = re.fullmatch(_FINDS_CACHES, " ".join(before))  # and this is the `rm` that it runs
        if ((named or found) and not vendored) or only_unstages(action, arguments):
            continue
        joined = f" {' '.join(word[:200] for word in arguments)} "
        for programs, pattern, harm in _RULES:
            if re.fullmatch(programs, action) and re.search(pattern, joined):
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
