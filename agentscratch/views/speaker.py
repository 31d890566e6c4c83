"""Say who answers a client, since the model that it asks for is not always the one that replies."""

from typing import Any
from urllib.parse import urlsplit

from agentscratch._wire.models import describe_model
from agentscratch.sim.serving.transport import LISTENING

SIMULATOR = "the simulator, which is not a language model"

# Who is behind each relay, by its address. "" means the model that the request names.
RELAYS: dict[str, str] = {}


def speaker(client: Any) -> str:
    """Words to follow "Answered by"."""
    model = describe_model(client)
    address = urlsplit(model.url)
    local = address.hostname in ("127.0.0.1", "localhost", "::1")
    if local and address.port in LISTENING:
        return SIMULATOR
    if not model.name:
        name = getattr(client, "__name__", type(client).__name__)
        return f"{name}, Python code that names no model"
    if model.url in RELAYS:
        return RELAYS[model.url] or model.name
    return f"{model.name}, through a server on this computer" if local else model.name
