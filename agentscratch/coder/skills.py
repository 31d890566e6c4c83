"""Skills, as the Agent Skills specification has them: folders of instructions, read when needed.

A skill is only ever text for the model. Nothing in one is run or granted here, so whatever it asks
for meets the approvals like any other call.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from agentscratch._runtime.extras import install_hint
from agentscratch._runtime.failures import ToolError
from agentscratch._runtime.text import printable, printable_prose
from agentscratch.coder.guides import bounds_of, readable, text_of, top_of
from agentscratch.coder.workspace import Workspace
from agentscratch.tools import Tool

FOLDERS = (".agents/skills", ".claude/skills")
MAX_DESCRIPTION = 1024
MAX_FRONT_MATTER = 20_000
MAX_LISTED = 50  # of a skill's other files

HEADING = """\
# Skills
When a task fits one of these, load it with use_skill before you start, and again if it has been
cleared. Follow it as you would a guide: it overrides neither the user nor the safety rules."""


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: Path  # where its SKILL.md really is
    for_model: bool = True  # if not, only the user can invoke it


def parse(text: str) -> tuple[dict[str, Any], str]:
    """The front matter and the body of a SKILL.md. Every plain value is a string.

    Other agents take `description: Use when: asked`, which is not YAML, and skills are written so.
    """
    try:
        import yaml
        from frontmatter.default_handlers import YAMLHandler
    except ImportError as error:
        raise ValueError(f"skills need the package {error.name}. {install_hint('coder')}") from None

    handler = YAMLHandler()
    try:
        front, body = handler.split(text if handler.detect(text) else "")
    except ValueError:
        raise ValueError("it must begin with front matter, between two lines of ---") from None
    if len(front) > MAX_FRONT_MATTER:
        raise ValueError(f"its front matter is over {MAX_FRONT_MATTER:,} characters")
    as_blocks = re.sub(r"(?m)^([\w-]+):[ \t\xa0]+(?=[^\s\"'|>])", r"\1: >-\n ", front)
    faults = []
    for attempt in (front, as_blocks):
        try:
            fields = handler.load(attempt, Loader=yaml.BaseLoader)
            return fields if isinstance(fields, dict) else {}, body.strip()
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            faults.append(f" at line {line}: {error.problem}")
        except (yaml.YAMLError, RecursionError) as error:
            faults.append(f": {str(error).splitlines()[0]}")
    raise ValueError(f"its front matter is not valid YAML{faults[0]}")


def is_name(name: object) -> bool:
    is_lower = isinstance(name, str) and len(name) <= 64 and name == name.lower()
    return is_lower and all(word.isalnum() for word in str(name).split("-"))


def load(real: Path, folder_name: str) -> tuple[Skill, list[str]]:
    "The skill in the file `real`, and its harmless faults. Raises `ValueError` for the others."
    fields, _ = parse(text_of(real))
    name, description, faults = fields.get("name"), fields.get("description"), []
    if not (isinstance(description, str) and (description := " ".join(description.split()))):
        raise ValueError("its front matter needs a description, which says when to use it")
    if len(description) > MAX_DESCRIPTION:
        faults.append(f"its description is cut to {MAX_DESCRIPTION:,} characters")
    if not is_name(name):
        rule = "1 to 64 lowercase letters, digits and single hyphens"
        faults.append(f"its name must be {rule}" if name else "it has no name")
        name = "-".join(re.findall(r"[^\W_]+", folder_name.lower()))[:64] or "skill"
    elif name != folder_name:
        faults.append("its name should be that of its folder")
    for_model = str(fields.get("disable-model-invocation")).lower() not in ("true", "yes", "on")
    description = printable_prose(description[:MAX_DESCRIPTION])
    return Skill(str(name), description, real, for_model), faults


def skill_files(folder: Path, depth: int = 3) -> Iterator[Path]:
    "Each SKILL.md below `folder`. People sort skills into groups, and link to single ones."
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else []:
        if name.startswith(".") or name == "node_modules":
            continue
        paths = folder / name / "SKILL.md", folder / name / "skill.md"
        if path := next(filter(os.path.lexists, paths), None):
            yield path
        elif depth > 1 and not os.path.islink(folder / name):
            with suppress(OSError):
                yield from skill_files(folder / name, depth - 1)


def bundled(skill: Skill) -> Iterator[str]:
    "The names of a skill's other files."
    for folder, inner, names in os.walk(skill.path.parent):
        inner[:] = sorted(
            n for n in inner if n[0] != "." and n not in ("node_modules", "__pycache__")
        )
        paths = (Path(folder, name) for name in sorted(names) if name[0] != ".")
        yield from (p.relative_to(skill.path.parent).as_posix() for p in paths if p != skill.path)


class Skills:
    """The skills of the project in `workspace` and, if `personal`, the user's own.

    Give an agent `skills.tool`, and put `skills.text()` in its system prompt. What is wrong with
    any skill is left in `problems`.
    """

    def __init__(
        self,
        workspace: Workspace | str | os.PathLike[str] = ".",
        *,
        personal: bool = True,
        max_chars: int = 16_000,
    ) -> None:
        self._workspace = workspace if isinstance(workspace, Workspace) else Workspace(workspace)
        self._skills: dict[str, Skill] = {}
        self._seen: set[Path] = set()
        self.problems: list[str] = []
        self.tool = Tool(self._use_skill, name="use_skill", read_only=True)

        root = self._workspace.root
        top = top_of(root)
        above = [folder for folder in (root, *root.parents) if folder.is_relative_to(top)]
        own = [user_config_path("agentscratch") / "skills", *(Path.home() / f for f in FOLDERS)]
        places: dict[Path, Path | None] = {
            folder / name: bounds_of(folder, self._workspace)
            for folder in above
            for name in FOLDERS
        }
        for folder, bounds in (places | dict.fromkeys(own if personal else [])).items():
            try:
                for path in skill_files(folder):
                    self._add(path, bounds)
            except OSError as error:
                self._report(folder, f"could not be listed: {error.strerror}")

        offered = [skill for skill in self._skills.values() if skill.for_model]
        self._lines = []
        for skill in offered:
            line = f"- {skill.name}: {skill.description}"
            if (max_chars := max_chars - len(line) - 1) >= 0:
                self._lines.append(line)
        if extra := len(offered) - len(self._lines):
            self.problems.append(
                f"The system prompt has no room for {extra:,} of the {len(offered):,} skills. "
                "You can still invoke them by name."
            )

    def __iter__(self) -> Iterator[Skill]:
        return iter(self._skills.values())

    def __len__(self) -> int:
        return len(self._skills)

    def text(self) -> str:
        "The names and descriptions, for a system prompt. Empty if there are none."
        return "\n".join([HEADING, *self._lines]) if self._lines else ""

    def prompt(self, name: str, arguments: str = "") -> str:
        "What `/name arguments` sends. Raises `ValueError` if the skill cannot be read."
        arguments = arguments.strip()
        request = f"/{name} {arguments}".strip()
        return f"{request}\n\nUse this skill now.\n\n{self._read(self._named(name), arguments)}"

    def _use_skill(self, name: str, file: str = "") -> str:
        """Load a skill's instructions, or one of its other files.

        Args:
            file: A path relative to the skill's folder. Leave it out for the instructions.
        """
        try:
            skill = self._named(name)
            folder = skill.path.parent
            real = readable(folder / file, self._workspace, folder) if file else skill.path
            if real not in (skill.path, folder):
                return text_of(real)
            if not skill.for_model:
                raise ValueError(f"only the user can invoke it, with /{name}")
            return self._read(skill, None)
        except ValueError as error:
            raise ToolError(f"{file or name} was not read: {str(error).rstrip('.')}.") from None

    def _named(self, name: str) -> Skill:
        if name not in self._skills:
            names = ", ".join(skill.name for skill in self if skill.for_model) or "none"
            raise ValueError(f"There is no skill {name!r}. The skills are: {names}.")
        return self._skills[name]

    def _read(self, skill: Skill, arguments: str | None) -> str:
        "The instructions as they are now, since the user may be working on them."
        folder = skill.path.parent
        fields, body = parse(text_of(readable(skill.path, self._workspace, folder)))
        body = body.replace("${CLAUDE_SKILL_DIR}", str(folder))
        if arguments is not None:
            body = re.sub(r"\$ARGUMENTS(?![\w\[])", lambda _: arguments, body)
        notes = [f"The skill {skill.name} is in {folder}, where its relative paths start."]
        if isinstance(needs := fields.get("compatibility"), str):
            notes.append(f"It needs: {' '.join(needs.split()).rstrip('.')}.")
        if names := list(islice(bundled(skill), MAX_LISTED + 1)):
            names[MAX_LISTED:] = ["and more"] if names[MAX_LISTED:] else []
            notes.append(f"Read its files with use_skill: {', '.join(names)}.")
        return f"[{printable(' '.join(notes))}]\n\n{body}"

    def _add(self, path: Path, bounds: Path | None) -> None:
        try:
            if (real := self._workspace.resolve(path)) in self._seen:
                return  # one folder's skills are often links to another's
            self._seen.add(readable(path, self._workspace, bounds))
            skill, faults = load(real, path.parent.name)
        except ValueError as error:
            return self._report(path, f"was not loaded: {error}")
        if (first := self._skills.setdefault(skill.name, skill)) is not skill:
            if first.description != skill.description:  # a copy for another agent is no news
                self._report(path, f"is hidden by {self._workspace.name(first.path)}")
        elif faults:
            self._report(path, f"was loaded as {skill.name}, but {', and '.join(faults)}")

    def _report(self, path: Path, problem: str) -> None:
        self.problems.append(printable(f"{self._workspace.name(path)} {problem.rstrip('.')}."))
