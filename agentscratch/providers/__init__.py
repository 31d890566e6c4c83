"""A client for servers that speak OpenAI's chat completions API or its Responses API."""

from agentscratch.providers.client import OpenAIClient

__all__ = ["OpenAIClient"]
