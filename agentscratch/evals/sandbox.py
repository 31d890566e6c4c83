"""A scratch folder, and a sandbox from which the answers cannot be seen."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from agentscratch.coder.shell import sandbox
from agentscratch.coder.workspace import Workspace
from agentscratch.evals.tasks import SUITE, Task, write_files


@contextmanager
def scratch(task: Task, number: int = 1) -> Iterator[Path]:
    "A new folder with the task's starting files, which is deleted afterwards."
    with tempfile.TemporaryDirectory(prefix="trial-", ignore_cleanup_errors=True) as parent:
        folder = Path(parent).resolve() / f"{task.name}-{number}"
        write_files(task.start, folder)
        yield folder


def missing_sandbox() -> str | None:
    "Why there is no sandbox here, or `None` if there is one."
    with tempfile.TemporaryDirectory() as empty:
        return sandbox.why_no_sandbox(Workspace(empty))


# The shell's own sandbox lets a command read most of the disk, which would include the task's
# folder. So we cover that with an empty one. We also cover any git repository around it, whose
# history holds the same files, and the folders with the user's sessions, memory and settings.
def out_of_sight(task: Task, more: Iterable[Path]) -> list[Path]:
    answers = [task.folder, task.folder / "checks.txt", task.folder / "solution", SUITE, *more]
    histories = [above / ".git" for path in answers for above in path.parents]
    ours = platformdirs.PlatformDirs("agentscratch")
    private = [ours.user_data_path, ours.user_config_path, ours.user_state_path]
    secrets = [Path.home() / name for name in sandbox.HOME_SECRETS]
    paths = sandbox.real_paths([*answers, *histories, *private, *secrets])
    return [path for path in paths if not set(path.parents) & set(paths)]


# Other trials are in the temporary folder, which is emptied too. The trial gets one of its own,
# which lasts from one command to the next. Inside, `python` is the one that will run the checks,
# and it leaves no compiled files, which could outlive a quick edit to their source.
def launcher_for(
    task: Task, folder: Path, sandboxed: bool, hide: Iterable[Path] = ()
) -> tuple[str, ...]:
    "The words to put in front of any command that runs the model's code."
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    python = ("/usr/bin/env", f"PATH={path}", "PYTHONDONTWRITEBYTECODE=1")
    if not sandboxed:
        return python
    hidden, temporary = out_of_sight(task, hide), folder.parent / "tmp"
    temporary.mkdir(exist_ok=True)
    mounts = [*sandbox.WALLS, *sandbox.outside_mounts([tempfile.gettempdir()])]
    mounts += sandbox.surroundings(temporary, sandbox.installs(), [folder, *hidden])[0]
    mounts += [word for each in hidden for word in sandbox.hide(each)]
    return (
        shutil.which("bwrap") or "bwrap",
        *mounts,
        *sandbox.show(folder, "--bind"),
        "--",
        *python,
    )
