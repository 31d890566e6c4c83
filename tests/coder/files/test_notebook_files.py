"""Notebooks are read and edited as cells, and judged by the bytes that end up on the disk."""

import json

import nbformat
import pytest
from file_helpers import Desk

from agentscratch import ToolCall
from agentscratch.coder.files import preview

PICTURE = "iVBORw0KGgo" * 500


def notebook(source='name = "café"\nprint(name)', minor=5, as_lines=True):
    def text(words):
        return words.splitlines(keepends=True) if as_lines else words

    outputs = [
        {"name": "stdout", "output_type": "stream", "text": ["10%\r100%\n", "print(name)\n"]},
        {
            "data": {"image/png": PICTURE, "text/plain": ["<Figure>"]},
            "metadata": {},
            "output_type": "display_data",
        },
        {"ename": "E", "evalue": "", "output_type": "error", "traceback": ["\x1b[31mE\x1b[0m"]},
    ]
    code = {"cell_type": "code", "execution_count": 1, "metadata": {}}
    cells = [
        {"cell_type": "markdown", "metadata": {}, "source": text("# Né code\n[cell a: raw]\n")},
        code | {"outputs": outputs, "source": text(source)},
        code | {"outputs": [], "source": text("")},
    ]
    for id, cell in zip("abc", cells if minor == 5 else [], strict=False):
        cell["id"] = id
    return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": minor}


def as_jupyter(whole):
    return json.dumps(whole, indent=1, ensure_ascii=False, sort_keys=True) + "\n"


STYLES = {
    "Jupyter": as_jupyter,
    "Windows": lambda whole: "\ufeff" + as_jupyter(whole).replace("\n", "\r\n"),
    "escaped": lambda whole: json.dumps(whole, indent=2),
    "tabs": lambda whole: json.dumps(whole, indent="\t", ensure_ascii=False),
    "one line": json.dumps,
    "minified": lambda whole: json.dumps(whole, separators=(",", ":")),
}


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path / "ws")
    desk.file = desk.put("n.ipynb", as_jupyter(notebook()))
    return desk


def edit(desk, old, new, **options):
    return desk.ok("edit", path="n.ipynb", old_string=old, new_string=new, **options)


def cells(file):
    nbformat.validate(whole := json.loads(file.read_bytes()))
    return [(cell["cell_type"], "".join(cell["source"])) for cell in whole["cells"]]


@pytest.mark.parametrize("style", STYLES)
def test_a_notebook_is_shown_as_cells(desk, style):
    desk.put("n.ipynb", STYLES[style](notebook()))
    assert desk.ok("read_file", path="n.ipynb").split("\n")[:-1] == [
        "1\t[cell a: markdown]",
        "2\t# Né code",
        "3\t\\[cell a: raw]",
        "4\t",
        "5\t[cell b: code]",
        '6\tname = "café"',
        "7\tprint(name)",
        "[out] 100%",
        "[out] print(name)",
        "[out] (image/png, not shown) <Figure>",
        "[out] E",
        "8\t[cell c: code]",
    ]


@pytest.mark.parametrize("form", [{}, {"minor": 4}, {"as_lines": False}])
@pytest.mark.parametrize("style", STYLES)
def test_an_edit_to_a_source_changes_no_other_byte(desk, style, form):
    desk.put("n.ipynb", STYLES[style](notebook(**form)))
    result = edit(desk, '"café"\nprint(name)', '"thé"\n\nprint(name, "\\n")')
    wanted = notebook('name = "thé"\n\nprint(name, "\\n")', **form)
    assert desk.file.read_bytes() == STYLES[style](wanted).encode()
    assert '-name = "café"\n' in result and "(+3 -2)" in result


def test_rewriting_the_cells_keeps_the_line_endings_in_their_sources(desk):
    desk.put("n.ipynb", as_jupyter(notebook("a\r\nb\r\nc")))
    desk.ok("read_file", path="n.ipynb")
    text = "[cell a: markdown]\n# Né code\n\\[cell a: raw]\n\n[cell b: code]\na\nB\nc\n"
    desk.ok("write_file", path="n.ipynb", content=f"{text}[cell c: code]\n")
    assert desk.file.read_bytes() == as_jupyter(notebook("a\r\nB\r\nc")).encode()


@pytest.mark.parametrize("minor", [4, 5])
def test_cells_are_added_filled_retyped_and_removed_as_jupyter_would_save_them(desk, minor):
    desk.put("n.ipynb", as_jupyter(notebook(minor=minor)))
    first, second, third = "abc" if minor == 5 else ["#1", "#2", "#3"]
    edit(desk, f"[cell {third}: code]", f"[cell {third}: code]\nx\ny\n[cell new: markdown]\nEnd")
    edit(desk, f"[cell {first}: markdown]", f"[cell {first}: raw]")
    result = edit(desk, f'[cell {second}: code]\nname = "café"\nprint(name)\n', "")
    assert cells(desk.file) == [
        ("raw", "# Né code\n[cell a: raw]\n"),
        ("code", "x\ny"),
        ("markdown", "End"),
    ]
    assert desk.file.read_text() == as_jupyter(json.loads(desk.file.read_text()))
    assert PICTURE[:22] not in result


def test_only_sources_are_matched(desk):
    edit(desk, "code", "prose", replace_all=True)
    edit(desk, "print(name)\n", "name")
    assert cells(desk.file) == [
        ("markdown", "# Né prose\n[cell a: raw]\n"),
        ("code", 'name = "café"\nname'),
        ("code", ""),
    ]


@pytest.mark.parametrize(
    "patch",
    [
        "*** Begin Patch\n*** Update File: n.ipynb\n@@\n-print(name)\n+name\n*** End Patch",
        "--- a/n.ipynb\n+++ b/n.ipynb\n@@ -7,2 +7,2 @@\n-print(name)\n+name\n [cell c: code]\n",
        '--- a/n.ipynb\n+++ b/n.ipynb\n@@\n-    "print(name)"\n+    "name"\n',
    ],
)
def test_a_patch_quotes_the_cells_or_the_json(desk, patch):
    assert "print(name)" in preview(ToolCall("id", "apply_patch", {"patch": patch}), desk.workspace)
    desk.ok("apply_patch", patch=patch)
    assert desk.file.read_text() == as_jupyter(notebook('name = "café"\nname'))


def test_an_edit_may_quote_the_json(desk):
    edit(desk, '"name = \\"café\\"\\n",', '"name = 1\\n",')
    assert desk.file.read_text() == as_jupyter(notebook("name = 1\nprint(name)"))


def test_write_file_takes_cells_or_json(desk):
    desk.ok("write_file", path="new.ipynb", content="[cell new: code]\n1\n[cell new: raw]\n2\n")
    assert cells(desk.root / "new.ipynb") == [("code", "1"), ("raw", "2")]
    desk.ok("read_file", path="n.ipynb")
    desk.ok("write_file", path="n.ipynb", content="[cell b: code]\n3\n")
    assert cells(desk.file) == [("code", "3")] and PICTURE in desk.file.read_text()
    desk.ok("write_file", path="n.ipynb", content=as_jupyter(notebook("4")))
    assert cells(desk.file)[1] == ("code", "4")


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("edit", {"old_string": '"print(name)"', "new_string": '"a" "b"'}, "not JSON"),
        ("edit", {"old_string": '"markdown"', "new_string": '"prose"'}, "/cells/0"),
        ("edit", {"old_string": '"id": "c"', "new_string": '"id": "a"'}, "same id"),
        ("edit", {"old_string": "[cell a: markdown]\n", "new_string": ""}, "start with a header"),
        ("edit", {"old_string": "print(name)", "new_string": "x\n[out] 1"}, "Leave out the [out]"),
        ("edit", {"old_string": "print(nome)", "new_string": "x"}, "7\tprint(name)"),
        *(("write_file", {"content": text}, "valid notebook") for text in ["", "x", "[]", "{}"]),
        ("write_file", {"path": "new.ipynb", "content": '{"cells": []}'}, "valid notebook"),
        ("apply_patch", {"patch": '--- n.ipynb\n+++ n.ipynb\n@@\n- "nbformat": 4,\n'}, "valid"),
    ],
)
def test_damage_is_refused(desk, tool, arguments, cause):
    desk.ok("read_file", path="n.ipynb")
    path = {} if tool == "apply_patch" else {"path": "n.ipynb"}
    assert cause in desk.refused(tool, **path | arguments)


def test_a_damaged_notebook_is_plain_text_and_can_be_mended_in_steps(desk):
    desk.put("n.ipynb", f"<<<<<<< ours\n{as_jupyter(notebook())}>>>>>>> theirs\n")
    assert desk.ok("read_file", path="n.ipynb").startswith("1\t<<<<<<< ours\n2\t{")
    assert "still is not" in edit(desk, "<<<<<<< ours\n", "")
    assert "still is not" not in edit(desk, ">>>>>>> theirs\n", "")


def test_a_notebook_with_a_small_fault_can_be_edited_but_not_made_worse(desk):
    desk.put("n.ipynb", as_jupyter(notebook() | {"extra": 1}))
    assert "still is not" in edit(desk, "café", "tea")
    assert "not JSON" in desk.refused("edit", path="n.ipynb", old_string='"extra"', new_string="")
