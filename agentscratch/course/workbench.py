"""The learner's `my_agent/`: export a part, check it, and say which parts are theirs.

`my_agent/checked.json` holds the fingerprints of the modules that passed and failed, and of what
each cell last exported. The package reads it to choose its stand-ins, with or without us.
"""

import json
import sys
from importlib import import_module, invalidate_caches
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType
from typing import Any

import agentscratch
from agentscratch._runtime.storage import write_whole
from agentscratch.course.checks import Verdict, judge
from agentscratch.course.folder import create
from agentscratch.course.parts import PARTS, exported, starting_files
from agentscratch.course.project import notebook_folder
from agentscratch.course.upgrade import fingerprint

FORMAT = 1


def course_folder() -> Path | None:
    "The nearest folder, from the notebook's upwards, that holds a learner's `my_agent`."
    folders = (notebook_folder(), *notebook_folder().parents)
    return next((f for f in folders if (f / "my_agent" / "reference").is_dir()), None)


class Workbench:
    "The `my_agent` package in a folder. Files that it lacks are added."

    def __init__(self, folder: Path) -> None:
        self.package = folder / "my_agent"
        for name, content in starting_files().items():
            create(folder / name, content)
        sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]

    def _record(self) -> dict[str, Any]:
        "A damaged record counts as empty, which only means that everything is checked again."
        file = self.package / "checked.json"
        try:
            found = json.loads(file.read_bytes())
            if found["format"] > FORMAT:
                raise RuntimeError(f"{file} is from a later agentscratch. Upgrade this one.")
            lists = {name: list(found[name]) for name in ("passed", "failed")}
            return {"format": FORMAT, "exported": dict(found["exported"]), **lists}
        except (OSError, ValueError, LookupError, TypeError):
            return {"format": FORMAT, "exported": {}, "passed": [], "failed": []}

    def _save(self, record: dict[str, Any]) -> None:
        write_whole(self.package / "checked.json", json.dumps(record, indent=1).encode(), None)

    def _fresh(self) -> Any:
        "The package, imported anew, so that the next import of a part reads its file again."
        for name in [name for name in sys.modules if name.partition(".")[0] == "my_agent"]:
            del sys.modules[name]
        sys.meta_path[:] = [f for f in sys.meta_path if getattr(f, "__module__", "") != "my_agent"]
        invalidate_caches()
        return import_module("my_agent")

    def draft(self, part: str) -> ModuleType:
        "The learner's own module, whether or not it has passed."
        # Python would trust its cache of a file that changed within the same second.
        Path(cache_from_source(str(self.package / f"{part}.py"))).unlink(missing_ok=True)
        self._fresh().STAND_INS.discard(part)
        try:
            return import_module(f"my_agent.{part}")
        finally:
            self._fresh()

    def check(self, part: str) -> Verdict:
        "Check the part's file. It counts as failing from now, in case the check never returns."
        record, mark = self._record(), fingerprint((self.package / f"{part}.py").read_bytes())
        passed, failed = ([m for m in record[name] if m != mark] for name in ("passed", "failed"))
        self._save(record | {"passed": passed, "failed": [*failed, mark]})
        verdict = judge(part, lambda: self.draft(part))
        if verdict.passed:
            self._save(self._record() | {"passed": [*passed, mark], "failed": failed})
        self._fresh()
        return verdict

    def stand_ins(self) -> set[str]:
        "The parts that the reference plays, once any module that was edited by hand is checked."
        for part in PARTS:
            file, record = self.package / f"{part}.py", self._record()
            known = record["passed"] + record["failed"]
            changed = file.exists() and fingerprint(file.read_bytes()) not in known
            if changed and not (verdict := self.check(part)).passed:
                print(f"my_agent/{part}.py has changed, and fails its checks. {verdict.text}")
        return set(self._fresh().STAND_INS)

    def export(self, part: str, code: str) -> None:
        "Write a cell to its module. A module that was edited by hand is never lost."
        file, record = self.package / f"{part}.py", self._record()
        module = exported(part, code).encode()
        new, last = fingerprint(module), record["exported"].get(part)
        if file.exists() and (now := fingerprint(file.read_bytes())) not in (last, new):
            if new == last:
                return print(f"You edited my_agent/{part}.py by hand, so that is what is checked.")
            kept = file.rename(file.with_name(f"{part}.py.{now[:8]}.bak"))
            print(f"You edited my_agent/{part}.py by hand. That version is now {kept.name}.")
        write_whole(file, module, None)
        record["exported"][part] = new
        self._save(record)

    def submit(self, part: str, code: str) -> ModuleType | None:
        "Export and check a cell, and print the verdict. Returns the module, if it can be imported."
        if part not in PARTS:
            raise ValueError(f"There is no part {part!r}. The parts are: {', '.join(PARTS)}.")
        try:
            compile("\n" + code, f"<{part}>", "exec")  # so that lines are numbered as in the cell
        except SyntaxError as error:
            where = f"{error.msg}, in line {error.lineno}:\n  {(error.text or '').strip()}"
            return print(f"Not yet. {type(error).__name__}: {where}\nNothing was exported.")
        file = self.package / f"{part}.py"
        if "raise NotImplementedError" in code and file.exists() and part not in self.stand_ins():
            print(f"This cell is unfinished, so your working my_agent/{part}.py stays as it is.")
            return self.draft(part)
        self.export(part, code)
        verdict = self.check(part)
        if verdict.passed:
            print(f"Solved. my_agent/{part}.py is yours, and the lessons will use it from here on.")
        else:
            print(f"{verdict.text}\nUntil it passes, the reference stands in for `{part}`.")
        return self.draft(part) if verdict.imports else None


def load_my_agent(lesson: int) -> None:
    """Make `my_agent` importable, and say who wrote the parts of the lessons before this one.

    In a notebook, a cell that starts with `%%part NAME` is then exported and checked when it is
    run, and the module that it made is left in the variable `draft`.
    """
    bench = Workbench(course_folder() or notebook_folder())
    earlier = [part for part, (name, _) in PARTS.items() if int(name[:2]) < lesson]
    stand_ins = bench.stand_ins()
    if mine := [part for part in earlier if part not in stand_ins]:
        print(f"Your own parts: {', '.join(mine)}.")
    if others := [part for part in earlier if part in stand_ins]:
        print(f"The reference stands in for: {', '.join(others)}.")

    if shell := "IPython" in sys.modules and sys.modules["IPython"].get_ipython():

        def part(line: str, cell: str) -> None:
            shell.user_ns["draft"] = bench.submit(line.strip(), cell)

        shell.register_magic_function(part, "cell", "part")


def show_progress() -> None:
    "Print each part of `my_agent`, its lesson, and whether it is the learner's own."
    stand_ins = Workbench(course_folder() or notebook_folder()).stand_ins()
    print(f"{len(PARTS.keys() - stand_ins)} of {len(PARTS)} parts are yours.")
    for part, (lesson, job) in PARTS.items():
        whose = "reference" if part in stand_ins else "YOURS"
        print(f"  lesson {int(lesson[:2]):>2}  {part:<10} {whose:<10} {job}")


def copy_source() -> None:
    "Put a read-only copy of the library's core and coding agent in `_source/`, for links to open."
    package, copy = Path(agentscratch.__file__).parent, notebook_folder() / "_source"
    for file in [*package.glob("[!_]*.py"), *package.glob("coder/**/*.py")]:
        (target := copy / file.relative_to(package)).parent.mkdir(parents=True, exist_ok=True)
        write_whole(target, file.read_bytes(), 0o444)
