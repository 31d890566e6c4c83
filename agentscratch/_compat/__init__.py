"""Keep the private imports in learners' course folders working.

A learner's edited notebooks are never updated, and released lessons import private names. This
import hook answers for each module in the table: one that is gone is made up, and one that has lost
a name gets a `__getattr__`. Nothing is imported until a notebook asks for it.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from agentscratch._compat.table import MODULES, NAMES

_PREFIX = "agentscratch."
_RELEASED = {_PREFIX + name.partition(":")[0] for name in (*MODULES, *NAMES)}


def _forward(module: ModuleType) -> None:
    old = module.__name__.removeprefix(_PREFIX)
    own = vars(module).get("__getattr__")

    def lookup(name: str) -> Any:
        if target := NAMES.get(f"{old}:{name}"):
            home, _, name = target.partition(":")
            return getattr(import_module(_PREFIX + home), name)
        if f"{old}.{name}" in MODULES:
            return import_module(f"{module.__name__}.{name}")
        if own:
            return own(name)
        if old in MODULES and not name.startswith("__"):
            return getattr(import_module(_PREFIX + MODULES[old]), name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = lookup


class _Gone(Loader):
    def exec_module(self, module: ModuleType) -> None:
        _forward(module)


class _Changed(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _forward(module)


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _RELEASED:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:  # git leaves a folder that holds only __pycache__
            return ModuleSpec(name, _Gone(), is_package=True)
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Changed(name, spec.origin)
        return spec


sys.meta_path.insert(0, _Finder())
