"""JSON Lines that say what is being measured, what was started and how it ended."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from agentscratch._runtime.logfile import LogFile, encode
from agentscratch._runtime.records import check_fields, check_record
from agentscratch.evals.tasks import EvalError

FORMAT = 1
Record = dict[str, Any]
Key = tuple[str, str, int]  # a setup, a task and a trial's number


@dataclass(frozen=True)
class Trial:
    "One attempt at one task. `passed` is `None` if it could not be scored."

    setup: str
    task: str
    number: int
    passed: bool | None
    stop: str
    detail: str
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    seconds: float = 0

    @property
    def key(self) -> Key:
        return self.setup, self.task, self.number


_KEY = {"setup": str, "task": str, "number": int}
_KINDS: dict[str, Record] = {
    "plan": {"trials": int},
    "started": _KEY | {"held": float},
    "trial": _KEY,
}


# Money is written down before it can be spent. A `started` record holds the most that its trial may
# cost, and the `trial` record replaces that with the real figure. If a kill comes between them,
# nobody knows what was spent, so the whole amount stays on the bill.
@dataclass
class Tally:
    "What the records so far add up to."

    design: Record  # the setups and the tasks' digests
    planned: int = 0  # trials of each task, for each setup
    trials: dict[Key, Trial] = field(default_factory=dict)  # the latest attempt at each
    held: dict[Key, float] = field(default_factory=dict)
    spent: float = 0
    lost: float = 0  # held for trials that never reported

    def add(self, record: Record) -> None:
        check_record(record, _KINDS[record["type"]])
        if record["type"] == "plan":
            self.planned = max([record["trials"], *(key[2] for key in self.trials)])
            return
        key = record["setup"], record["task"], record["number"]
        if key[0] not in self.design["setups"] or key[1] not in self.design["tasks"]:
            raise KeyError(key)
        if record["type"] == "started":
            self.lost += self.held.get(key, 0)
            self.held[key] = record["held"]
        else:
            known = {each.name: record[each.name] for each in fields(Trial) if each.name in record}
            check_fields(trial := Trial(**known))
            self.trials[key] = trial
            held = self.held.pop(key, 0)
            self.lost += held if trial.cost is None else 0
            self.spent += trial.cost or 0

    @property
    def unaccounted(self) -> float:
        return self.lost + sum(self.held.values())


# A kill can leave half a line at the end, which we ignore. Damage anywhere else is an error.
def tally_of(data: bytes, path: Path) -> Tally:
    tally = None
    for number, line in enumerate(data.split(b"\n")[:-1], 1):
        try:
            record = json.loads(line)
            if tally:
                tally.add(record)
            elif record["agentscratch_eval"] > FORMAT:
                raise EvalError(f"{path} has a newer format. Upgrade agentscratch to read it.")
            else:
                tally = Tally({part: dict(record[part]) for part in ("setups", "tasks")})
        except (ValueError, LookupError, TypeError):
            if tally:
                raise EvalError(f"Line {number} of {path} is damaged.") from None
            break
    if not tally:
        raise EvalError(f"{path} is not a results file. Choose another name.")
    return tally


def differences(old: Any, new: Any, path: str = "") -> list[str]:
    "Where two nests of dicts differ."
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [path.lstrip(".")]
    return [d for k in old | new for d in differences(old.get(k), new.get(k), f"{path}.{k}")]


# One evaluation at a time may write a file, and only if it measures the same thing as the last.
@contextmanager
def recording(
    path: Path | None, design: Record
) -> Iterator[tuple[Tally, Callable[[Record], None]]]:
    "The tally of the file at `path`, and a function that adds a record to both."
    if path is None:
        yield (tally := Tally(design)), tally.add
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = LogFile(path, "either", 0o666)
    except BlockingIOError:
        raise EvalError(f"Another evaluation is writing {path}.") from None

    def write(record: Record) -> None:
        try:
            file.append(encode(record), durable=True)
        except OSError as error:
            raise EvalError(f"Cannot write {path}: {error.strerror or error}.") from error

    def add(record: Record) -> None:
        write(record)
        tally.add(record)

    with closing(file):
        if not file.size:
            write({"agentscratch_eval": FORMAT} | design)
        tally = tally_of(data := path.read_bytes(), path)
        if changed := differences(tally.design, design):
            raise EvalError(
                f"{path} holds a different evaluation. These differ: {', '.join(changed[:5])}"
                f"{' and more' * (len(changed) > 5)}. Choose another results file."
            )
        file.keep(data.rindex(b"\n") + 1)
        yield tally, add
