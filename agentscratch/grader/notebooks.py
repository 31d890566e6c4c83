"""The text of a new notebook file, for the workshop, the drills and the interviews."""

import json
from collections.abc import Iterable
from typing import Any


def notebook_of(cells: Iterable[tuple[str, str]]) -> str:
    "The text of a notebook file with these (cell type, source) cells."
    unrun: dict[str, Any] = {"execution_count": None, "outputs": []}
    made = [
        {"cell_type": kind, "id": f"cell-{number}", "metadata": {}, "source": source}
        | (unrun if kind == "code" else {})
        for number, (kind, source) in enumerate(cells)
    ]
    metadata = {"kernelspec": {"display_name": "python3", "language": "python", "name": "python3"}}
    book = {"cells": made, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(book, indent=1) + "\n"
