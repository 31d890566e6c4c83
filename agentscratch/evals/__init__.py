"""Measure an agent: tasks with hidden checks, repeated trials, and how far to trust the score."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentscratch.evals.coding import coding_agent as coding_agent
    from agentscratch.evals.grading import prove as prove
    from agentscratch.evals.report import Report as Report
    from agentscratch.evals.report import Score as Score
    from agentscratch.evals.report import load_report as load_report
    from agentscratch.evals.results import Trial as Trial
    from agentscratch.evals.runner import evaluate as evaluate
    from agentscratch.evals.scripted import stand_in as stand_in
    from agentscratch.evals.stats import Comparison as Comparison
    from agentscratch.evals.tasks import EvalError as EvalError
    from agentscratch.evals.tasks import Task as Task
    from agentscratch.evals.tasks import load_tasks as load_tasks
    from agentscratch.evals.trials import Setup as Setup

_HOMES = {
    "Comparison": "stats",
    "EvalError": "tasks",
    "Report": "report",
    "Score": "report",
    "Setup": "trials",
    "Task": "tasks",
    "Trial": "results",
    "coding_agent": "coding",
    "evaluate": "runner",
    "load_report": "report",
    "load_tasks": "tasks",
    "prove": "grading",
    "stand_in": "scripted",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that reading a report does not load the coding agent.
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
