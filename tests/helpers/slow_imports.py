"""What every lesson would import anyway. None of it is ours, so a lesson still starts afresh."""

import gc
from importlib import import_module

for name in (
    "anthropic",
    "anthropic.resources.messages",
    "docstring_parser",
    "execnb.shell",
    "genai_prices.data",
    "httpcore2",
    "ipywidgets",
    "jsonschema",
    "matplotlib.pyplot",
    "nbdev.test",
    "pydantic.type_adapter",
):
    import_module(name)

gc.freeze()  # or each child's collector would walk all of that, again and again
