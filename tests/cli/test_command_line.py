import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import agentscratch
from agentscratch import cli
from agentscratch.cli.main import app


def command(*arguments, cwd, python_options=()):
    return subprocess.run(
        [sys.executable, *python_options, "-m", "agentscratch", *arguments],
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_version(tmp_path):
    assert command("--version", cwd=tmp_path).stdout == f"agentscratch {agentscratch.__version__}\n"


def test_help_imports_nothing_heavy(tmp_path):
    done = command("--help", cwd=tmp_path, python_options=["-X", "importtime"])
    assert all(name in done.stdout for name in ("learn", "demo", "sim", "lint"))
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    parts = ("sim", "course", "coder", "grader", "evals", "views", "local")
    heavy = {"anthropic", "genai_prices", "jupyterlab", *(f"agentscratch.{p}" for p in parts)}
    assert not imported & heavy


def test_each_command_is_the_module_of_its_name():
    modules = {path.stem for path in Path(cli.__file__).parent.glob("[!_]*.py")}
    assert set(typer.main.get_command(app).commands) == modules - {"main"}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["lern"], "lern"),
        (["sim", "--port", "70000"], "65535"),
        (["lint"], "FILE"),
        (["lint", "missing.json"], "missing.json"),
        (["learn", "my", "course"], "quotes"),
        (["learn", "--copy-only", "a-file/below"], "a-file"),
    ],
)
def test_a_mistake_gets_a_sentence(tmp_path, arguments, said):
    (tmp_path / "a-file").touch()
    done = command(*arguments, cwd=tmp_path)
    assert done.returncode != 0
    assert said in done.stdout + done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--port 9000 --no-browser", (None, True, ["--no-browser", "--port=9000"])),
        ("here --copy-only", (Path("here"), False, [])),
        ("here -- --ip 127.0.0.1", (Path("here"), True, ["--ip", "127.0.0.1"])),
        ("-- --ip 127.0.0.1", (None, True, ["--ip", "127.0.0.1"])),
    ],
)
def test_learn_passes_on_its_options_and_exit_code(monkeypatch, arguments, expected):
    calls = []

    def learn(folder, *, launch, options):
        calls.append((folder, launch, options))
        return 7

    monkeypatch.setattr("agentscratch.cli.learn.learn", learn)
    assert CliRunner().invoke(app, ["learn", *arguments.split()]).exit_code == 7
    assert calls == [expected]
