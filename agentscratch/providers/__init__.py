"""A client for servers that speak OpenAI's chat completions API."""

from agentscratch.providers.client import OpenAIClient

__all__ = ["OpenAIClient"]
