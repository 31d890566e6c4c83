"""See a conversation, step through a run, play the model, and chat, in a notebook."""

from agentscratch.views.chat import ChatBox
from agentscratch.views.inspector import Inspector
from agentscratch.views.player import YouAreTheModel
from agentscratch.views.transcript import conversation

__all__ = ["ChatBox", "Inspector", "YouAreTheModel", "conversation"]
