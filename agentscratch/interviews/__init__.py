"""Timed mock interviews. `interview` is public. The modules beside it hold each round's checks."""

from agentscratch.interviews.session import interview

__all__ = ["interview"]
