"""What goes wrong with a local model."""

from importlib.util import find_spec

from agentscratch import ProviderError


class LocalModelError(ProviderError):
    """A local model could not be fetched or started, or its server has stopped."""


def require(*modules: str) -> None:
    """Refuse now, rather than after a long download, if the `local` extra is missing."""
    for module in modules:
        if find_spec(module) is None:
            raise LocalModelError(
                f"A local model needs the {module} package. Install agentscratch's `local` extra."
            )
