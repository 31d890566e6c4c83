import compileall
import os
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent

# Hundreds of tests start a process. Spare each a slow import, and the compiling of our package.
paths = [str(TESTS / "helpers" / "shadows"), str(TESTS / "helpers")]
sys.path.insert(0, paths[0])
os.environ["PYTHONPATH"] = os.pathsep.join([*paths, *filter(None, [os.getenv("PYTHONPATH")])])
compileall.compile_dir(TESTS.parent / "agentscratch", quiet=2)

# Tests with these marks run only when their option is given, as `.ci/run` does.
ON_REQUEST = {
    "widgets": ("--widgets", "clicks every widget of every lesson in a browser, for minutes"),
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


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return (os.cpu_count() or 1) + 1  # at any moment, some test is only waiting
