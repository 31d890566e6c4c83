"""Save conversations as they happen, and resume them."""

from agentscratch.coder.sessions.catalog import find_session, list_sessions
from agentscratch.coder.sessions.logfile import SessionError
from agentscratch.coder.sessions.replay import read_log
from agentscratch.coder.sessions.session import Session

__all__ = ["Session", "SessionError", "find_session", "list_sessions", "read_log"]
