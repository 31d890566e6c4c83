"""Take back a wrong turn: the conversation and the files together."""

from agentscratch.coder.checkpoints.plugin import Checkpoint, Checkpoints, Restored

__all__ = ["Checkpoint", "Checkpoints", "Restored"]
