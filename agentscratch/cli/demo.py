"""A whole agent run in the terminal, with no key.

The loop, the HTTP calls and the tools are real. The model's side is simulated unless `--local` is
given, and the demo says which before and after.
"""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from agentscratch.cli._local import failures_explained

if TYPE_CHECKING:
    from agentscratch import Client


def lookup_order(order_id: str) -> dict[str, str]:
    "Find an order: its item, status and tracking id."
    return {"A1042": {"item": "desk lamp", "status": "shipped", "tracking_id": "ZX81"}}[order_id]


def track_parcel(tracking_id: str) -> str:
    "Say where a parcel is."
    return {"ZX81": "At the Leeds depot, due on Friday."}[tracking_id]


def _show_run(client: "Client", heading: str, speaker: str, calls: str) -> int:
    "Run the agent on screen, and return the exit code."
    from rich.console import Console
    from rich.text import Text

    from agentscratch import Agent, Limits
    from agentscratch._runtime.text import printable_prose

    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)

    def line(label: str, style: str, text: str) -> None:
        console.print(Text.assemble((f"{label:>9}  ", style), printable_prose(text)))

    console.print(f"{heading}\n", style="yellow")
    prompt = "Where is my order A1042?"
    line("you", "bold", prompt)
    agent = Agent(client, tools=[lookup_order, track_parcel], limits=Limits(max_steps=6))
    for event in agent.stream(prompt):
        if event.kind == "model_replied" and event.reply.text:
            line(speaker, "bold green", event.reply.text)
        elif event.kind == "tool_started":
            line("call", "cyan", f"{event.call.name} {json.dumps(event.call.input)}")
        elif event.kind == "tool_finished":
            line("result", "dim", str(event.result.content))
        elif event.kind == "run_finished":
            result = event.result
    console.print(f"\nStopped ({result.stop}) after {result.steps} {calls}.")
    console.print("To build this agent yourself, run: agentscratch learn")
    return 0 if result.stop == "done" else 1


def _simulated() -> int:
    from agentscratch import Client
    from agentscratch.sim import Simulator

    heading = "A simulated run: simple rules stand in for a language model."
    with Simulator() as sim, Client(base_url=sim.url, api_key="simulated") as client:
        return _show_run(client, heading, "simulator", "simulated model calls")


def _real() -> int:
    from agentscratch.local import LocalModel

    with failures_explained(), LocalModel() as model, model.client() as client:
        heading = f"A real run: {model.name} decides each step. It is tiny, and makes mistakes."
        return _show_run(client, heading, "model", f"calls to {model.name}")


_LOCAL = "Use a tiny real model on this computer. The first run downloads about 900 MB."


def _demo(local: Annotated[bool, typer.Option("--local", help=_LOCAL)] = False) -> None:
    "Watch an agent work, on the simulator or a real model. Needs no key."
    raise typer.Exit(_real() if local else _simulated())


def register(app: typer.Typer) -> None:
    "Add `demo` to the command line."
    app.command("demo")(_demo)
