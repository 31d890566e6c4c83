"""What goes wrong with a local model."""

from importlib.util import find_spec

from agentscratch import ProviderError
from agentscratch._runtime.extras import install_hint


class LocalModelError(ProviderError):
    """A local model could not be fetched or started, or its server has stopped."""


def require(*modules: str) -> None:
    """Refuse now, rather than after a long download, if the `local` extra is missing."""
    for module in modules:
        if find_spec(module) is None:
            hint = install_hint("local")
            raise LocalModelError(f"A local model needs the {module} package. {hint}")
