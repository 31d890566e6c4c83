"""`agentscratch lint` and `agentscratch sim`."""

import json
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from sim_helpers import assistant, post, request, result, schema, use, user

from agentscratch.cli.lint import explain
from agentscratch.cli.sim import serve

BROKEN = [user("Un café\u2028"), assistant(use("toolu_07")), user("Well?")]
LAYOUTS = {
    "request": json.dumps(request(*BROKEN), indent=2, ensure_ascii=False),
    "list": json.dumps(BROKEN),
    "messages": json.dumps({"messages": BROKEN}),
    "history": json.dumps({"history": BROKEN}),
    "lines": "\r\n\r\n".join(json.dumps(message, ensure_ascii=False) for message in BROKEN),
    "request lines": f"{json.dumps(request())}\n{json.dumps({'request': request(*BROKEN)})}\n",
    "request list": json.dumps([request(), request(*BROKEN)]),
}


@pytest.fixture
def run(tmp_path, capsys):
    def run(content):
        path = tmp_path / "saved.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return explain(path), *capsys.readouterr()

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_encodings(run, layout, encoding):
    code, out, _ = run(LAYOUTS[layout].encode(encoding))
    assert code == 1
    assert "error at messages.1.content.0 [unanswered-call]" in out and "toolu_07" in out
    assert out.endswith("1 error and no warnings.\n")
    assert ("request 2: " in out) == layout.startswith("request l")


def test_clean_files_and_warnings_exit_with_zero(run):
    clean = "Checked a history of 2 messages: no errors and no warnings.\n"
    assert run([user("Hi"), assistant("Hello.")]) == (0, clean, "")
    code, out, _ = run(request(tools=[schema("a" * 65)]))
    assert code == 0 and "warning at tools.0" in out


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b'{"role": "user", "content": "Hi"}\n{"role": "ass', "line 2"),
        ('["café"]'.encode("cp1252"), "UTF-8"),
        (b"[" * 100_000, "too deep"),
        (b"9" * 5000, "too long"),
        (b"42", "no request or history"),
        (b'{"name": "package"}', "no request or history"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_unreadable_files(run, content, words):
    code, out, err = run(content)
    assert (code, out) == (2, "") and words in err


def test_a_folder_and_a_missing_file(tmp_path, capsys):
    assert explain(tmp_path) == explain(tmp_path / "gone.json") == 2
    assert len(capsys.readouterr().err.splitlines()) == 2


def test_control_characters_are_spelt_out(run):
    _, out, _ = run([user(result("\x1b[2J\x9b\u202e", **{"\x07\r\ud800": 1}))])
    assert "\\x1b[2J" in out and out.replace("\n", "").isprintable()


def test_a_port_that_cannot_be_used(simulator, capsys):
    assert serve(int(simulator.url.rpartition(":")[2])) == serve(70_000) == 2
    busy, invalid = capsys.readouterr().err.splitlines()
    assert "already in use" in busy and "cannot be used" in invalid


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_the_server_runs_until_ctrl_c():
    command = [sys.executable, "-m", "agentscratch", "sim"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            server = SimpleNamespace(url=child.stdout.readline().split()[-1])
            assert post(server, request()).status == 200
            child.send_signal(signal.SIGINT)
            assert child.wait(60) == 0
        finally:
            child.kill()
