"""The coding agent's options, and a sentence for everything that can go wrong.

Nothing heavy is imported until the command runs, so that `--help` is quick.

With `--json` or `--jsonl`, even a mistake in the options gets its object.
"""

import logging
import os
import sys
from contextlib import ExitStack, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

from agentscratch.cli._local import for_coding

if TYPE_CHECKING:
    from agentscratch import Client
    from agentscratch.coder.terminal import Outcome


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        as_json, as_lines = "--json" in args, "--jsonl" in args
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if (as_json or as_lines) and hasattr(error, "format_message"):
                from agentscratch.coder.terminal import Outcome, deliver

                outcome = Outcome(as_json, as_lines)
                outcome.end("error", error.format_message())
                deliver(outcome.json())
            raise


_NEEDED = ("prompt_toolkit", "tree_sitter", "tree_sitter_bash")


def _check_installation() -> None:
    if sys.platform == "win32":
        raise ValueError("agentscratch code needs a POSIX shell. On Windows, run it in WSL.")
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        from agentscratch._runtime.extras import install_hint

        raise ValueError(f"agentscratch code needs {missing[0]}. {install_hint('coder')}")


_TOO_SMALL = (
    "{name} is tiny and cannot do coding tasks: it breaks files, and then says that it succeeded. "
    "Watch it in a folder that you can lose. For real work, name a larger model with --model."
)


def _on_local_model(request: dict[str, Any], servers: ExitStack) -> dict[str, Any]:
    "`request`, for the local model that `--model` names. `servers` will stop it."
    overrides = request["overrides"]
    if overrides.keys() & {"provider", "base_url"}:
        raise ValueError("--local starts its own server, so it takes no --provider or --base-url.")
    model = for_coding(source := overrides.get("model"))

    def make_client() -> "Client":
        if model.is_default:
            typer.secho(_TOO_SMALL.format(name=model.name), fg="yellow", err=True)
        return servers.enter_context(servers.enter_context(model).client())

    return request | {
        "overrides": overrides | {"model": model.name},
        "make_client": make_client,
        "same_model": ("--local", "--model", source) if source else ("--local",),
    }


def _work(outcome: "Outcome", demo: bool, request: dict[str, Any]) -> None:
    _check_installation()
    if request["latest"] and request["resume"] is not None:
        raise ValueError("Give --resume or --continue, not both.")
    if (log := request.pop("log")) and not demo:
        raise ValueError("--log goes with --demo. Every other conversation is saved as it goes.")
    if demo and any(value for name, value in request.items() if name != "cwd" or value != Path()):
        raise ValueError(
            "--demo has its own prompt and settings. It takes only --json, --jsonl and --log."
        )
    from agentscratch.coder.terminal import ending_signals

    with ending_signals() as signals, ExitStack() as servers:
        if demo:
            from agentscratch.coder.terminal import run_demo

            run_demo(outcome, log)
        else:
            from agentscratch.coder.terminal import Request, run

            if request.pop("local"):
                request = _on_local_model(request, servers)
            run(Request(**request), outcome, signals)


# The user's mistakes, and the world's, get a sentence. Anything else is a fault of ours, and keeps
# its traceback. Only a finished answer goes to a pipe, since the next program would take it for
# one.
def _is_for_the_user(error: Exception) -> bool:
    if isinstance(error, ValueError | OSError | ImportError):
        return True
    from agentscratch.coder.sessions import SessionError
    from agentscratch.local import LocalModelError

    return isinstance(error, SessionError | LocalModelError)


def _attempt(outcome: "Outcome", demo: bool, request: dict[str, Any]) -> None:
    from agentscratch._runtime.text import printable_prose
    from agentscratch.coder.terminal import stdout_reserved

    reserve = outcome.as_json or not (outcome.on_screen or demo)
    try:
        with (
            stdout_reserved() if reserve else nullcontext(sys.stdout) as file,
            outcome.reporting(file),
        ):
            _work(outcome, demo, request)
    except KeyboardInterrupt:
        outcome.end("interrupted", "The run was interrupted.")
    except Exception as error:
        outcome.end("error", str(error))
        if not _is_for_the_user(error):
            raise
        typer.echo(printable_prose(str(error)), err=True)


def _main(as_json: bool, as_lines: bool, demo: bool, **request: Any) -> int:
    from agentscratch._runtime.text import printable_prose
    from agentscratch.coder.terminal import Outcome, deliver

    logging.getLogger("agentscratch.retries").addHandler(logging.NullHandler())  # the screen says
    outcome, delivered = Outcome(as_json, as_lines), True
    try:
        _attempt(outcome, demo, request)
    finally:
        if outcome.as_json:
            delivered = deliver(outcome.json())
        elif outcome.result and outcome.stop == "done" and not outcome.on_screen:
            delivered = deliver(printable_prose(outcome.result.text))
    return outcome.code or int(not delivered)


_MODES = "on-request (the default), auto-edit, auto, on-failure, plan, never or yolo."
_LOCAL = "Use a model on this computer: a tiny one that cannot code, or --model GGUF."


def _code(
    prompt: Annotated[list[str] | None, typer.Argument(metavar="PROMPT", hidden=True)] = None,
    cwd: Annotated[Path, Option("--cwd", "-c", metavar="DIR", help="Where to work.")] = Path(),
    approval: Annotated[str | None, Option(metavar="MODE", help=_MODES)] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="The model to use.")] = None,
    provider: Annotated[str | None, Option(metavar="NAME", help="anthropic or openai.")] = None,
    base_url: Annotated[str | None, Option(metavar="URL", help="Where to send requests.")] = None,
    max_steps: Annotated[int | None, Option(metavar="N", help="Model calls per prompt.")] = None,
    max_cost: Annotated[float | None, Option(metavar="USD", help="Dollars per prompt.")] = None,
    resume: Annotated[str | None, Option(metavar="ID", help="Go on with a conversation.")] = None,
    latest: Annotated[bool, Option("--continue", help="Go on with this folder's latest.")] = False,
    trust: Annotated[bool, Option("--trust", help="Trust the project's settings.")] = False,
    debug: Annotated[bool, Option("--debug", help="Write a log of every event.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the result as one object.")] = False,
    as_lines: Annotated[bool, Option("--jsonl", help="Print each event as JSON.")] = False,
    demo: Annotated[bool, Option("--demo", help="Watch a simulated run. Needs no key.")] = False,
    log: Annotated[Path | None, Option(metavar="FILE", help="Keep the demo's session.")] = None,
    local: Annotated[bool, Option("--local", help=_LOCAL)] = False,
) -> None:
    """Work on a project with a coding agent.

    With a PROMPT or piped input it runs once, and exits with 0 only if the model finished its
    answer. With neither it starts a conversation, in which /help lists the commands.
    """
    flags = {"approval": approval, "model": model, "provider": provider, "base_url": base_url}
    others = {"limits.max_steps": max_steps, "limits.max_cost": max_cost, "debug": debug or None}
    overrides = {key: value for key, value in {**flags, **others}.items() if value is not None}
    text = " ".join(prompt) if prompt else None
    request = {
        "cwd": Path(os.path.expanduser(cwd)),
        "overrides": overrides,
        "resume": resume,
        "latest": latest,
    }
    raise typer.Exit(
        _main(as_json, as_lines, demo, prompt=text, trust=trust, log=log, local=local, **request)
    )


def register(app: typer.Typer) -> None:
    "Add `code` to the command line."
    app.command("code", cls=_Command)(_code)
