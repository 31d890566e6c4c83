import compileall
import gc
import os
import signal
import sys
import tempfile
from pathlib import Path

import certifi
import pytest

TESTS = Path(__file__).parent

# Hundreds of tests start a process. Spare each a slow import, and the compiling of our package.
paths = [str(TESTS / "helpers" / "startup"), str(TESTS / "helpers")]
sys.path.insert(0, paths[0])
os.environ["PYTHONPATH"] = os.pathsep.join([*paths, *filter(None, [os.getenv("PYTHONPATH")])])
compileall.compile_dir(TESTS.parent / "agentscratch", quiet=2)
gc.set_threshold(200_000)
sys.dont_write_bytecode = False  # so that the next run need not rewrite every assert again

# A background job ignores Ctrl-C, and under nohup a hang-up too. Its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if sys.platform != "win32":
    signal.signal(signal.SIGHUP, signal.SIG_DFL)

# Tests with these marks run only when their option is given, as `.ci/run` does.
ON_REQUEST = {"slow": "--slow", "real_model": "--real-model"}


def pytest_addoption(parser):
    for mark, option in ON_REQUEST.items():
        parser.addoption(option, action="store_true", help=f"Run the tests marked {mark} too.")


def pytest_configure(config):
    # Each new client would load every certificate authority. Loopback needs none, so keep one.
    if not config.getoption("--real-model") and not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----\n")
        (bundle := Path(folder.name, "one.pem")).write_text(first + end, encoding="utf-8")
        os.environ.update(SSL_CERT_FILE=str(bundle), SSL_CERT_DIR=folder.name)


def pytest_collection_modifyitems(items):
    # Idle workers take from the end, and each that took one of these would start a JupyterLab.
    items.sort(key=lambda item: item.path.name != "test_in_jupyterlab.py")


def pytest_runtest_setup(item):
    for mark, option in ON_REQUEST.items():
        if (found := item.get_closest_marker(mark)) and not item.config.getoption(option):
            pytest.skip(f"{found.args[0]}: make test ARGS={option}")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return (os.cpu_count() or 1) + 1  # at any moment, some test is only waiting
