"""Run the learner's own agent in a terminal, with no key, on a scratch copy of the lamp shop."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import typer

_BANNER = """\
This is {package} in a temporary copy of the lamp shop, which has three failing tests.
A script plays the model. It is not a language model, and it knows only these prompts:
{prompts}
"""


def _shop(context: typer.Context) -> None:
    """Run `python -m my_agent` on the practice repository, with a script as the model.

    Run it in your course folder. Any arguments go to the agent.
    """
    from agentscratch.course.project import write_files
    from agentscratch.course.scripts import PROMPTS, play
    from agentscratch.course.shop import FILES
    from agentscratch.course.workbench import course_folder
    from agentscratch.sim import Simulator

    folder = course_folder()
    package = "my_agent" if folder else "agentscratch.mini"
    if not folder:
        print("There is no my_agent here, so the reference runs. Yours is in your course folder.")
    with Simulator(record=False) as sim, tempfile.TemporaryDirectory() as scratch:
        prompts = "\n".join(f"  {prompt}" for prompt in PROMPTS)
        sim.policy(lambda view: play(view) or f"[script] I know only these prompts:\n{prompts}")
        write_files(shop := Path(scratch, "shop"), FILES)
        env = {name: value for name, value in os.environ.items() if "ANTHROPIC_" not in name}
        env |= {"ANTHROPIC_BASE_URL": sim.url, "ANTHROPIC_API_KEY": "none", "no_proxy": "127.0.0.1"}
        env |= {"MY_AGENT_HOME": str(Path(scratch, "home"))}
        env |= {"PYTHONPATH": str(folder)} if folder else {}
        print(_BANNER.format(package=package, prompts=prompts), flush=True)
        agent = subprocess.Popen([sys.executable, "-m", package, *context.args], cwd=shop, env=env)
        while agent.poll() is None:
            with suppress(KeyboardInterrupt):  # Ctrl-C is for the agent, which hears it too
                agent.wait()
        print("\nThe shop's tests now:", flush=True)
        subprocess.run([sys.executable, "run_tests.py"], cwd=shop)
    raise typer.Exit(agent.returncode)


def register(app: typer.Typer) -> None:
    "Add `shop` to the command line."
    settings = {"allow_extra_args": True, "ignore_unknown_options": True}
    app.command("shop", context_settings=settings)(_shop)
