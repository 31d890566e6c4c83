"""From what the user named to a GGUF file on this computer."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from . import _cache
from ._errors import LocalModelError, require
from ._progress import in_units, say

_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(.+))?", re.ASCII)
_SUFFIX = re.compile(r"(-\d{5}-of-\d{5})?\.gguf$", re.IGNORECASE)  # a big model comes in parts


class Granite:
    """The default model. It is converted here from the files that its makers trained."""

    name = "granite-4.0-350m"
    repository = "ibm-granite/granite-4.0-350m"
    _REVISION = "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2"
    _FILES = ("config.json", "chat_template.jinja", "tokenizer.json", "model.safetensors")
    _CONVERTED_SIZE = 378_000_000
    _ORIGINAL = f"{name}-original"  # an entry of its own, to outlast an interrupted conversion

    def fetch(self) -> Path:
        path = _cache.cached(self.name, self._convert)
        _cache.discard(self._ORIGINAL)
        return path

    def _convert(self, folder: Path) -> Path:
        require("gguf", "huggingface_hub")
        original = _cache.cached(self._ORIGINAL, self._download).parent
        _cache.check_room(self._CONVERTED_SIZE)
        say("Converting it for llama.cpp.")
        from ._convert import convert

        convert(original, path := folder / f"{self.name}-Q8_0.gguf")
        return path

    def _download(self, folder: Path) -> Path:
        from . import _hub

        sizes = _hub.file_sizes(self.repository, self._REVISION)
        size = sum(sizes[name] for name in self._FILES)
        _cache.check_room(size + self._CONVERTED_SIZE)
        say(
            f"Downloading {self.repository} from Hugging Face, once: {in_units(size)}, "
            f"which becomes {in_units(self._CONVERTED_SIZE)} in {_cache.root()}."
        )
        _hub.download(self.repository, self._FILES, folder, self._REVISION)
        return folder / self._FILES[-1]


@dataclass(frozen=True)
class File:
    """A GGUF file of the user's."""

    path: Path

    @property
    def name(self) -> str:
        return _SUFFIX.sub("", self.path.name) or self.path.name

    def fetch(self) -> Path:
        return _checked(self.path)


@dataclass(frozen=True)
class Repository:
    """A repository of GGUF files, and part of the name of the one that is wanted."""

    repository: str
    choice: str

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    def fetch(self) -> Path:
        entry = quote(f"{self.repository}/{self.choice}".rstrip("/").replace("/", "--"), safe="")
        return _cache.cached(entry.lower(), self._download)

    def _download(self, folder: Path) -> Path:
        require("huggingface_hub")
        from . import _hub

        parts = self._choose(_hub.file_sizes(self.repository))
        first, size = min(parts), sum(parts.values())
        _cache.check_room(size)
        say(f"Downloading {first} from Hugging Face, once: {in_units(size)}, kept in {folder}.")
        _hub.download(self.repository, parts, folder)
        return _checked(folder / first)

    def _choose(self, sizes: dict[str, int]) -> dict[str, int]:
        """The files of the one model that `choice` means, with their sizes."""
        models: dict[str, dict[str, int]] = {}
        for file, size in sizes.items():
            if _SUFFIX.search(file) and "mmproj" not in file.lower():  # an add-on for pictures
                models.setdefault(_SUFFIX.sub("", file), {})[file] = size
        if not models:
            raise LocalModelError(
                f"{self.repository} has no GGUF file: look for a copy whose name ends in -GGUF."
            )
        wanted = re.escape(_SUFFIX.sub("", self.choice))
        # An ending comes first, so that F16 does not also mean BF16, nor Q6_K also Q6_K_L.
        for pattern in (rf"(^|[-./_]){wanted}$", wanted):
            found = [model for model in models if re.search(pattern, model, re.IGNORECASE)]
            if len(found) == 1:
                return models[found[0]]
        listed = [f"{name} ({in_units(sum(models[name].values()))})" for name in found or models]
        problem = "several GGUF files" if found else f"no GGUF file that matches {self.choice!r}"
        raise LocalModelError(
            f"{self.repository} has {problem}: write {self.repository}:NAME, "
            f"where NAME is the end of one of {', '.join(listed)}."
        )


def weights_for(source: str | os.PathLike[str] | None) -> Granite | File | Repository:
    """What `source` names. Nothing is downloaded yet."""
    if source is None or source == Granite.repository:
        return Granite()
    if not isinstance(source, str | os.PathLike) or not source:
        raise TypeError(f"source must be a GGUF file or a repository's name, not {source!r}.")
    path = Path(os.path.expanduser(source)).absolute()
    match = _REPOSITORY.fullmatch(source) if isinstance(source, str) else None
    if match and not os.path.exists(path) and not _SUFFIX.search(match[1]):
        return Repository(match[1], match[2] or "")
    return File(_checked(path))


def _checked(path: Path) -> Path:
    try:
        with path.open("rb") as file:
            if file.read(4) == b"GGUF":
                return path
    except OSError as error:
        raise LocalModelError(f"Could not read the model {path}: {error.strerror}.") from error
    raise LocalModelError(f"{path} is not a GGUF file, the only kind that llama.cpp reads.")
