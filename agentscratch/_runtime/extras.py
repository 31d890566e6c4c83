"""The command that installs an optional part of this copy of the project.

The usual advice, `pip install "agentscratch[course]"`, would be wrong here. The project is on no
registry, so that name finds nothing, or somebody else's package. The hint has to name the place
that this copy came from.

pip and uv record that place in `direct_url.json`, beside the package's metadata. An editable
install has to stay editable, and a git install has to stay on its commit. The pip that comes with
Python 3.11 rejects a git URL that has no host, so a local one gets `localhost`.
"""

import json
from importlib import metadata
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname


def _requirement(extra: str, origin: dict[str, Any]) -> str:
    url = origin["url"]
    if vcs := origin.get("vcs_info"):
        url = url.replace("file:///", "file://localhost/")
        return f'"agentscratch[{extra}] @ {vcs["vcs"]}+{url}@{vcs["commit_id"]}"'
    if not url.startswith("file:"):
        return f'"agentscratch[{extra}] @ {url}"'
    editable = "-e " if origin.get("dir_info", {}).get("editable") else ""
    return f'{editable}"{url2pathname(urlsplit(url).path)}[{extra}]"'


def install_hint(extra: str) -> str:
    "One line that tells how to install `extra`. With no record, it sends people to their clone."
    try:
        record = metadata.distribution("agentscratch").read_text("direct_url.json")
        requirement = _requirement(extra, json.loads(record or ""))
    except (metadata.PackageNotFoundError, ValueError, LookupError):
        return f'In a clone of the project, run: python -m pip install ".[{extra}]"'
    return f"Install it with: python -m pip install {requirement}"
