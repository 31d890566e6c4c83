"""What is known about a model, and what its calls cost."""

import re
from pathlib import Path

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

import agentscratch
from agentscratch import Client, Prices, Usage
from agentscratch._wire.models import describe_model
from agentscratch._wire.prices import list_cost
from agentscratch.providers import OpenAIClient

PROBE = re.compile(
    r'(getattr|hasattr)\((\w+\.)*client, "(?!__name__)'  # a function's name is only a label
    r"|type\((\w+\.)*client\)\.__name__ (==|!=|in) |agent\.client\.(model|window|cost)"
)


def facts(model):
    found = describe_model(model)
    return found.name, found.window, found.cost(Usage(10**6)), found.settings, found.marks_cache


def test_our_clients_and_their_subclasses_are_described(sim):
    class Mine(Client):
        pass

    options = {"base_url": sim.url, "api_key": "k", "max_tokens": 9, "window": 99}
    settings = {"model": "m", "max_tokens": 9}
    with Mine("m", prices=Prices(3, 0), **options) as mine, OpenAIClient("m", **options) as other:
        assert facts(mine) == ("m", 99, 3, settings | {"thinking": None}, True)
        assert facts(other) == ("m", 99, None, settings, False)


def test_any_other_model_is_described_by_its_public_attributes():
    def model(messages, system, tools): ...

    assert facts(model) == (None, None, None, {}, False)
    vars(model).update(model="m", window=99, cost=lambda usage: 1.5, _settings={"key": "secret"})
    assert facts(model) == ("m", 99, 1.5, {}, False)


def test_nothing_else_probes_a_model():
    paths = Path(agentscratch.__file__).parent.rglob("*.py")
    ours = [path for path in paths if path.parent.name not in ("drills", "mini")]
    assert len(ours) > 100
    assert [path.name for path in ours if PROBE.search(path.read_text("utf-8"))] == []


@pytest.mark.parametrize("size", [1_000, 200_000, 200_001, 272_000, 272_001])  # round the tiers
@pytest.mark.parametrize(
    ("host", "url"), [("anthropic", None), ("openai", "https://api.openai.com/v1")]
)
def test_list_prices_agree_with_the_librarys_own_sum(host, url, size):
    ours = vars(Usage(size - 500, 70, 200, 300))
    theirs = genai_prices.Usage(
        input_tokens=size, output_tokens=70, cache_write_tokens=200, cache_read_tokens=300
    )
    provider = get_snapshot().find_provider(None, host, None)
    models = [model.id for model in provider.models if provider.find_model(model.id)]
    assert len(models) > 10
    for model in models:
        expected = genai_prices.calc_price(theirs, model, provider_id=host).total_price
        assert list_cost(model, url, **ours) == pytest.approx(float(expected)), model


def test_searches_and_long_lived_cache_writes_cost_extra():
    usage = {"cache_creation_input_tokens": 100_000}
    hour = {"cache_creation": {"ephemeral_1h_input_tokens": 100_000}}
    search = {"server_tool_use": {"web_search_requests": 3}}
    costs = [list_cost("claude-haiku-4-5", **usage, **more) for more in ({}, hour, search)]
    assert costs == pytest.approx([0.125, 0.2, 0.155])
