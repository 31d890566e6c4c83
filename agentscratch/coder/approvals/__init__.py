"""Decide what may run unasked, and ask about the rest."""

from agentscratch.coder.approvals.plugin import Answer, Approvals, Question

__all__ = ["Answer", "Approvals", "Question"]
