"""Serve a real model until Ctrl-C, for clients outside Python or in another process."""

from contextlib import suppress
from typing import Annotated

import typer

from agentscratch.cli._local import failures_explained

_SOURCE = "A GGUF file, or a GGUF repository as owner/name:Q4_K_M. Default: granite-4.0-350m."
_BANNER = """\
{model.name} is ready for any OpenAI-compatible client, with a window of {model.window} tokens.
OPENAI_BASE_URL={model.url}
OPENAI_API_KEY={model.api_key}
Ctrl-C stops it."""


def _model(
    source: Annotated[str | None, typer.Argument(metavar="[SOURCE]", help=_SOURCE)] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 0,
    window: Annotated[int, typer.Option(min=256, help="Tokens in a request and reply.")] = 16_384,
) -> None:
    """Serve a real model on this computer. Needs no key.

    The first start downloads the model, and llama.cpp if need be: about 900 MB by default.
    """
    from agentscratch._runtime.text import printable
    from agentscratch.local import LocalModel

    with (
        failures_explained(),
        LocalModel(source or None, port=port, window=window) as model,
        suppress(KeyboardInterrupt),
    ):
        print(printable(_BANNER.format(model=model), keep="\n"), flush=True)
        while True:
            model.check(wait=1)


def register(app: typer.Typer) -> None:
    "Add `model` to the command line."
    app.command("model")(_model)
