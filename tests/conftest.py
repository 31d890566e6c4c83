import pytest

from agentscratch._runtime.startup import skip_slow_imports

skip_slow_imports()

# Tests with these marks run only when their option is given, as `.ci/run` does.
ON_REQUEST = {
    "real_model": ("--real-model", "downloads the local model, about 900 MB"),
    "released": ("--released", "runs all 224 notebooks of the released course, for minutes"),
}


def pytest_addoption(parser):
    for option, cost in ON_REQUEST.values():
        parser.addoption(option, action="store_true", help=cost)


def pytest_runtest_setup(item):
    for mark, (option, cost) in ON_REQUEST.items():
        if item.get_closest_marker(mark) and not item.config.getoption(option):
            pytest.skip(f"{cost}: make test ARGS={option}")
