"""Recognise "the request does not fit the window", which no two servers word alike.

An agent can recover from this error by compacting, so it must not pass for any other 400. Nor may
a limit on tokens per minute pass for it, which is why no pattern is as loose as "too many tokens".
"""

import re

_LLAMA = "the errors of llama-server"
_PI = "as collected in packages/ai/src/utils/overflow.ts of badlogic/pi-mono, and its ports"

# Who says it, the words, and how we know.
WORDINGS = (
    ("Anthropic, Bedrock, Ollama", r"(prompt|input) (is )?too long", _PI),
    ("OpenAI, Groq", r"context_length_exceeded|reduce the length of the messages", _PI),
    ("OpenAI, Anthropic, Ollama", r"exceed(s|ed)?\b.{0,30}context (limit|size|window|length)", _PI),
    ("OpenRouter, Mistral, xAI", r"maximum (context|prompt) length", _PI),
    ("Gemini", r"input token count.{0,30}exceeds", _PI),
    ("GitHub Copilot", r"prompt token count of \d+ exceeds", _PI),
    ("Kimi", r"exceeded model token limit", _PI),
    ("LM Studio, Together", r"(greater|longer) than the (model's )?context length", _PI),
    ("MiniMax", r"context window exceeds limit", _PI),
    ("z.ai", r"prompt exceeds max length|model_context_window_exceeded", _PI),
    ("llama.cpp", r"exceed_context_size|context size has been exceeded", _LLAMA),
)


def is_overflow(message: str) -> bool:
    "Does this error, given with its type and code if it has them, say that the window is full?"
    return any(re.search(words, message, re.I) for _, words, _ in WORDINGS)
