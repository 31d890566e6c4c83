"""What the commands that can use a local model share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from agentscratch.local import LocalModel


def for_coding(source: str | None) -> "LocalModel":
    "A model for the coding agent, not yet started. One that the user chose gets a larger window."
    from agentscratch.local import LocalModel

    return LocalModel(source, window=32_768) if source else LocalModel()


@contextmanager
def failures_explained() -> Iterator[None]:
    "End the command with a sentence if the model cannot be started or cannot answer."
    from agentscratch import ProviderError
    from agentscratch._runtime.text import printable

    try:
        yield
    except ProviderError as error:
        print(printable(str(error)), file=sys.stderr)
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
