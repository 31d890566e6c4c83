"""Score an agent on tasks, or compare configurations.

Progress and advice go to stderr, so that stdout holds only the report.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from agentscratch.cli._local import failures_explained, for_coding

if TYPE_CHECKING:
    from agentscratch.evals import Report, Setup, Task, Trial


def _leave(message: object, code: int = 2) -> NoReturn:
    print(message, file=sys.stderr)
    raise typer.Exit(code)


@contextmanager
def _misuse() -> Iterator[None]:
    from agentscratch._runtime.extras import install_hint

    try:
        from agentscratch.evals.tasks import EvalError

        try:
            yield
        except (EvalError, ValueError) as error:
            _leave(error)
    except ModuleNotFoundError as error:
        _leave(f"This needs {error.name}, which is not installed. {install_hint('coder')}")


def _progress(trial: "Trial", report: "Report") -> None:
    from agentscratch._runtime.text import printable

    total = len(report.setups) * len(report.tasks) * report.planned
    verdict = {True: "pass", False: "FAIL", None: "no score"}[trial.passed]
    line = f"[{total - report.missing}/{total}, ${report.spent:.2f}] {trial.setup}: {trial.task}"
    print(
        printable(f"{line} #{trial.number} {verdict}  {trial.detail:.160}".strip()), file=sys.stderr
    )


def _show(report: "Report", as_json: bool) -> None:
    from agentscratch._runtime.text import printable
    from agentscratch.evals.report import comparisons, table, task_rows

    if as_json:
        scores = {name: asdict(report.score(name)) for name in report.setups}
        against = {name: asdict(each) for name, each in comparisons(report).items()}
        print(json.dumps({"format": 1, **asdict(report), "scores": scores, "comparisons": against}))
    else:
        print(*map(printable, table(list(task_rows(report)))), "", report, sep="\n")


def _prove(tasks: "list[Task]") -> NoReturn:
    from agentscratch._runtime.text import printable
    from agentscratch.evals import prove

    problems = []
    for task in tasks:
        problems.append(problem := prove(task))
        print(printable(f"{task.name}: {problem or 'fails untouched, passes with its solution.'}"))
    raise typer.Exit(1 if any(problems) else 0)


def _served(sources: list[str], servers: ExitStack) -> list[dict[str, Any]]:
    "Start each local model, and give the options of `coding_agent` that choose it."
    models = [for_coding(source) for source in sources or [""]]
    clients = [servers.enter_context(model).client() for model in models]
    return [
        {"client": each, "model": each.model, "context_window": each.window} for each in clients
    ]


def _setups(configs: list[Path], models: list[dict[str, Any]]) -> "list[Setup]":
    "Each configuration file with each model, named by whatever tells it from the others."
    from agentscratch.evals import coding_agent

    stems = [path.stem for path in configs]
    names = stems if len(set(stems)) == len(stems) else [str(path) for path in configs]
    files: list[tuple[Path | None, str]] = list(zip(configs, names, strict=True))
    return [
        coding_agent(path, name=f"{name} {options.get('model', '')}".strip() or None, **options)
        for path, name in files or [(None, "")]
        for options in models or [{}]
    ]


def _stand_ins(tasks: "list[Task]", without: list[str]) -> "list[Setup]":
    from agentscratch.evals import stand_in

    return [stand_in(tasks, without=part) for part in (None, *without)]


def _option(text: str, metavar: str | None = None, *flag: str, least: int | None = None) -> object:
    return typer.Option(*flag, help=text, metavar=metavar, min=least)


# A run that costs money always has a results file. Offline, the only code that runs is the tasks'
# own, so a missing sandbox gets a remark and not a refusal. A user's own tasks are proved first, to
# warn of an unsound one before it is paid for.
def _eval(
    places: Annotated[
        list[str] | None,
        typer.Argument(metavar="TASKS", help="Folders, or names of shipped tasks."),
    ] = None,
    offline: Annotated[
        bool, _option("Use a script that knows the answers. Needs no key.", None, "--offline")
    ] = False,
    without: Annotated[
        list[str] | None,
        _option(
            "Offline, also try without retries, validation, repeat-detection or compaction.", "PART"
        ),
    ] = None,
    config: Annotated[
        list[Path] | None, _option("Settings, in place of yours. Repeat to compare.", "FILE")
    ] = None,
    model: Annotated[list[str] | None, _option("A model. Repeat to compare.", "NAME")] = None,
    trials: Annotated[int, _option("Trials of each task.", "N", least=1)] = 3,
    workers: Annotated[
        int | None, _option("Trials at a time. Default: 4, or 1 with --local.", "N", least=1)
    ] = None,
    max_cost: Annotated[float, _option("The cap for all trials.", "DOLLARS", least=0)] = 5.0,
    trial_cost: Annotated[float, _option("The limit for one trial.", "DOLLARS")] = 0.5,
    results: Annotated[
        Path | None, _option("Default: eval-results.jsonl, or offline, none.", "FILE")
    ] = None,
    transcripts: Annotated[Path | None, _option("Save each conversation here.", "DIR")] = None,
    allow_unsandboxed: Annotated[
        bool,
        _option("With no sandbox, run the model's commands as you.", None, "--allow-unsandboxed"),
    ] = False,
    prove: Annotated[
        bool, _option("Only check that the tasks are sound.", None, "--prove")
    ] = False,
    report: Annotated[Path | None, _option("Only show this results file.", "FILE")] = None,
    as_json: Annotated[bool, _option("Print the report as JSON.", None, "--json")] = False,
    local: Annotated[
        bool, _option("Use a model on this computer: a tiny one, or --model GGUF.", None, "--local")
    ] = False,
) -> None:
    """Score the coding agent on tasks with hidden checks: by default, the 12 shipped ones.

    This calls a real model, unless you give --offline. Run the same command again to resume.
    """
    if sys.platform == "win32":
        _leave("Evaluations need a POSIX system. On Windows, use WSL.")
    if offline and (config or model or local):
        _leave("--offline uses no model, so it takes none of --config, --model and --local.")
    if without and not offline:
        _leave("--without needs --offline. To compare real agents, give --config twice.")
    with _misuse(), failures_explained(), ExitStack() as servers:
        from agentscratch import evals
        from agentscratch._runtime.text import printable
        from agentscratch.evals.runner import has_sandbox
        from agentscratch.evals.sandbox import missing_sandbox
        from agentscratch.evals.tasks import SUITE

        if report:
            return _show(evals.load_report(report), as_json)
        tasks = evals.load_tasks(*places or [])
        if (offline or prove or allow_unsandboxed) and (why := missing_sandbox()):
            print(f"No sandbox: {why}. The code in each trial runs as you.", file=sys.stderr)
        if prove:
            _prove(tasks)
        if offline:
            setups = _stand_ins(tasks, without or [])
        elif local:
            _setups(config or [], [])  # these two find mistakes before a long download
            has_sandbox(allow_unsandboxed)
            setups = _setups(config or [], _served(model or [], servers))
        else:
            setups = _setups(config or [], [{"model": name} for name in model or [] if name])
        for task in (each for each in tasks if each.folder.parent != SUITE):
            if problem := evals.prove(task):
                print(printable(f"Warning: {task.name}: {problem}"), file=sys.stderr)
        results = results or (None if offline else Path("eval-results.jsonl"))
        plan = f"{len(tasks) * trials * len(setups)} trials, with a cap of ${max_cost:.2f}."
        print(setups[0].settings.get("note", f"{plan} Results: {results}"), file=sys.stderr)
        again = "Run the same command again to carry on." if results else ""
        try:
            found = evals.evaluate(
                tasks,
                setups,
                trials=trials,
                results=results,
                max_cost=max_cost,
                trial_cost=trial_cost,
                # A local server answers one request at a time, and a waiting trial's clock runs.
                workers=workers or (1 if local else 4),
                progress=_progress,
                transcripts=transcripts,
                allow_unsandboxed=allow_unsandboxed or offline,
            )
        except KeyboardInterrupt:
            _leave(f"Interrupted. {again}".strip(), 130)
    _show(found, as_json)
    if found.missing:
        raise_it = " Raise --max-cost first." * ("cap" in found.stopped)
        _leave(f"Trials with no score: {found.missing}. {again}{raise_it}".strip(), 1)


def register(app: typer.Typer) -> None:
    "Add `eval` to the command line."
    app.command("eval")(_eval)
