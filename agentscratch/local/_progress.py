"""Say what a slow first start is doing, in plain text that suits a terminal and a notebook."""

import sys
from typing import Any, TextIO

from agentscratch._runtime.text import printable


def _output() -> TextIO:
    # A notebook paints stderr as an error. A command keeps stdout for its result.
    return sys.stdout if "ipykernel" in sys.modules else sys.stderr


def say(sentence: str) -> None:
    print(printable(sentence), file=_output(), flush=True)


def in_units(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def bar(*, total: int | None, initial: int = 0, position: int = 0, **ignored: object) -> Any:
    """A progress bar for `total` bytes. A small file gets none, and no file gets a second."""
    from tqdm import tqdm  # type: ignore[import-untyped]

    return tqdm(
        total=total,
        initial=initial,
        file=_output(),
        disable=(total or 0) < 10_000_000 or position > 0,
        unit_scale=True,
        mininterval=0.5,
        ncols=72,
        bar_format="{percentage:3.0f}% |{bar}| {n_fmt}B of {total_fmt}B, {remaining} left",
    )
