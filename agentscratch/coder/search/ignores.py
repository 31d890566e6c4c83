"""Decide what git ignores, without running it.

Any folder may have a `.gitignore`, with one glob on each line. A line that ends in `/` is for
folders only. One with a `/` anywhere else starts from its own folder, and the rest match at any
depth. `!` brings something back. A repository's `info/exclude` is read like a `.gitignore` at its
top, which every other one overrides.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agentscratch._runtime.failures import ToolError
from agentscratch.coder.files.textfiles import decode, lines_of, read_bytes
from agentscratch.coder.placeholders import is_top
from agentscratch.coder.search._patterns import Matcher, glob_matcher


@dataclass(frozen=True)
class Rule:
    glob: str
    matches: Matcher
    folders_only: bool
    ignores: bool


# One file's rules: where a path from their folder starts, a test for any of them, and each of them.
Layer = tuple[int, Matcher, list[Rule]]


def _bytewise(text: str) -> str:
    "One character for each byte, since that is what `?` matches in git."
    return text.encode(errors="surrogatepass").decode("latin-1")


def _lines(file: Path) -> list[str]:
    "Like git, we pass over what cannot be read."
    try:
        return lines_of(decode(read_bytes(file, "") or b"").content)
    except ToolError:
        return []


def exclude_file(top: str) -> Path:
    "In a worktree or a submodule, `.git` is a file that says where the real folder is."
    git = Path(top, ".git")
    for line in _lines(git)[:1]:
        git = Path(top, line.removeprefix("gitdir: "))
    return Path(git, *_lines(git / "commondir")[:1], "info", "exclude")


def rules_in(file: Path) -> list[Rule]:
    rules = []
    for line in _lines(file):
        line = line.rstrip(" ") + " " * bool(re.search(r"\\ +\Z", line))
        glob = _bytewise(line.removeprefix("!").removesuffix("/"))
        if glob and not line.startswith("#"):
            glob = glob.removeprefix("/") if "/" in glob else f"**/{glob}"
            with suppress(ToolError):
                rules.append(Rule(glob, glob_matcher(glob), line[-1] == "/", line[0] != "!"))
    return rules


# The last rule that matches wins, and a deeper file comes after the ones above it. Most names match
# no rule at all, which one combined pattern tells us quickly.
class Ignores:
    "The ignore rules for everything under the folder `top`."

    def __init__(self, top: Path, active: bool = True) -> None:
        self._top, self.active = str(top), active
        self._known: dict[str, list[Layer]] = {}

    def _layer(self, folder: str, file: Path) -> list[Layer]:
        if not (rules := rules_in(file)[::-1] if self.active else []):
            return []
        matches_any: Matcher = bool
        with suppress(ToolError):  # too many rules for one pattern
            matches_any = glob_matcher(*(rule.glob for rule in rules))
        return [(len(folder.rstrip("/")) + 1, matches_any, rules)]

    def _in_force(self, folder: str) -> list[Layer]:
        if folder not in self._known:
            above = self._in_force(os.path.dirname(folder)) if folder != self._top else []
            layers = self._layer(folder, Path(folder, ".gitignore")) + above
            if os.path.lexists(f"{folder}/.git"):
                layers += self._layer(folder, exclude_file(folder))
            self._known[folder] = layers
        return self._known[folder]

    def hides(self, path: str, is_folder: bool) -> bool:
        "Is this absolute path ignored, supposing that the folder it is in is not?"
        folder, name = os.path.split(path)
        for start, matches_any, rules in self._in_force(folder) if name != ".git" else []:
            relative = _bytewise(path[start:])
            for rule in rules if matches_any(relative) else []:
                if (is_folder or not rule.folders_only) and rule.matches(relative):
                    return rule.ignores
        return name == ".git"

    def hides_part_of(self, path: str, is_folder: bool) -> bool:
        "Is this absolute path ignored, or any folder on the way to it from the top?"
        if path == self._top:
            return False
        return self.hides_part_of(os.path.dirname(path), True) or self.hides(path, is_folder)


# A search of `src` must obey the rules above `src` too, up to the top of the repository or, if
# there is none, of the workspace. But whoever asks for an ignored folder by name wants to see
# inside it. That goes for a virtual environment too, which ignores itself with a single `*`.
def ignores_for(folder: Path, root: Path) -> Ignores:
    "The rules for a search of `folder`, in the workspace `root`."
    if [rule.glob for rule in rules_in(folder / ".gitignore")] == ["**/*"]:
        return Ignores(folder, active=False)
    tops = list(filter(is_top, (folder, *folder.parents)))
    for top in [*tops[:1], root]:
        if folder.is_relative_to(top) and top.is_relative_to(tops[0] if tops else top):
            ignores = Ignores(top)
            if not ignores.hides_part_of(str(folder), True):
                return ignores
    return Ignores(folder)
