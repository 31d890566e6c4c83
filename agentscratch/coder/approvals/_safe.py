"""Commands that only read, and read only the workspace's ordinary files.

A wrong "no" costs the user a question, and a wrong "yes" may cost a file or a key, so every doubt
is a "no".
"""

import glob
import os
import re
import shutil
from itertools import islice
from pathlib import Path

from agentscratch.coder.approvals._searches import holds_no_secret, search_is_safe
from agentscratch.coder.approvals._sensitive import shows_password
from agentscratch.coder.approvals.bash import NotPlain, Word, plain_commands
from agentscratch.coder.placeholders import is_top
from agentscratch.coder.repository import secret_shown
from agentscratch.coder.shell import in_scratch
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
    "rg": rf"-[FHINSchilnoqsvwx]*[ABCTegmt]?|{_SEARCH}|--(glob|type)(=.*)?"
    r"|-[Tt]\w+|--(files|no-heading)",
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
    "remote": r"-v|--verbose",
    "rev-parse": r"--(abbrev-ref|short|show-toplevel|verify|is-inside-work-tree)",
    "status": r"-[bs]+|-u(no|all)?|--(short|branch|ignored|untracked-files=\w+|porcelain(=v[12])?)",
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
    only_lists = all(word.startswith("-") for word in rest)
    if action in ("branch", "remote") and not (
        only_lists or [action, rest[0]] == ["remote", "get-url"]
    ):
        return False  # it would make one
    present = [cwd / word for word in rest if os.path.exists(cwd / word)]
    compared = present if action == "diff" and len(present) > 1 else []  # maybe as plain folders
    if not all(holds_no_secret(path.resolve(), workspace) for path in compared):
        return False
    in_history = [word.rpartition(":")[2] for word in rest if not word.startswith("-")]  # HEAD:.env
    if action == "grep":  # its pattern is no path
        in_history = [word.rpartition(":")[2] for word in rest if ":" in word]
    own = top is None or workspace.root.is_relative_to(top)
    allowed = own and all(may_read(path, cwd, workspace) for path in in_history)
    return allowed and not (
        secret_shown(action, rest, cwd, workspace) or shows_password(action, rest, cwd, workspace)
    )


def fits(arguments: list[str], options: str) -> bool:
    return all(re.fullmatch(f"--|{options}", word) for word in arguments if word.startswith("-"))


# A `sed` script can write files and run programs, so it may only print lines, quit and substitute.
# Versions of sed disagree about a `/` in brackets, so we allow none there.
_REGEX = r"/([^/\\\[\n]|\\[^\nc]|\[\^?+([^\]\[/\\\n]|\[:\w+:\])+\])*/"
_ADDRESS = rf"(\d+|\$|{_REGEX})"
_ACTION = rf"[pq=]|\{{[pq=; ]+\}}|s{_REGEX}([^/\\\n]|\\[^\nc])*/[gp]*"
_STEP = rf" *+({_ADDRESS}(,(\+\d+|{_ADDRESS}))?)? *+({_ACTION}) *"


def sed_files(arguments: list[str]) -> list[str] | None:
    "The files that sed reads, or `None` if it may do more than that."
    rest, scripts = list(arguments), []
    while rest and re.fullmatch(r"-[nEr]*e?", rest[0]) and rest[0] != "-":
        if rest.pop(0).endswith("e"):
            scripts.append(rest.pop(0) if rest else "")
    scripts = scripts or [rest.pop(0) if rest else ""]
    prints = all(re.fullmatch(rf"{_STEP}(;{_STEP})*;?", script) for script in scripts)
    return rest if prints and not any(word.startswith("-") for word in rest) else None


# A virtual environment's `python` is a link to one outside the workspace, which is safe to ask.
# Some programs, such as cargo and yarn, would run whatever the project's files name.
VERSIONED = r"python[\d.]*|node|git|rg|uv"


def installed_program(name: str, workspace: Workspace) -> Path | None:
    "The real file that `name` would run, unless the agent could have put it there."
    if not (re.fullmatch(VERSIONED, name) and (found := shutil.which(name))):
        return None
    real = Path(found).resolve()
    ours = workspace.contains(real) or in_scratch(real, workspace)
    return real if real.name.startswith(name.rstrip("0123456789.")) and not ours else None


# A few programs need a rule of their own. The second file given to `uniq` is its output. The words
# of `echo` and a search pattern are often not paths at all, so they count only if something of that
# name exists.
def argv_is_safe(argv: list[str], cwd: Path, workspace: Workspace) -> bool:
    program, *arguments = argv
    if re.fullmatch(VERSIONED, program) and arguments in (["--version"], ["-V"]):
        return installed_program(program, workspace) is not None
    if program == "sed":
        files = sed_files(arguments)
        return files is not None and all(may_read(word, cwd, workspace) for word in files)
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
    if program == "diff":  # given a folder, it opens files that nobody named
        return not any(os.path.isdir(cwd / word) for word in arguments)
    if program == "uniq":
        return all(re.fullmatch(OPTIONS["uniq"], word) for word in arguments)
    return program not in ("grep", "rg") or search_is_safe(argv, cwd, workspace)


# `cd` changes what every later word means. We follow it only where it is certain to work: as the
# first command, into a folder that exists.
def unsafe_parts(command: str, cwd: Path, workspace: Workspace) -> list[tuple[str, ...]] | None:
    "The commands in `command` that may do more than read, or `None` if there is no telling."
    found = []
    try:
        commands = plain_commands(command) if len(command) < 10_000 else []
        if sum(each.words[0].text in ("git", "rg", "grep") for each in commands) > 50:
            return None  # each of these takes a search to judge
        for index, each in enumerate(commands):
            argv = [text for word in each.words for text in expanded(word, cwd, workspace)]
            if each.words[0].pattern or not may_read(".", cwd, workspace):
                return None
            if argv[0] in ("cd", "pushd", "popd"):
                is_first = argv[0] == "cd" and index == 0 and len(argv) == 2 and not each.piped
                if not (is_first and can_enter(argv[1], cwd, workspace)):
                    return None
                cwd = (cwd / argv[1]).resolve()
            elif not argv_is_safe(argv, cwd, workspace):
                found.append(tuple(argv))
    except (NotPlain, OSError):
        return None
    return found if commands else None


def is_safe(command: str, cwd: Path, workspace: Workspace) -> bool:
    "Does `command`, started in the real folder `cwd`, only read the workspace's ordinary files?"
    return unsafe_parts(command, cwd, workspace) == []


def can_enter(word: str, cwd: Path, workspace: Workspace) -> bool:
    simple = not word.startswith("-") and ".." not in word  # bash reads `link/..` in its own way
    opens = os.path.isdir(cwd / word) and os.access(cwd / word, os.X_OK)
    return simple and opens and may_read(word, cwd, workspace)
