"""What to tell bubblewrap, so that a command can change the workspace and nothing else.

Later mounts cover earlier ones. We start with the whole machine, read-only. Dropping capabilities
matters when the agent runs as root, who could otherwise mount it all writable again.
"""

import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from agentscratch.coder.placeholders import reserved
from agentscratch.coder.repository import repository_of, system_path, tracked_secrets
from agentscratch.coder.shell._network import make_network, way_in
from agentscratch.coder.shell._scratch import cache_variables, scratch_for
from agentscratch.coder.shell.process import run_process
from agentscratch.coder.workspace import Workspace

WALLS = (
    *("--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)


@cache
def _complaint(bwrap: str) -> str | None:
    try:
        done = run_process([bwrap, *WALLS, "/bin/sh", "-c", ":"], cwd="/", env={}, timeout=20)
    except OSError as error:
        return str(error)
    if done.cancelled:
        raise InterruptedError  # so that this is not remembered
    return (done.output.strip() or "it failed") if done.exit_code else None


_APPARMOR = (
    ". On Ubuntu 24.04 the cause is AppArmor, and the cure is its profile for bubblewrap: "
    "`sudo apt install apparmor-profiles && sudo install -m 644 "
    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo systemctl reload apparmor`"
)


def why_no_sandbox(workspace: Workspace) -> str | None:
    "`None` if bubblewrap is installed and works. Containers often forbid what it needs."
    if not (bwrap := shutil.which("bwrap", path=system_path(workspace))):
        return "bubblewrap (bwrap) is not installed"
    try:
        complaint = _complaint(bwrap)
    except InterruptedError:
        return "the run was cancelled"
    cure = _APPARMOR if complaint and re.search("RTM_NEWADDR|uid map", complaint) else ""
    return complaint and f"bubblewrap does not work here ({complaint}){cure}"


# A read-only socket still takes connections, and the ones in `/run` and `/tmp` lead to Docker, the
# desktop and the SSH agent. So those folders are replaced by empty ones, as are the usual homes of
# keys. Programs that were installed in one of them are put back.
HOME_SECRETS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".npmrc", ".pypirc"),
    *(".pgpass", ".git-credentials", ".config/gh", ".config/gcloud", ".local/share/keyrings"),
)


def hide(path: Path) -> list[str]:
    "The words that cover `path` with an empty folder, or with a file that cannot be opened."
    if os.path.isdir(path):
        return ["--tmpfs", str(path)]
    return ["--ro-bind", "/dev/null", str(path)] if os.path.exists(path) else []


def show(path: Path, how: str = "--ro-bind") -> list[str]:
    return [how, str(path), str(path)]


def installs() -> list[Path]:
    "Where Python and the programs on PATH are installed."
    on_path = filter(os.path.isabs, os.environ.get("PATH", "").split(os.pathsep))
    found = [Path(f).parent if Path(f).name == "bin" else Path(f) for f in on_path]
    return list(dict.fromkeys([Path(sys.prefix), Path(sys.base_prefix), *found]))


def show_again(paths: Iterable[Path], folders: Iterable[Path]) -> list[str]:
    "The words that bring back, read-only, those of `paths` that are in hidden `folders`."
    lost = [path for path in paths if set(folders) & set(path.parents)]
    return [word for path in lost for word in show(path, "--ro-bind-try")]


def outside_mounts(emptied: Iterable[str]) -> list[str]:
    folders = sorted({Path(name).resolve() for name in emptied})
    return [
        *(word for folder in folders for word in hide(folder)),
        *show_again(installs(), folders),
    ]


# Some programs insist on `/tmp` or `/dev/shm`, so those are the scratch folder too. Whatever we
# must show below `/tmp` gets an empty folder to stand in, so that a command cannot tamper with the
# way to it.
def surroundings(
    scratch: Path, shown: list[Path], others: list[Path]
) -> tuple[list[str], list[Path]]:
    "The mounts around the workspace, and the folders that they empty. `others` are mounted later."
    tmp, *emptied = (Path(name).resolve() for name in ("/tmp", "/var/tmp", "/run"))
    below = [p for p in (scratch, *shown, *others) if tmp in p.parents and os.path.exists(p)]
    emptied += [tmp / path.relative_to(tmp).parts[0] for path in below]
    emptied = [folder for folder in sorted(set(emptied) - {tmp}) if folder.is_dir()]
    words = ["--bind", str(scratch), str(tmp), "--bind", str(scratch), "/dev/shm"]
    words += [word for folder in emptied for word in hide(folder)]
    words += show_again(shown, [tmp, *emptied])
    return [*words, *show(scratch, "--bind"), "--setenv", "TMPDIR", str(scratch)], emptied


# In the workspace, we look for secrets to hide and repositories to protect. Folders of dependencies
# are skipped: they are huge, and their `.pem` files are public certificates that programs need.
_SKIPPED = {".git", ".agentscratch", "node_modules", "site-packages", "__pycache__"}


def secrets_and_guarded(workspace: Workspace) -> tuple[list[Path], list[Path]]:
    "The real paths of the workspace's secret files, and of its `.git` and `.agentscratch` entries."
    secrets, guarded = [], []
    for top, folders, files in os.walk(workspace.root):
        guarded += [Path(top, n) for n in folders + files if n in (".git", ".agentscratch")]
        folders[:] = [name for name in folders if name not in _SKIPPED]
        secrets += [path for name in files if workspace.is_secret(path := Path(top, name))]
    return real_paths(secrets), real_paths(guarded)


def real_paths(paths: Iterable[Path]) -> list[Path]:
    return sorted({Path(os.path.realpath(path)) for path in paths})


_FIND_GIT = ("--setenv", "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1")  # it may be above the workspace


def _bwrap(workspace: Workspace) -> str:
    if not (found := shutil.which("bwrap", path=system_path(workspace))):
        raise FileNotFoundError("bubblewrap (bwrap) is not installed")
    return found


# Each guarded path is a mount, and bubblewrap takes longer over each than over the one before.
MAX_MOUNTS = 500


def by_folder(paths: list[Path], workspace: Workspace) -> list[Path]:
    "If `paths` are many, each folder that holds nothing else stands in for those in it."
    counts = Counter(path.parent for path in paths) if len(paths) > MAX_MOUNTS // 5 else Counter()
    whole = {f for f, n in counts.items() if workspace.root in f.parents and n == _entries(f)}
    return sorted({path.parent if path.parent in whole else path for path in paths})


def _entries(folder: Path) -> int:
    return len(os.listdir(folder)) if folder.is_dir() else 0


def check_count(paths: list[Path], workspace: Workspace) -> None:
    if len(paths) > MAX_MOUNTS:
        tops = Counter(workspace.name(path).partition("/")[0] for path in paths)
        top, count = tops.most_common(1)[0]
        where = top if count > 1 else "its top folder"
        raise OSError(
            f"it would have to guard {len(paths):,} secret files, repositories and folders that "
            f"hold them, and the limit is {MAX_MOUNTS}. {count:,} are in {where}. "
            "Move them out of the workspace or into a folder of their own, or ask for "
            "`outside_sandbox`."
        )


def writable_folders(workspace: Workspace, writable: Iterable[str | Path]) -> list[Path]:
    """The real paths of those that exist outside the workspace.

    One that lies in a folder which is writable already is left out, since a command could have made
    it a link to anywhere.
    """
    named = [Path(os.path.normpath(workspace.root / Path(f).expanduser())) for f in writable]
    already = {workspace.root, *real_paths(named)}
    folders = real_paths(f for f in named if already.isdisjoint(real_paths(f.parents)))
    for folder in folders:
        if any(Path(own).is_relative_to(folder) for own in ("/dev", "/proc", "/run")):
            raise OSError(f"{folder} cannot be made writable. Name the folders below it instead.")
    return [folder for folder in folders if folder.is_dir() and not workspace.contains(folder)]


def walls_for(workspace: Workspace, bwrap: str, background: bool) -> list[str]:
    "A sandbox's first words. From its first job on, a workspace's sandboxes share a network."
    if background:
        make_network(workspace, bwrap)
    joined = way_in(workspace)
    return [*joined, bwrap, *WALLS, *["--share-net"] * bool(joined)]


@contextmanager
def sandbox(
    workspace: Workspace,
    protected: Iterable[Path],
    writable: Iterable[str | Path] = (),
    *,
    background: bool = False,
    hidden: list[Path] | None = None,
) -> Iterator[tuple[str, ...]]:
    """The words to put in front of a command. They hold good inside the `with` block.

    The secret files of the workspace that it hides are added to `hidden`.

    A read-only or hidden path could be freed by renaming the folder above it. A mount point cannot
    be renamed, so each folder on the way is mounted on itself. The workspace is then mounted over
    those. They still cannot be renamed, but files can move between them, as they could not between
    two mounts.

    A secret that is just as it was committed is only made read-only, since the history would give
    it away. Last, every emptied folder is made read-only, so that nothing can be lost in one.
    """
    root, (secrets, guarded) = workspace.root, secrets_and_guarded(workspace)
    repository, scratch = repository_of(workspace), scratch_for(workspace)
    bwrap, open_to = _bwrap(workspace), [*writable_folders(workspace, writable), root]
    tracked = tracked_secrets(workspace) if secrets else {}
    committed = by_folder([path for path in secrets if tracked.get(path)], workspace)
    secrets = by_folder([path for path in secrets if not tracked.get(path)], workspace)
    if hidden is not None:
        hidden += secrets
    secrets += real_paths(Path.home() / name for name in HOME_SECRETS)
    around, emptied = surroundings(scratch, [*installs(), *repository], [*open_to, *secrets])
    walls = walls_for(workspace, bwrap, background)

    def is_open(path: Path) -> bool:
        return any(map(path.is_relative_to, open_to))

    with ExitStack() as stack:
        inside = filter(is_open, real_paths([*guarded, *protected, *repository[1:]]))
        can_make = os.access(root, os.W_OK)
        fixed = {stack.enter_context(reserved(p)) for p in inside if can_make or os.path.exists(p)}
        guards = [*fixed, *filter(os.path.exists, secrets)]
        above = {f for path in (*guards, root) for f in path.parents if is_open(f.parent)}
        check_count([*guards, *committed, *above], workspace)
        words = [*walls, *_FIND_GIT, *around]
        for name, value in cache_variables(scratch, open_to).items():
            words += ["--setenv", name, value]
        for folder in (*open_to, *sorted(above), *sorted(open_to, reverse=True)):
            words += show(folder, "--bind-try")
        words += [word for path in sorted({*fixed, *committed}) for word in show(path)]
        words += [word for path in secrets for word in hide(path)]
        emptied = [f for f in (Path("/dev"), *emptied) if f != scratch and not is_open(f)]
        for folder in (*emptied, *filter(os.path.isdir, secrets)):
            words += ["--remount-ro", str(folder)]
        yield (*words, "--")


# A safe command has been checked already, and gets a simpler sandbox as a second line of defence:
# nothing is writable, and there is no network. Secrets are not hidden in it, or git would report
# them as changed.
def read_only_sandbox(workspace: Workspace) -> tuple[str, ...]:
    mounts = [*outside_mounts(["/run"]), *show(workspace.root), *_FIND_GIT]
    return (_bwrap(workspace), *WALLS, *mounts, "--setenv", "TMPDIR", "/dev/shm", "--")
