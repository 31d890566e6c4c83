"""The variables that a command or a hook gets: none that is secret, and none that waits."""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",  # never ask for a password
    "TERM": "dumb",  # no colours or progress bars
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",  # print at once, or a timeout loses what was waiting to be printed
}


SECRET_PATTERNS = (
    *("*KEY*", "*TOKEN*", "*SECRET*", "*PASSWORD*", "*PASSWD*", "*PASSPHRASE*", "*CREDENTIAL*"),
    *("*_PASS", "*_PWD", "*_PAT", "*_AUTH", "*_DSN", "*_HEADERS", "DATABASE_URL"),
)


# A variable of any name may hold an address with a password: before the `@`, or as a parameter. A
# long word alone before the `@` is a token, and a short one is a user's name.
_PASSWORD = re.compile(
    r"""(?<=://)[^\s:/@]*:(?!\d+/)[^\s@]+@ | (?<=://)[\w.%-]{20,}@ | ^\w+:\S+@(?=tcp\(|unix\()
      | (?<![^?&;\s])(password|passwd|pwd|(access_|private_)?token|api_?key|accountkey)=[^\s&;]+""",
    re.VERBOSE | re.IGNORECASE,
)


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.upper(), pattern.upper()) for pattern in patterns)


def clean_env(
    *,
    secret_patterns: Iterable[str] = SECRET_PATTERNS,
    keep: Iterable[str] = (),
    extra: Mapping[str, str] | None = None,
) -> dict[str, str]:
    "The environment for a command: ours, without the secrets, and set up to need nobody."
    if isinstance(secret_patterns, str) or isinstance(keep, str):  # a pattern for each letter
        raise TypeError('secret_patterns and keep must be lists, such as ["*KEY*"].')
    secrets, wanted = list(secret_patterns), list(keep)
    kept = {}
    for name, value in os.environ.items():
        if matches(name, wanted):
            kept[name] = value
        elif re.fullmatch(r"GIT_CONFIG_(KEY|VALUE)_\d+", name):  # git will not start without them
            kept[name] = _PASSWORD.sub("", value)
        elif not matches(name, secrets) and not _PASSWORD.search(value):
            kept[name] = value
    return kept | UNATTENDED | dict(extra or {})


def removal_note(removed: Iterable[str], command: str, output: str) -> str:
    "Which of the `removed` variables a command seems to have missed, if any."
    words = set(re.findall(r"\w+", f"{command} {output}"))
    lists_all = re.search(r"(^|[;&|(])\s*(env|printenv|set|export( -p)?)\s*($|[;&|>)])", command)
    if not (names := sorted(name for name in removed if lists_all or name in words)):
        return ""
    return (
        f"[Removed from the environment, as they may hold secrets: {', '.join(names)}. "
        "The user can let one through with the shell's `keep` setting.]"
    )
