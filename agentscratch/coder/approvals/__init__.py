"""Decide what may run unasked, and ask about the rest."""

from agentscratch.coder.approvals._consent import Answer, Question
from agentscratch.coder.approvals.launch import Proceed, launched
from agentscratch.coder.approvals.plugin import MODES, Approvals
from agentscratch.coder.approvals.risks import WRITERS

__all__ = ["MODES", "WRITERS", "Answer", "Approvals", "Proceed", "Question", "launched"]
