"""Timed mock interviews. `interview` is public. Each round's checks are the module of its name."""

from agentscratch.interviews.session import interview

__all__ = ["interview"]
