"""Hides the real module from the tests' processes. `_runtime/startup.py` says why it is slow."""

raise ImportError("left out of the tests")
