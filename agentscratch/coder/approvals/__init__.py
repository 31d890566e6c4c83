"""Decide what may run unasked, and ask about the rest."""

from agentscratch.coder.approvals._consent import Answer, Question
from agentscratch.coder.approvals._rules import Rule, SavedRules
from agentscratch.coder.approvals.launch import Proceed, launched
from agentscratch.coder.approvals.plugin import ALL_MODES, MODES, Approvals
from agentscratch.coder.approvals.risks import WRITERS

__all__ = [
    "ALL_MODES",
    "MODES",
    "WRITERS",
    "Answer",
    "Approvals",
    "Proceed",
    "Question",
    "Rule",
    "SavedRules",
    "launched",
]
