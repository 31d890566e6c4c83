"""Keep a long conversation inside the context window."""

from agentscratch.coder.context.compaction import Compaction, context_tokens

__all__ = ["Compaction", "context_tokens"]
