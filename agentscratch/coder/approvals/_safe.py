"""Commands that only read, and read only the workspace's ordinary files.

A wrong "no" costs the user a question, and a wrong "yes" may cost a file or a key, so every doubt
is a "no".
"""

import glob
import os
import re
from itertools import islice, pairwise
from pathlib import Path

from agentscratch.coder.approvals.bash import NotPlain, Word, plain_commands
from agentscratch.coder.placeholders import is_top
from agentscratch.coder.repository import secret_shown
from agentscratch.coder.workspace import Workspace

# We list the options that each program may have, as a regular expression. A list of forbidden ones
# would miss `sort --compress-program`, or whatever the next version adds. Left out on purpose is
# whatever writes, runs a program, follows links or reads a list of files from a file.
_SEARCH = r"-[ABCm]\d+|--(count|ignore-case|line-number|files-with-matches|fixed-strings)"
OPTIONS = {
    "cat": r"-[AbEnsTv]+",
    "cut": r"-[bcf][\d,-]*|-d.?|-s",
    "diff": r"-[Bbiqsuw]+|-U\d*|--(brief|unified)",
    "du": r"-[achkms]+|-d\d*|--max-depth=\d+",
    "echo": r".*",
    "false": "",
    "find": r"-(i?name|i?path|type|m(ax|in)depth|m(time|min)|size|empty|newer|not|o|a|prune)"
    r"|-print0?|-\d+[ckMG]?",
    "grep": rf"-[EFGHIPchilnoqrsvwx]*[ABCem]?|{_SEARCH}|--(include|exclude|exclude-dir)=.*",
    "head": r"-[cn]?-?\d*|-[qv]",
    "ls": r"-[1AFRSadhilprt]+",
    "nl": r"-ba",
    "pwd": r"-[LP]",
    "rg": rf"-[FHINSchilnoqsvwx]*[ABCTegmt]?|{_SEARCH}|--(glob|type)=.*|--(files|no-heading)",
    "sed": r"-n",
    "sort": r"-[Vbfhnru]+|-k[\d,.nr]*|-t.?",
    "stat": r"-c.*|--format=.*",
    "tail": r"-[cn]?\+?\d*|-[qv]",
    "tr": r"-[cds]+",
    "true": "",
    "uniq": r"-[cdiu]+",
    "wc": r"-[Lclmw]+",
}
_CHANGES = (
    r"-[bpsuw]|-[MUn]?\d*|-[GS].*|--(stat|numstat|shortstat|summary|name-only|name-status|cached"
    r"|staged|check|patch|no-patch|no-color|no-ext-diff|word-diff|exit-code|quiet|oneline|graph"
    r"|decorate|all|follow|reverse|first-parent|(no-)?merges|abbrev-commit)"
    r"|--(author|since|until|grep|date|max-count|unified|diff-filter|format|pretty)=((?!%G).)*"
)
GIT_OPTIONS = {
    **dict.fromkeys(("diff", "log", "show"), _CHANGES),
    "blame": r"-[elsw]|-L[\d,+]*",
    "branch": r"-[arv]+|--(all|list|remotes|show-current)",
    "grep": rf"-[EFGHIPchilnoqvw]*[ABCem]?|{_SEARCH}",
    "merge-base": r"--(all|is-ancestor)",
    "ls-files": r"-[cdmos]|--(cached|deleted|modified|others|exclude-standard)",
    "rev-parse": r"--(abbrev-ref|short|show-toplevel|verify|is-inside-work-tree)",
    "status": r"-[bs]+|-u(no|all)?|--(short|branch|porcelain(=v[12])?)",
}


def may_read(word: str, cwd: Path, workspace: Workspace) -> bool:
    """Does `word`, as a path, stay in the workspace and away from its secrets?

    `Workspace.resolve` is not enough here: a link such as `/proc/self/cwd` leads to one place for
    us and another for the command. We follow only links that are themselves in the workspace.
    """
    here, parts = cwd, list(Path(word).parts)
    for _ in range(500):  # a loop of links ends here
        if not parts:
            return workspace.contains(here) and not workspace.is_secret(here)
        step = Path(os.path.normpath(here / parts.pop(0)))
        if not os.path.islink(step):
            here = step
        elif workspace.contains(step) and not workspace.is_secret(step):
            parts[:0] = Path(os.readlink(step)).parts
        else:
            return False
    return False


# Wildcards are expanded first, and the matches judged as if they had been typed. That catches a
# match that is a secret, and also a file with a name like `--output=x`.
def expanded(word: Word, cwd: Path, workspace: Workspace) -> list[str]:
    if word.pattern is None:
        return [word.text]
    dotted = any(part.startswith(".") and "*" in part for part in word.text.split("/"))
    if dotted or not may_read(word.text, cwd, workspace):  # in some shells `.*` matches `..`
        raise NotPlain(word.text)
    matches = list(islice(glob.iglob(word.pattern, root_dir=cwd), 2000))
    if len(matches) == 2000:
        raise NotPlain(word.text)
    return sorted(matches) or [word.text]


# A recursive search reads files that nobody named. It is safe if there is no secret below where it
# starts, and it starts in the current folder unless it clearly has both a pattern and a path.
def holds_no_secret(folder: Path, workspace: Workspace) -> bool:
    files = (Path(top, name) for top, _, names in os.walk(folder) for name in names)
    some = list(islice(files, 5000))  # more than this, and we would rather ask than look
    return len(some) < 5000 and not any(map(workspace.is_secret, some))


def search_is_safe(argv: list[str], cwd: Path, workspace: Workspace) -> bool:
    if argv[0] == "grep" and not any(re.match(r"-[^-]*r", word) for word in argv):
        return True
    operands = [
        word
        for before, word in pairwise(argv)
        if not word.startswith("-") and not re.fullmatch(r"-\w*[ABCTegmt]", before)
    ]
    starts = [cwd / word for word in argv[1:] if word] + ([cwd] if len(operands) < 2 else [])
    return all(holds_no_secret(s.resolve(), workspace) for s in starts if os.path.isdir(s))


# Even `git status` runs programs that the repository's settings name. We trust the settings of the
# workspace's own repository, which the agent cannot change without asking, and those of no other.
def git_is_safe(arguments: list[str], cwd: Path, workspace: Workspace) -> bool:
    action, *rest = arguments[arguments[:1] == ["--no-pager"] :] or [""]
    if action == "-C" and rest and can_enter(rest[0], cwd, workspace):
        inner = (cwd / rest[0]).resolve()
        return "-C" not in rest[1:2] and argv_is_safe(["git", *rest[1:]], inner, workspace)
    top = next(filter(is_top, (cwd, *cwd.parents)), None)
    if action not in GIT_OPTIONS or not fits(rest, GIT_OPTIONS[action]):
        return False
    if action == "branch" and not all(word.startswith("-") for word in rest):  # it would make one
        return False
    present = [cwd / word for word in rest if os.path.exists(cwd / word)]
    compared = present if action == "diff" and len(present) > 1 else []  # maybe as plain folders
    if not all(holds_no_secret(path.resolve(), workspace) for path in compared):
        return False
    in_history = [word.rpartition(":")[2] for word in rest if not word.startswith("-")]  # HEAD:.env
    if action == "grep":  # its pattern is no path
        in_history = [word.rpartition(":")[2] for word in rest if ":" in word]
    own = top is None or workspace.root.is_relative_to(top)
    allowed = own and all(may_read(path, cwd, workspace) for path in in_history)
    return allowed and not secret_shown(action, rest, cwd, workspace)


def fits(arguments: list[str], options: str) -> bool:
    return all(re.fullmatch(f"--|{options}", word) for word in arguments if word.startswith("-"))


# A few programs need a rule of their own. A `sed` script can write files, so only "print these
# lines" is allowed, and the second file given to `uniq` is its output. The words of `echo` and a
# search pattern are often not paths at all, so they count only if something of that name exists.
def argv_is_safe(argv: list[str], cwd: Path, workspace: Workspace) -> bool:
    program, *arguments = argv
    paths = arguments
    if program in ("echo", "grep", "rg") or argv[:2] == ["git", "grep"]:
        paths = [word for word in arguments if os.path.lexists(cwd / word)]
    elif program == "tr":
        paths = []
    elif program == "cut":
        paths = [word for word in arguments if word != "/"]  # a delimiter: it cannot read a folder
    if not all(may_read(word, cwd, workspace) for word in paths):
        return False
    if program == "git":
        return git_is_safe(arguments, cwd, workspace)
    if program not in OPTIONS or not fits(arguments, OPTIONS[program]):
        return False
    if program == "sed":
        return bool(re.fullmatch(r"-n\0\d+(,(\d+|\$))?p", "\0".join(arguments[:2])))
    if program == "diff":  # given a folder, it opens files that nobody named
        return not any(os.path.isdir(cwd / word) for word in arguments)
    if program == "uniq":
        return all(re.fullmatch(OPTIONS["uniq"], word) for word in arguments)
    return program not in ("grep", "rg") or search_is_safe(argv, cwd, workspace)


# `cd` changes what every later word means. We follow it only where it is certain to work: as the
# first command, into a folder that exists.
def is_safe(command: str, cwd: Path, workspace: Workspace) -> bool:
    "Does `command`, started in the real folder `cwd`, only read the workspace's ordinary files?"
    try:
        commands = plain_commands(command) if len(command) < 10_000 else []
        for index, each in enumerate(commands):
            argv = [text for word in each.words for text in expanded(word, cwd, workspace)]
            if each.words[0].pattern or not may_read(".", cwd, workspace):
                return False
            if argv[0] == "cd" and index == 0 and len(argv) == 2 and not each.piped:
                if not can_enter(argv[1], cwd, workspace):
                    return False
                cwd = (cwd / argv[1]).resolve()
            elif not argv_is_safe(argv, cwd, workspace):
                return False
    except (NotPlain, OSError):
        return False
    return bool(commands)


def can_enter(word: str, cwd: Path, workspace: Workspace) -> bool:
    simple = not word.startswith("-") and ".." not in word  # bash reads `link/..` in its own way
    opens = os.path.isdir(cwd / word) and os.access(cwd / word, os.X_OK)
    return simple and opens and may_read(word, cwd, workspace)
