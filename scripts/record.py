"""Run lessons against the local model, and keep its replies for `course.real_client()` to replay.

    python scripts/record.py [NOTEBOOK ...]

Each request is put to the model once, and whatever it says is kept. Then read the lessons: their
prose discusses the replies, and a new recording may make other mistakes.
"""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any
from unittest.mock import patch

from execnb.shell import CaptureShell

from agentscratch.client import Message, Model, Reply, Schema
from agentscratch.course import Course
from agentscratch.course.replay import FOLDER, FORMAT, digest, reply_of, request_of
from agentscratch.local import LocalModel

NBS = Path(__file__).resolve().parents[1] / "nbs"


def exchanges_of(lesson: Path, model: Model) -> list[dict[str, Any]]:
    exchanges: dict[str, dict[str, Any]] = {}

    def ask(
        messages: list[Message], *, system: str | None = None, tools: Sequence[Schema] = ()
    ) -> Reply:
        request = request_of(messages, system, tools)
        if (key := digest(request)) not in exchanges:
            reply = model(messages, system=system, tools=list(tools))
            exchanges[key] = {"request": request, "reply": asdict(reply)}
        return reply_of(exchanges[key])

    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        patch.object(Course, "real_client", lambda course: ask),
    ):
        CaptureShell().execute(lesson, exc_stop=True)
    return list(exchanges.values())


def main(names: list[str]) -> None:
    lessons = [Path(name).resolve() for name in names] or [
        path for path in sorted(NBS.glob("*.ipynb")) if b"course.real_client()" in path.read_bytes()
    ]
    os.environ |= {"AGENTSCRATCH_LIVE": "false", "AGENTSCRATCH_MODEL": ""}
    with LocalModel() as local:
        for lesson in lessons:
            if exchanges := exchanges_of(lesson, local.client()):
                header = {"format": FORMAT, "model": local.name, "sha256": digest(exchanges)}
                text = json.dumps(header | {"exchanges": exchanges}, indent=1, ensure_ascii=False)
                path = FOLDER / f"{date.today()}_{lesson.stem}.json"
                path.write_text(text + "\n", encoding="utf-8")
                print(f"{lesson.name}: {len(exchanges)} replies, in {path.name}")
    scripts = Path(sysconfig.get_path("scripts"))
    for lesson in lessons:  # so that the saved outputs are the new replies
        subprocess.run([scripts / "nbdev-test", "--save", lesson], check=True)
        subprocess.run([scripts / "nbdev-clean", "--fname", lesson], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
