"""A local simulator of the Messages API, and its rules as a function. It is no language model."""

from agentscratch.sim.problems import Problem
from agentscratch.sim.replies import call, say
from agentscratch.sim.rules import lint
from agentscratch.sim.simulator import Simulator
from agentscratch.sim.view import View

__all__ = ["Problem", "Simulator", "View", "call", "lint", "say"]
