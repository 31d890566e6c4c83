"""Build .venv from constraints.txt, unless it is already up to date.

Any Python may be asked to run this, and one that is too old has to get as far as saying so.
That is why it has no f-strings, annotations or pathlib.
"""

import hashlib
import os
import subprocess
import sys

MINIMUM = (3, 11)
INPUTS = ("pyproject.toml", "constraints.txt")
ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
VENV = os.path.join(ROOT, ".venv")
PYTHON = os.path.join(VENV, r"Scripts\python.exe" if os.name == "nt" else "bin/python")

# What the last finished install was made from, and whether one was stopped part of the way.
STAMP = os.path.join(VENV, "agentscratch-stamp")
UNFINISHED = os.path.join(VENV, "agentscratch-unfinished")

TOO_OLD = """\
agentscratch needs Python %d.%d or newer, but %s is Python %d.%d.
Install a newer one (https://www.python.org/downloads/) and name it, for example:
    make learn PYTHON=python3.13"""

NO_VENV = """\
%s cannot make a virtual environment: it has no venv or ensurepip module.
On Debian and Ubuntu they are a separate package. Install it, then try again:
    sudo apt install python%d.%d-venv"""


def runs(python, code):
    """Does `python` exist, and run `code` without an error?"""
    try:
        with open(os.devnull, "w") as quiet:
            return subprocess.call([python, "-c", code], stdout=quiet, stderr=quiet) == 0
    except OSError:
        return False


def read(path):
    try:
        with open(path, "rb") as file:
            return file.read()
    except EnvironmentError:
        return b""


def write(path, content):
    with open(path, "wb") as file:
        file.write(content)


def digest(content):
    return hashlib.sha256(content).hexdigest().encode()


def create():
    """Make an empty environment in place of whatever is there."""
    version = tuple(sys.version_info[:2])
    if version < MINIMUM:
        sys.exit(TOO_OLD % (MINIMUM + (sys.executable,) + version))
    if not runs(sys.executable, "import venv, ensurepip"):
        sys.exit(NO_VENV % ((sys.executable,) + version))
    if subprocess.call([sys.executable, "-m", "venv", "--clear", VENV]):
        sys.exit("Could not create " + VENV + ". The reason is above.")


def install():
    sys.stdout.write("Installing the course into .venv. The first time takes a few minutes.\n")
    sys.stdout.flush()
    command = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    command += ["-c", "constraints.txt", "-e", ".[course,dev]"]
    if os.path.exists(UNFINISHED):
        command.append("--force-reinstall")  # pip takes a half-written package for a whole one.
    write(UNFINISHED, b"")
    if subprocess.call(command, cwd=ROOT):
        sys.exit("The install failed, for the reason above. Run the same command to try again.")
    os.remove(UNFINISHED)


def main():
    place = digest(ROOT if isinstance(ROOT, bytes) else os.fsencode(ROOT))
    stamp = place + digest(b"".join(read(os.path.join(ROOT, name)) for name in INPUTS))
    previous = read(STAMP)
    # An environment's scripts hold its absolute path, so one that has moved cannot be mended.
    moved = previous and not previous.startswith(place)
    probe = "import sys, pip; sys.exit(sys.version_info < (%d, %d))" % MINIMUM
    if moved or not runs(PYTHON, probe):
        create()
    elif previous == stamp and not os.path.exists(UNFINISHED):
        return
    install()
    write(STAMP, stamp)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("\nStopped. Run the same command to finish setting up.")
    except EnvironmentError as error:
        sys.exit("Could not set up .venv: " + str(error))
