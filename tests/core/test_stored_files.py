"""The atomic writer, the lock, the append-only log and the check of records."""

import errno
import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

import pytest

from agentscratch._runtime.logfile import LogFile, encode
from agentscratch._runtime.records import check_fields, check_record
from agentscratch._runtime.storage import locked, staged, write_whole


def mode(path):
    return path.stat().st_mode & 0o777


def test_writers_under_the_lock_lose_nothing_and_all_is_private(tmp_path):
    path = tmp_path / "data" / "count"

    def add(_):
        with locked(path):
            write_whole(path, (path.read_bytes() if path.exists() else b"") + b"x")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(20)))
    assert path.read_bytes() == b"x" * 20
    assert {p.name: mode(p) for p in path.parent.iterdir()} == {"count": 0o600, "count.lock": 0o600}
    assert mode(path.parent) == 0o700


def test_a_staged_file_changes_nothing_until_it_is_renamed(tmp_path):
    (path := tmp_path / "a").write_bytes(b"old")
    with staged(path, b"new", None) as temporary:
        assert temporary.read_bytes() == b"new" and mode(temporary) == mode(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


def test_a_record_is_one_line_and_comes_back_unchanged():
    awkward = {"text": "two\nlines, é and \udcff", "more": {"\udcff": 1}}
    assert encode(awkward).count(b"\n") == 1 and json.loads(encode(awkward)) == awkward
    check_record(awkward, {"text": str | list, "more": dict[str, int]})
    check_record(awkward, {"text": str})


def test_a_log_has_one_writer_and_keeps_only_whole_records(tmp_path, monkeypatch):
    def half(descriptor, data, at):
        os.write(descriptor, data[:2])
        raise OSError(errno.ENOSPC, "No space left")

    (path := tmp_path / "log").write_bytes(b'{"n":1}\n{"n')
    with closing(LogFile(path, "old", 0o600)) as log:
        with pytest.raises(BlockingIOError):
            LogFile(path, "either", 0o600)
        log.keep(7)
        log.append(encode({"n": 2}), durable=True)
        os.lseek(log._file.fileno(), 0, os.SEEK_END)
        monkeypatch.setattr(os, "pwrite", half)
        with pytest.raises(OSError, match="No space"):
            log.append(encode({"n": 3}), durable=True)
    assert path.read_bytes() == b'{"n":1}\n{"n":2}\n'
    with pytest.raises(FileExistsError):
        LogFile(path, "new", 0o600)
    with pytest.raises(FileNotFoundError):
        LogFile(tmp_path / "other", "old", 0o600)


@dataclass(frozen=True)
class Job:
    enabled: bool = True
    timeout: float = 30
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self):
        check_fields(self)


@pytest.mark.parametrize(
    "wrong, complaint",
    [
        ({"enabled": "hunter2"}, "enabled: Input should be a valid boolean."),
        ({"args": "hunter2"}, 'args: It must be a list, such as ["a", "b"].'),
        ({"timeout": 0}, "timeout must be a number of seconds above 0, not 0."),
    ],
)
def test_a_wrong_field_is_named(wrong, complaint):
    with pytest.raises(ValueError) as raised:
        Job(**wrong)
    assert str(raised.value) == complaint


def test_a_checked_record_is_out_of_its_callers_reach():
    job = Job(args=(args := ["-v"]), env=(env := {"A": "1"}))
    args.clear(), env.clear()
    assert (job.args, job.env) == (("-v",), {"A": "1"})


@pytest.mark.parametrize("record", [[], {}, {"at": "1"}, {"at": True}])
def test_a_stored_record_needs_its_fields(record):
    with pytest.raises(ValueError, match="^at: "):
        check_record(record, {"at": int})
