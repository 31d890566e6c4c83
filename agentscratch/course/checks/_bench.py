"""What the checks share: a scripted model, a keyboard, and short ways to write messages."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from copy import deepcopy
from itertools import count
from pathlib import Path
from typing import Any, Self

from agentscratch.client import Reply, Usage
from agentscratch.course.exercises import Check, Wrong
from agentscratch.sim import Simulator, lint

Json = dict[str, Any]
THINKING = {"type": "thinking", "thinking": "Hmm.", "signature": "signed"}
_ids = count(1)


def user(content: object) -> Json:
    return {"role": "user", "content": content}


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def call(tool: str, /, **arguments: object) -> Json:
    return {"type": "tool_use", "id": f"call_{next(_ids)}", "name": tool, "input": arguments}


def step(asked: Json, output: str, *before: Json) -> list[Json]:
    result = {"type": "tool_result", "tool_use_id": asked["id"], "content": output}
    return [{"role": "assistant", "content": [*before, asked]}, user([result])]


def reply(*blocks: Json | str, stop: str = "", tokens: int = 10) -> Reply:
    content = [text(block) if isinstance(block, str) else block for block in blocks]
    calls = any(block["type"] == "tool_use" for block in content)
    usage = Usage(input_tokens=1, cache_read_input_tokens=tokens - 1)
    return Reply(content, stop or ("tool_use" if calls else "end_turn"), usage)


def write(files: dict[str, str | bytes]) -> None:
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def sendable(history: list[Json], rule: str) -> None:
    if problems := lint({"messages": [*history, user("And now?")]}):
        raise Wrong(f"{rule}\n  The API would say: {problems[0].message}")


class Script:
    "A model that gives its replies in turn, or raises them, and refuses what the API would."

    def __init__(self, *replies: Reply | BaseException) -> None:
        self.replies = list(replies)
        self.requests: list[Json] = []

    def __call__(self, messages: list[Json], system: str = "", tools: Any = ()) -> Reply:
        self.requests.append(deepcopy({"messages": messages, "system": system, "tools": tools}))
        if problems := lint({"messages": messages}):
            raise Wrong(f"The API would refuse that history: {problems[0].message}")
        if not self.replies:
            raise Wrong(f"The model was called {len(self.requests)} times, which is too many here.")
        if isinstance(answer := self.replies.pop(0), BaseException):
            raise answer
        return answer

    @property
    def results(self) -> list[Json]:
        "The results that came with the latest request."
        return list(self.requests[-1]["messages"][-1]["content"])


class Bench(Check):
    "A `Check` with a simulator, and lines for `input` to read."

    def __enter__(self) -> Self:
        self.sim = Simulator().start()
        self.types()
        return self

    def __exit__(self, *error: object) -> None:
        self.sim.close()

    @contextmanager
    def raises(self, kind: type[BaseException], rule: str, saying: str = "") -> Iterator[None]:
        "A ValueError or RuntimeError must also have a message, with `saying` in it."
        with super().raises(kind, rule):
            try:
                yield
            except NotImplementedError:
                raise
            except kind as error:
                if kind in (ValueError, RuntimeError):
                    self.that(str(error), error, f"{rule} Give it a message that says why.")
                    self.that(saying in str(error), error, f"{rule} Here, mention {saying!r}.")
                raise

    def types(self, *lines: str | BaseException) -> Callable[[str], str]:
        self._lines: list[str | BaseException] = [*lines, *[EOFError()] * 5]
        self.questions: list[str] = []
        return self.keyboard

    def keyboard(self, question: str = "") -> str:
        self.questions.append(question)
        if not self._lines:
            raise Wrong("The input has ended (EOFError), and your code keeps on asking for more.")
        if isinstance(line := self._lines.pop(0), BaseException):
            raise line
        return line

    @contextmanager
    def screen(self) -> Iterator[io.StringIO]:
        with redirect_stdout(printed := io.StringIO()), redirect_stderr(printed):
            yield printed
