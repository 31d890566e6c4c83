"""Show a Jupyter notebook as text, and carry a change to that text back into its JSON.

The text has a header line for each cell, and then its source. Outputs are shown beside the text and
are no part of it, so a quotation never matches one. Only the JSON of what changed is written anew.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from agentscratch._runtime.failures import ToolError
from agentscratch.coder.files.textfiles import Text, decode, ending_at, lines_of, whole_lines
from agentscratch.tools import clip

HEADER = re.compile(r"^\[cell ([\w#-]+): (code|markdown|raw)\](?:\r?\n|\Z)", re.M)
_LIKE_HEADER = r"\\*\[cell [\w#-]+: (?:code|markdown|raw)\]\r?$"  # in a source, it gains a \
_BETWEEN = re.compile(r"[\s,:]*")
OUTPUT, OUTPUT_CHARS = "[out] ", 2_000
EMPTY = b'{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'

Cell = dict[str, Any]


def is_notebook(real: Path) -> bool:
    return real.suffix.lower() == ".ipynb"


def _joined(text: str | list[str]) -> str:
    "The format allows any text as a string, or as a list of lines."
    return "".join(text)


def _output(output: dict[str, Any]) -> str:
    if output["output_type"] == "stream":
        return _joined(output["text"])
    if output["output_type"] == "error":
        return "\n".join(output["traceback"]) or f"{output['ename']}: {output['evalue']}"
    others = ", ".join(kind for kind in output["data"] if kind != "text/plain")
    return f"({others}, not shown) " * bool(others) + _joined(output["data"].get("text/plain", ""))


def _outputs(cell: Cell) -> list[str]:
    text = "".join(_output(each).removesuffix("\n") + "\n" for each in cell.get("outputs", []))
    text = re.sub(r"\x1b\[[\d;]*[a-zA-Z]", "", text)
    frames = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines_of(text))
    return [OUTPUT + line for line in lines_of(clip(frames, OUTPUT_CHARS))]


def _spans(text: str, start: int) -> Iterator[tuple[Any, slice]]:
    "Each value in the JSON array at `start`, or each key and value in the object, and its place."
    decoder, end = json.JSONDecoder(), start + 1
    while (gap := _BETWEEN.match(text, end)) and text[gap.end()] not in "]}":
        value, end = decoder.raw_decode(text, gap.end())
        yield value, slice(gap.end(), end)


def _member(text: str, name: str) -> slice:
    "Where the JSON object `text` has the value of `name`."
    parts = list(_spans(text, text.index("{")))
    return {key: at for (key, _), (_, at) in zip(parts[::2], parts[1::2], strict=True)}[name]


def _margin(text: str, position: int) -> str:
    "The line break and indentation of the line at `position`. Nothing, if it is the first."
    start = text.rfind("\n", 0, position)
    indent = re.split(r"[^ \t]", text[start + 1 : position], maxsplit=1)[0]
    return "" if start < 0 else ending_at(text, start) + indent


@dataclass(frozen=True)
class Notebook:
    file: Text
    cells: dict[str, Cell]  # by id, or by number if they have no ids
    has_ids: bool
    text: str
    outputs: dict[int, list[str]]  # the rows to show after a line of the text

    @classmethod
    def of(cls, real: Path, data: bytes | None) -> Self | None:
        "`None` if this is no notebook, or too damaged to show. It is then plain text to the tools."
        if not (data and is_notebook(real)):
            return None
        cells, pieces, outputs, lines = dict[str, Cell](), [], {}, 0
        try:
            whole = json.loads((file := decode(data)).content)
            for number, cell in enumerate(whole["cells"], 1):
                key = str(cell.get("id", ""))
                key = key if re.fullmatch(r"[\w-]+", key) and key not in cells else f"#{number}"
                if not HEADER.fullmatch(header := f"[cell {key}: {cell['cell_type']}]\n"):
                    return None
                source = re.sub(f"(?m)^(?={_LIKE_HEADER})", r"\\", _joined(cell["source"]))
                pieces.append(header + source + "\n" * bool(source))
                lines += pieces[-1].count("\n")
                cells[key], outputs[lines] = cell, _outputs(cell)
            return cls(file, cells, whole.get("nbformat_minor", 0) >= 5, "".join(pieces), outputs)
        except (ToolError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None

    def with_sources(self, change: Callable[[str], str]) -> str:
        "The text after a change that must not touch a header, such as replacing every 'code'."
        headers, mask = [each[0] for each in HEADER.finditer(self.text)], "\uffff"
        try:
            start, *bodies = change(HEADER.sub(mask + "\n", self.text)).split(mask)
        except ToolError as error:
            raise type(error)(str(error).replace(mask, "[cell]")) from None
        if len(bodies) != len(headers):
            raise ToolError("There is a U+FFFF in the text. Quote the cell's header too.")
        bodies = [body.removeprefix("\n").removesuffix("\n") + "\n" for body in bodies]
        return start + "".join(map(str.__add__, headers, bodies))

    def saved(self, text: str) -> bytes:
        "The file whose cells read as `text`. A header that is new makes a new cell."
        start, *parts = HEADER.split(text)
        if start.strip():
            raise ToolError("A notebook must start with a header, such as [cell new: code].")
        if text.count("\n" + OUTPUT) > self.text.count("\n" + OUTPUT):
            raise ToolError(f"Leave out the {OUTPUT}rows: they are not part of a cell's source.")
        content = self.file.content
        array = _member(content, "cells")
        places = [at for _, at in _spans(content, array.start)]
        unused, written = dict(zip(self.cells, places, strict=True)), []
        outer = _margin(content, array.start)
        step = outer.lstrip("\r\n")  # "cells" is one level in
        for key, kind, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            source = re.sub(rf"(?m)^\\(?={_LIKE_HEADER})", "", body.removesuffix("\n"))
            old, at = self.cells.get(key, {}), unused.pop(key, None)
            if at and kind == old["cell_type"]:
                written.append(self._with_source(content[at], source))
            else:
                cell = self._new_cell(kind, source, old if at else {})
                laid_out = self._json(cell, indent=step if outer else None, sort_keys=True)
                written.append(laid_out.replace("\n", outer + step))
        gap = content[places[0].stop : places[1].start] if places[1:] else f",{outer}{step}"
        if places and written:
            head, tail = content[: places[0].start], content[places[-1].stop :]
        else:
            head = content[: array.start] + "[" + (outer + step) * bool(written)
            tail = outer * bool(written) + "]" + content[array.stop :]
        return self.file.encode(head + gap.join(written) + tail)

    def _json(self, value: Any, **layout: Any) -> str:
        content = self.file.content  # Jupyter writes é as it is, and some other programs escape it
        escapes = content.isascii() and re.search(r"(?<!\\)\\u(?!00[01])", content)
        only_ascii = bool(escapes) or self.file.encoding == "cp1252"
        return json.dumps(value, ensure_ascii=only_ascii, **layout)

    def _with_source(self, cell: str, source: str) -> str:
        "The JSON `cell` with another source, in the same form as the old one."
        old = cell[(at := _member(cell, "source"))]
        if _joined(json.loads(old)) == source:
            return cell
        if not old.startswith("["):
            return cell[: at.start] + self._json(source) + cell[at.stop :]
        spelt = {line: old[place] for line, place in _spans(old, 0)}
        lines = [spelt.get(line) or self._json(line) for line in whole_lines(source)]
        outer = _margin(cell, at.start) if lines and ("\n" in old or not spelt) else ""
        indent = outer.lstrip("\r\n")  # "source" is three levels in
        inner = _margin(old, old.index('"')) if spelt else outer + indent[: len(indent) // 3]
        gap = "," + (inner or " " * (cell[at.start - 1] == " "))
        new = f"[{inner}{gap.join(lines)}{outer}]" if lines else "[]"
        return cell[: at.start] + new + cell[at.stop :]

    def _new_cell(self, kind: str, source: str, old: Cell) -> Cell:
        "A cell that changes its kind keeps its id and its metadata."
        from nbformat import v4

        cell: Cell = dict(getattr(v4, f"new_{kind}_cell")(whole_lines(source)))
        cell |= {name: old[name] for name in ("id", "metadata") if name in old}
        return {name: value for name, value in cell.items() if name != "id" or self.has_ids}


def _faults(data: bytes) -> list[str] | str:
    "Where a notebook departs from its schema, or one reason why it cannot be opened at all."
    from nbformat.validator import iter_validate

    try:
        whole = json.loads(decode(data).content)
        faults = [
            f"{error.message:.200} (at /{'/'.join(map(str, error.absolute_path))})"
            for error in iter_validate(whole)  # type: ignore[no-untyped-call]
        ]
        ids = [cell["id"] for cell in whole.get("cells", []) if "id" in cell]
        return faults + ["two cells have the same id"] * (len(ids) - len(set(ids)))
    except json.JSONDecodeError as error:
        return f"it is not JSON ({error})"
    except Exception:  # nbformat raises whatever the odd shape happens to cause
        return "it needs cells, metadata, and nbformat and nbformat_minor numbers"


def check_notebook(name: str, before: bytes | None, after: bytes) -> str:
    """Refuse a change that damages a notebook.

    One that was already invalid, after a merge say, can be mended in steps. The note that is
    returned says what is still wrong.
    """
    if not (faults := _faults(after)):
        return ""
    fault = faults if isinstance(faults, str) else faults[0]
    had = _faults(before) if before and before.strip() else []
    if isinstance(had, str) or (isinstance(faults, list) and len(faults) <= len(had)):
        return f"\n[{name} was not a valid notebook before, and still is not: {fault}.]"
    raise ToolError(f"No file was changed. {name} would not be a valid notebook: {fault}.")
