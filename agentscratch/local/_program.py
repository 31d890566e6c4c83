"""Find llama.cpp's server, or install conda-forge's build of it into the cache."""

import asyncio
import os
import platform
import shutil
import sys
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from . import _cache
from ._errors import LocalModelError, require
from ._progress import bar, in_units, say

_CHANNEL = "conda-forge"
_VERSION = 9222  # pinned: flags and the parsing of tool calls change between builds
_ENTRY = f"llama.cpp-{_VERSION}"
_UNPACKED = 6  # bytes on disk, at the peak, for each byte downloaded

NOTICE = (
    "llama-server is not on PATH, so conda-forge's will be installed, once: "
    "about 200 MB to download, and 950 MB on disk."
)


def find() -> Path | None:
    on_path = shutil.which("llama-server")
    return Path(on_path).absolute() if on_path else _cache.find(_ENTRY)


def install() -> Path:
    return _cache.cached(_ENTRY, _fill)


def _fill(folder: Path) -> Path:
    require("rattler", "tqdm")
    from rattler import exceptions

    downloads = folder / "downloads"
    try:
        _run(_install(folder / "env", downloads))
    except exceptions.SolverError as error:
        raise LocalModelError(
            "conda-forge has no llama.cpp for this computer: put a llama-server on PATH."
        ) from error
    except (exceptions.GatewayError, exceptions.InstallerError, exceptions.IoError) as error:
        _cache.check_room(50_000_000)  # rattler's errors do not say when the disk is the cause
        cause = str(error).partition("\n")[0]
        raise LocalModelError(
            f"Could not get llama.cpp from conda-forge ({cause}): check the network, and try again."
        ) from error
    shutil.rmtree(downloads, ignore_errors=True)
    program = "Library/bin/llama-server.exe" if os.name == "nt" else "bin/llama-server"
    return folder / "env" / program


async def _install(prefix: Path, downloads: Path) -> None:
    import rattler

    # Apple silicon has only a Metal build. Elsewhere the solver might choose CUDA's gigabytes.
    build = "mps" if (sys.platform, platform.machine()) == ("darwin", "arm64") else "cpu"
    records = await rattler.solve(
        [_CHANNEL],
        [f"llama.cpp =={_VERSION} {build}_*"],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    size = sum(record.size or 0 for record in records)
    _cache.check_room(size * _UNPACKED)
    say(f"Downloading llama.cpp from conda-forge: {in_units(size)}.")
    received: dict[int, int] = {}

    class Reporter(rattler.InstallerReporter):
        def on_populate_cache_start(self, operation: int, package_name: str) -> int:
            return operation

        def on_download_start(self, cache_entry: int) -> int:
            return cache_entry

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            shown.update(progress - received.get(download_idx, 0))
            received[download_idx] = progress

    reporter = Reporter()  # type: ignore[abstract]  # the other events are rightly ignored
    with bar(total=size) as shown:
        await rattler.install(records, prefix, downloads / "packages", reporter=reporter)


def _run(work: Coroutine[Any, Any, None]) -> None:
    """Run `work` in a thread, as a notebook's own already has a loop. Ctrl-C cancels it."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)
    finally:
        loop.close()
