"""The facts that are written down in more than one file agree."""

import configparser
import runpy
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import agentscratch
from agentscratch.course.settings import FORMAT

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT = PYPROJECT["project"]


def test_settings_ini_repeats_pyproject():
    ini = configparser.ConfigParser()
    ini.read(ROOT / "settings.ini", encoding="utf-8")
    expected = {key: str(value) for key, value in PYPROJECT["tool"]["nbdev"].items()}
    del expected["update_pyproject"]  # New in nbdev 3, so not a classic key.
    assert ini.defaults() == expected | {
        "lib_name": PROJECT["name"],
        "version": agentscratch.__version__,
        "min_python": PROJECT["requires-python"].removeprefix(">="),
        "license": PROJECT["license"],
    }
    assert ini["course"].getint("format") == FORMAT


def test_bootstrap_asks_for_the_same_python():
    major, minor = runpy.run_path(str(ROOT / "scripts" / "bootstrap.py"))["MINIMUM"]
    assert PROJECT["requires-python"] == f">={major}.{minor}"


def test_constraints_pin_every_dependency_by_name_and_version_only():
    pinned = {}
    for line in (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines():
        pin = Requirement(line)
        (exact,) = pin.specifier
        assert exact.operator == "==" and pin.url is None, line
        pinned[canonicalize_name(pin.name)] = exact.version
    for group in [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]:
        for wanted in map(Requirement, group):
            if wanted.name != PROJECT["name"]:  # one extra may include another
                assert pinned[canonicalize_name(wanted.name)] in wanted.specifier, wanted
