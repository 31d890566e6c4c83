from types import SimpleNamespace

import pytest

import agentscratch._attempts
from agentscratch import Client


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The client's waits between retries, recorded and not slept."""
    recorded = []
    monkeypatch.setattr(agentscratch._attempts, "time", SimpleNamespace(sleep=recorded.append))
    return recorded


@pytest.fixture
def sim(simulator):
    simulator.thinking = True
    return simulator


@pytest.fixture
def client(sim):
    with Client(base_url=sim.url, api_key="test") as client:
        yield client
