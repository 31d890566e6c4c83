"""Keep a long conversation inside the context window."""

from agentscratch.coder.context.compaction import Compacted
from agentscratch.coder.context.plugin import Compaction, context_tokens

__all__ = ["Compacted", "Compaction", "context_tokens"]
