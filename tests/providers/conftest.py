import os
from contextlib import ExitStack, closing

import pytest
from library_fixtures import client, sim, waits  # noqa: F401

from agentscratch.providers import OpenAIClient
from agentscratch.sim.serving.transport import Server


@pytest.fixture(autouse=True)
def no_openai_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def canned():
    """Makes a client of a server that gives these responses in turn, and then repeats the last.

    A response may be a function of the request.
    """
    with ExitStack() as stack:

        def make(*responses, model="any", **options):
            def respond(request):
                seen.append(request)
                response = responses[min(len(seen), len(responses)) - 1]
                return response(request) if callable(response) else response

            seen = []
            url = f"http://127.0.0.1:{stack.enter_context(closing(Server(0, respond))).port}/v1"
            return stack.enter_context(OpenAIClient(model, base_url=url, **options)), seen

        yield make
