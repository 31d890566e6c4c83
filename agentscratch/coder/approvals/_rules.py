"""Rules that approve commands in advance, such as `python -m pytest *`.

A rule is compared with a parsed command word by word, from the first. So `pytest *` covers neither
`sudo pytest` nor `PATH=. pytest`, and never what follows a `&&`.
"""

import json
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from agentscratch._runtime.storage import locked, write_whole
from agentscratch._runtime.text import decode
from agentscratch.coder.approvals.bash import NotPlain, Word, plain_commands

Argv = tuple[str, ...]


@dataclass(frozen=True)
class Rule:
    "A last `*` stands for any further words, and another `*` for any part of one word."

    words: tuple[Word, ...]
    text: str = field(compare=False)  # as it is shown and saved

    @classmethod
    def parse(cls, text: str) -> "Rule":
        try:
            commands = plain_commands(text)
        except NotPlain:
            commands = []
        if len(commands) != 1:
            raise ValueError(
                f"The rule {text!r} must be one command, such as 'python -m pytest *', with no "
                "variable, redirection, ~ or &&, and no wildcard but *. Quote any other symbol."
            )
        words = commands[0].words
        program = next((n for n, word in enumerate(words) if "=" not in word.text), None)
        if program is None or any(word.pattern for word in words[: program + 1]):
            raise ValueError(f"The rule {text!r} must name its program in full, before any *.")
        return cls(tuple(words), text)

    def covers(self, argv: Argv) -> bool:
        words = self.words
        if words[-1].pattern == "*":
            words, argv = words[:-1], argv[: len(words) - 1]
        return len(words) == len(argv) and all(
            fnmatchcase(given, word.pattern) if word.pattern else given == word.text
            for word, given in zip(words, argv, strict=True)
        )


# We offer a rule only for a start that is known to pin down what runs. `python *` and `npx *` would
# allow anything, and for a program that we do not know, so might its arguments.
_NAME = r"\w[\w:./-]*"
_PYTHON = r"(\S*/)?python[\d.]*( -[BIu])*"
_TOOLS = (
    r"(pytest|mypy|pyright|flake8|pylint|black|isort|eslint|prettier|tsc|jest|vitest|mocha|rspec"
    r"|rubocop|phpunit|ctest|shellcheck|gofmt|ruff (check|format))"
)
_STARTS = (
    rf"(\S*/)?{_TOOLS}",
    rf"{_PYTHON} -m ({_TOOLS}|unittest|doctest)",
    rf"{_PYTHON} (manage\.py test|(?!manage\.py)[\w.][\w./-]*\.py)",
    rf"(npm|pnpm|yarn|bun) (test|run {_NAME})",
    rf"(make|just|mvn|gradle|\./gradlew) {_NAME}",
    r"(cargo|go|dotnet) (test|build|check|clippy|fmt|vet)",
    r"git (add|commit)",
    r"(source|\.) \S*bin/activate",
)
_BEFORE = r"(\w+=\S* )*(timeout \d+[smh]? )?((uv|poetry|pdm) run |(bundle|pnpm) exec |npx )?"
_KNOWN = re.compile(f"{_BEFORE}({'|'.join(_STARTS)})")


def rules_for(argv: Argv) -> list[Rule]:
    "The rules to offer for a command, if any would be sensible."
    for count in range(1, min(len(argv), 12) + 1):
        start = shlex.join(argv[:count])
        if "'" not in start and len(start) < 200 and _KNOWN.fullmatch(start):
            starts = [start]
            if re.fullmatch(r"(python3? -m )?pytest", start):  # models go from one to the other
                starts += ["pytest", "python -m pytest", "python3 -m pytest"]
            return [Rule.parse(f"{each} *") for each in dict.fromkeys(starts)]
    return []


class SavedRules:
    """The rules that the user has saved for one project, in a file of their own.

    The file is read each time, so a rule that is removed stops applying in every running agent.
    A file that cannot be understood raises `ValueError`, and is left as it is.
    """

    def __init__(self, path: str | Path, project: str | Path) -> None:
        self.path, self.project = Path(path), Path(project)

    def read(self) -> list[Rule]:
        try:
            record = json.loads(decode(self.path.read_bytes()))
            if record["version"] > 1:
                raise ValueError("It was written by a newer agentscratch")
            if not isinstance(rules := record["rules"], list):
                raise TypeError
            return [Rule.parse(text) for text in rules]
        except FileNotFoundError:
            return []
        except (OSError, ValueError) as error:
            problem = str(error).rstrip(".")
        except (LookupError, TypeError, AttributeError, RecursionError):
            problem = 'It must be like {"version": 1, "rules": ["make test *"]}'
        raise ValueError(f"The saved rules in {self.path} are not in force. {problem}.")

    def change(self, *, add: Iterable[Rule] = (), remove: Sequence[Rule] = ()) -> None:
        try:
            with locked(self.path):
                rules = [r.text for r in dict.fromkeys([*self.read(), *add]) if r not in remove]
                record = {"version": 1, "project": str(self.project), "rules": rules}
                write_whole(self.path, json.dumps(record, indent=2).encode() + b"\n")
        except OSError as error:
            raise ValueError(f"Cannot save rules in {self.path}: {error.strerror}.") from None
