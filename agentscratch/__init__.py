"""Build an LLM agent from scratch."""

__version__ = "0.1.0"
