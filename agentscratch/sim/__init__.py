"""A local simulator of the Messages API, and its rules as a function. It is no language model."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Problem", "Simulator", "View", "call", "lint", "say"]

if TYPE_CHECKING:
    from agentscratch.sim.problems import Problem
    from agentscratch.sim.replies import call, say
    from agentscratch.sim.rules import lint
    from agentscratch.sim.simulator import Simulator
    from agentscratch.sim.view import View
else:
    # Names load on first use, because pytest imports this package at the start of every run.
    _MODULES = {
        "Problem": "problems",
        "Simulator": "simulator",
        "View": "view",
        "call": "replies",
        "lint": "rules",
        "say": "replies",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
