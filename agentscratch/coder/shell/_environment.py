"""The variables that a command or a hook gets: none that is secret, and none that waits."""

import os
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
    kept = {
        name: value
        for name, value in os.environ.items()
        if matches(name, wanted)
        or not matches(name, secrets)
        or name.startswith("GIT_CONFIG_KEY_")  # a setting's name: git will not start without it
    }
    return kept | UNATTENDED | dict(extra or {})
