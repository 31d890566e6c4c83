"""Read a unified diff, whether git wrote it or a model did.

We forgive the slips that leave no doubt, such as a miscounted header, and refuse the rest.
"""

import os
import re
from collections import deque
from dataclasses import dataclass, field

from agentscratch._runtime.failures import ToolError
from agentscratch.coder.files.textfiles import as_model_sees, whole_lines


@dataclass
class Hunk:
    "One run of changed lines, with some unchanged lines around it."

    start: int | None  # how many lines the header says come before it
    lines: list[str]  # each begins with " ", "-" or "+", and has its ending
    after: list[str] | None = None  # in a patch with no numbers: lines that come before it
    at_end: bool = False

    @property
    def old(self) -> list[str]:
        "The lines that it expects to find, as a model sees them."
        return [as_model_sees(line[1:]).removesuffix("\n") for line in self.lines if line[0] != "+"]


@dataclass
class FilePatch:
    "What a patch says about one file. A path is `None` on the side where there is no file."

    source: str | None
    target: str | None
    hunks: list[Hunk] = field(default_factory=list)
    executable: bool | None = None
    unquoted: bool = False  # it is to be deleted, whatever it holds


FORMAT = (
    "Send a unified diff: for each file a '--- a/path' line and a '+++ b/path' line, then hunks. "
    "A hunk is an '@@ -1,3 +1,3 @@' line, then lines that each begin with a space, - or +."
)
SIGNED = "(the end of an email)\n"


# A hunk's header counts its lines. Models miscount, so a hunk runs until something else starts, and
# the counts only settle doubts: removing the SQL comment `-- a` gives `--- a`, which looks like the
# start of the next file. And if a hunk stops short of its counts at a line that starts nothing,
# that line has probably lost its `+`. Taking it for a remark would drop it from the file, so we
# refuse.
def _at_file(lines: deque[str]) -> bool:
    return len(lines) > 1 and lines[0].startswith("--- ") and lines[1].startswith("+++ ")


def _hunk_ends(lines: deque[str], old: int, new: int) -> bool:
    "`old` and `new` are the lines still to come, if the header is right."
    if _at_file(lines) and (len(lines) < 3 or lines[2].startswith("@@") or old == new == 0):
        named = lines[0].startswith(("--- a/", "--- /dev/null")) or lines[0][4:] == lines[1][4:]
        return named or not old == new == 1
    if old == new == 0 and lines[0] == "-- \n" and len(lines) > 1 and lines[1][0].isdigit():
        lines.popleft()  # the signature of git format-patch, and then its version
        lines[0] = SIGNED
    return lines[0][0] not in " +-\n" and not lines[0].startswith("\\ ")


def _hunk(lines: deque[str]) -> Hunk:
    header = re.match(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@", lines.popleft())
    old, new = (int(header[2] or 1), int(header[3] or 1)) if header else (-1, -1)
    start, body = max(0, int(header[1]) - bool(old)) if header else None, list[str]()
    while lines and not _hunk_ends(lines, old, new):
        line = lines.popleft()
        if line[0] != "\\":
            old, new = old - (line[0] != "+"), new - (line[0] != "-")
            body.append(line)
        elif body:  # "\ No newline at end of file"
            body[-1] = body[-1].removesuffix("\n")
    while body[-1:] == ["\n"]:
        body.pop()
    following = next((line for line in lines if line.strip()), "")
    stray = following and not following.startswith(("@@", "diff ", "--- ", "```", "*** "))
    unchanged = not any(line[0] in "+-" for line in body) and lines and lines[0][0] not in "@d-"
    if unchanged or (stray and (old > 0 or new > 0)):
        line = following or lines[0]
        raise ToolError(f"This line of the patch is not understood: {line!r:.200}. {FORMAT}")
    return Hunk(start, [" \n" if line == "\n" else line for line in body])


# git puts `a/` and `b/` before the two names, and quotes one that has unusual characters. `diff`
# puts a tab and a time after it.
def _name(text: str) -> str | None:
    text = text.split("\t")[0].rstrip("\r\n")
    if len(text) > 1 and text[0] == text[-1] == '"':
        try:
            text = os.fsdecode(text[1:-1].encode().decode("unicode_escape").encode("latin-1"))
        except UnicodeError:
            raise ToolError(f"The file name {text} has a bad escape in it.") from None
    return None if text == "/dev/null" else text


def _names(old: str, new: str) -> FilePatch:
    source, target = _name(old), _name(new)
    if (source or "a/").startswith("a/") and (target or "b/").startswith("b/"):
        source, target = source and source[2:], target and target[2:]
    if "" in (source, target) or source is target is None:
        raise ToolError(f"A file in the patch has no name. {FORMAT}")
    return FilePatch(source, target)


# git also has a header of its own. That is the only place to find a rename, a change of mode or a
# new file that is empty.
_FACT = re.compile(
    r"(old mode|new mode|new file mode|deleted file mode|rename from|rename to|copy from|copy to"
    r"|index|similarity index|dissimilarity index) (.*)"
)


def _file(lines: deque[str]) -> FilePatch:
    both, facts = "", dict[str, str]()
    if lines[0].startswith("diff --git "):
        both = lines.popleft().removeprefix("diff --git ").rstrip("\n")
    while lines and (fact := _FACT.match(lines[0])):
        facts[fact[1]] = fact[2]
        lines.popleft()
    modes = [value[-6:] for key, value in facts.items() if "mode" in key or key == "index"]
    if "copy from" in facts or {"120000", "160000"} & set(modes):
        raise ToolError("A patch cannot copy a file, or change a link or submodule. Use the shell.")
    if _at_file(lines):
        file = _names(lines.popleft()[4:], lines.popleft()[4:])
    elif "rename from" not in facts:  # the same name twice
        old = "/dev/null" if "new file mode" in facts else both[: len(both) // 2]
        new = "/dev/null" if "deleted file mode" in facts else both[len(both) // 2 + 1 :]
        file = _names(old, new)
    if "rename from" in facts:
        file = FilePatch(_name(facts["rename from"]), _name(facts.get("rename to", "")))
        if not (file.source and file.target):
            raise ToolError("A rename needs a 'rename from' line and a 'rename to' line.")
    elif file.source and file.target and file.source != file.target:
        raise ToolError(
            f"The patch names both {file.source} and {file.target}. Give one name twice, or put "
            "'diff --git', 'rename from' and 'rename to' lines first, as git does."
        )
    if "new mode" in facts or facts.get("new file mode") == "100755":
        file.executable = facts.get("new mode", "100755") == "100755"
    return file


def _open_ended(file: FilePatch) -> bool:
    "Could a line that follows be one more of the new lines, which has lost its `+`?"
    last = file.hunks[-1] if file.hunks else Hunk(0, [])
    return not file.source or (last.start is None and "".join(last.lines[-1:]).startswith("+"))


def _may_follow(line: str, fenced: bool) -> bool:
    "Does this line close a diff, or come before another file's part?"
    ends = line.strip() in ("```" * fenced, "*** End Patch") or line == SIGNED
    return ends or bool(re.match(r"diff -\w+ |Index: |Only in .*: |commit [0-9a-f]{40}", line))


# Words before and after the diff, such as a commit message or a code fence, are passed over. A
# change outside any hunk is an error, because passing over that would apply half a patch.
def parse_patch(patch: str) -> list[FilePatch]:
    "Each file's part of a unified diff, in order."
    if re.search(r"^(\+\+\+ |diff --git ).*\r\n", patch, re.M) and not re.search(r"[^\r]\n", patch):
        patch = patch.replace("\r\n", "\n")  # the patch itself was saved with CRLF
    lines = deque(whole_lines(patch.removeprefix("\ufeff").removesuffix("\n") + "\n"))
    files: list[FilePatch] = []
    passed, fenced = "", False
    while lines:
        if lines[0].startswith("diff --git ") or _at_file(lines):
            files.append(_file(lines))
            passed = ""
        elif re.match(r"GIT binary patch|Binary files .* differ", lines[0]):
            raise ToolError("A patch cannot change a binary file. Leave that file out.")
        elif files and lines[0].startswith("@@") and not passed:
            files[-1].hunks.append(_hunk(lines))
        elif lines[0][0] in ("+-@" if files else "@"):
            line = passed or lines[0]
            raise ToolError(f"This line of the patch is not understood: {line!r:.200}. {FORMAT}")
        else:
            line = lines.popleft()
            first = files and line.strip() and not passed
            if first and _open_ended(files[-1]) and not _may_follow(line, fenced):
                raise ToolError(
                    f"This line of the patch is not understood: {line!r:.200}. {FORMAT}"
                )
            fenced ^= line.startswith("```")
            passed = passed or (line if files and line.strip() else "")
    for file in files:
        if file.source == file.target and not file.hunks and file.executable is None:
            raise ToolError(f"The patch has no hunks for {file.source}. {FORMAT}")
    if not files:
        raise ToolError(f"The patch names no files. {FORMAT}")
    return files
