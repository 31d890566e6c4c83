"""The checks of the drill `edit-tool`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from agentscratch.grader import Trial


def _workspace(t: Trial, data: bytes) -> tuple[Path, Path]:
    root = t.folder / t.word()
    (root / "src").mkdir(parents=True)
    (file := root / "src" / "a.py").write_bytes(data)
    file.chmod(0o754)
    return t.alias(root, f"<{root.name}, where src/a.py holds {data!r}>"), file


def _edit(t: Trial, before: str, old: str, new: str, after: str, n: int = 1, **more: Any) -> None:
    root, file = _workspace(t, before.encode())
    mode = file.stat().st_mode
    answer = t.call(t.code.edit_file, root, "src/a.py", old, new, **more)
    t.equal(file.read_bytes(), after.encode())
    t.equal(answer, n, "Return the number of replacements.")
    t.equal(oct(file.stat().st_mode), oct(mode), "Keep the file's permissions.")


def _refuse(t: Trial, data: bytes, old: str, new: str, path: str = "src/a.py", **more: Any) -> str:
    root, file = _workspace(t, data)
    error = t.raises(ValueError, t.code.edit_file, root, path, old, new, **more)
    left = [each.read_bytes() for each in root.rglob("*") if each.is_file()]
    t.equal(left, [data], "An edit that fails changes nothing.")
    return str(error).replace(str(file), "")


def case_one_match(t: Trial) -> None:
    "Replace old with new, and keep every other byte."
    a, b = t.words(2)
    _edit(t, f"x = 1\n{a} = 2\n", a, b, f"x = 1\n{b} = 2\n")
    _edit(t, f"\ufeff\tcafé \f \n\n{a}\n  end", f"{a}\n", "", "\ufeff\tcafé \f \n\n  end")


def case_literal(t: Trial) -> None:
    "Both old and new are literal text, with no patterns or escapes."
    a = t.word()
    _edit(t, f"{a}[0].x\n{a}0_x\n", f"{a}[0].x", r"\1\n", f"\\1\\n\n{a}0_x\n")


def case_no_match(t: Trial) -> None:
    "Raise ValueError if old is empty or is not in the file."
    a, b = t.words(2)
    for old in (b, a.upper(), f" {a}", ""):
        _refuse(t, a.encode(), old, b)
        _refuse(t, a.encode(), old, b, replace_all=True)


def case_several_matches(t: Trial) -> None:
    "Several matches raise ValueError, unless replace_all is true."
    (a, b), n = t.words(2), t.rng.randint(3, 9)
    message = _refuse(t, f"{a} ".encode() * n, a, b)
    t.require(str(n) in message, "Put the count in the message.", expected=str(n), actual=message)
    _refuse(t, f"{a}\n{a}".encode(), a, b)
    _edit(t, f"{a} " * n, a, b, f"{b} " * n, n, replace_all=True)


def case_line_endings(t: Trial) -> None:
    "Keep the file's line endings, and use them for old and new."
    a, b, c = t.words(3)
    _edit(t, f"{a}\r\n{b}\r\n", a, c, f"{c}\r\n{b}\r\n")
    _edit(t, f"{a}\r\n{b}\r\n", f"{a}\n{b}", c, f"{c}\r\n")
    _edit(t, f"{a}\r\n{b}\r\n", a, f"{a}\n{c}", f"{a}\r\n{c}\r\n{b}\r\n")


def case_encoding(t: Trial) -> None:
    "Raise ValueError if the file is not UTF-8, or new cannot be encoded."
    a, b = t.words(2)
    _refuse(t, f"café {a}".encode("latin-1"), a, b)
    _refuse(t, a.encode(), a, chr(0xD83D))


def case_not_a_file(t: Trial) -> None:
    "Raise ValueError if the path is not an existing file."
    a, b = t.words(2)
    for path in (f"{b}.py", "src"):
        _refuse(t, a.encode(), a, b, path)


def case_outside(t: Trial) -> None:
    "Raise ValueError if the path leads outside root, once .. and links are followed."
    a, b = t.words(2)
    root, _ = _workspace(t, a.encode())
    (sibling := root.with_name(f"{root.name}-old")).mkdir()
    (other := sibling / "b.py").write_bytes(a.encode())
    paths = [f"../{sibling.name}/b.py", str(other)]
    with suppress(OSError):  # not every account can make links
        (root / "link").symlink_to(sibling, target_is_directory=True)
        paths.append("link/b.py")
        t.note(f"link points to {sibling}")
    for path in paths:
        t.raises(ValueError, t.code.edit_file, root, path, a, b)
        t.equal(other.read_bytes(), a.encode(), "An edit that fails changes nothing.")


def case_inside(t: Trial) -> None:
    "Accept any path that ends up inside root, however the two are written."
    a, b = t.words(2)
    root, file = _workspace(t, a.encode())
    for base, path in ((root, str(file)), (root, "src/../src/a.py"), (root / "src/..", "src/a.py")):
        file.write_bytes(a.encode())
        t.call(t.code.edit_file, base, path, a, b)
        t.equal(file.read_bytes(), b.encode())
