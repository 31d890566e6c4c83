"""Save conversations as they happen, and resume them."""

from agentscratch.coder.sessions.catalog import SessionInfo, find_session, list_sessions
from agentscratch.coder.sessions.errors import SessionError
from agentscratch.coder.sessions.log import Log
from agentscratch.coder.sessions.replay import read_log
from agentscratch.coder.sessions.session import Session

__all__ = [
    "Log",
    "Session",
    "SessionError",
    "SessionInfo",
    "find_session",
    "list_sessions",
    "read_log",
]
