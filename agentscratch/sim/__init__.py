"""A local simulator of the Messages API, and its rules as a function. It is no language model."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Problem", "Simulator", "View", "call", "lint", "say"]

if TYPE_CHECKING:
    from agentscratch.sim.replies.script import call, say
    from agentscratch.sim.replies.view import View
    from agentscratch.sim.rules.problems import Problem
    from agentscratch.sim.rules.request import lint
    from agentscratch.sim.simulator import Simulator
else:
    # Names load on first use, because pytest imports this package at the start of every run.
    _MODULES = {
        "Problem": "rules.problems",
        "Simulator": "simulator",
        "View": "replies.view",
        "call": "replies.script",
        "lint": "rules.request",
        "say": "replies.script",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
