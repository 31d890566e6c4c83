"""A whole agent run in the terminal, with no key.

The loop, the HTTP calls and the tools are real. Only the model's side is simulated, and the demo
says so before and after.
"""

import json

import typer


def lookup_order(order_id: str) -> dict[str, str]:
    "Find an order: its item, status and tracking id."
    return {"A1042": {"item": "desk lamp", "status": "shipped", "tracking_id": "ZX81"}}[order_id]


def track_parcel(tracking_id: str) -> str:
    "Say where a parcel is."
    return {"ZX81": "At the Leeds depot, due on Friday."}[tracking_id]


def _demo() -> None:
    "Watch an agent work on the simulator. Needs no key."
    from rich.console import Console
    from rich.text import Text

    from agentscratch import Agent, Client
    from agentscratch.sim import Simulator

    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)

    def line(label: str, style: str, text: str) -> None:
        console.print(Text.assemble((f"{label:>9}  ", style), text))

    console.print("A simulated run: simple rules stand in for a language model.\n", style="yellow")
    prompt = "Where is my order A1042?"
    line("you", "bold", prompt)
    with Simulator() as sim, Client(base_url=sim.url, api_key="simulated") as client:
        for event in Agent(client, tools=[lookup_order, track_parcel]).stream(prompt):
            if event.kind == "model_replied" and event.reply.text:
                line("simulator", "bold green", event.reply.text)
            elif event.kind == "tool_started":
                line("call", "cyan", f"{event.call.name} {json.dumps(event.call.input)}")
            elif event.kind == "tool_finished":
                line("result", "dim", str(event.result.content))
            elif event.kind == "run_finished":
                result = event.result
    console.print(f"\nStopped ({result.stop}) after {result.steps} simulated model calls.")
    console.print("To build this agent yourself, run: agentscratch learn")
    raise typer.Exit(0 if result.stop == "done" else 1)


def register(app: typer.Typer) -> None:
    "Add `demo` to the command line."
    app.command("demo")(_demo)
