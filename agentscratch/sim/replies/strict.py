"""Notice a script that does not fit the requests, which would otherwise pass for a finished run.

Each mistake is refused at once, and reported again at the end, because the code under test may
well catch the error.
"""

from collections.abc import Mapping

from agentscratch.sim.replies.script import Policy, RanOut, Reply, Say, blocks_in
from agentscratch.sim.replies.view import View


class ScriptError(Exception):
    "A strict simulator has no fitting reply."


def check_reply(reply: Reply, said: Say, view: View) -> None:
    "Raise if `reply`, which came to `said`, is past its script's end or calls an unknown tool."
    if isinstance(reply, RanOut):
        raise ScriptError(reply)
    for block in blocks_in(said):
        if block["type"] == "tool_use" and block["name"] not in view.tools:
            offered = ", ".join(view.tools) or "no tools"
            raise ScriptError(f"A reply calls {block['name']!r}, but the request offers {offered}.")


class Audit:
    "The policies that have answered, by their `id`, and the mistakes so far."

    def __init__(self) -> None:
        self.used: dict[int, Policy] = {}
        self.mistakes: list[str] = []

    def conclude(self, scripts: Mapping[tuple[str, str], Policy]) -> None:
        "Raise if there was a mistake, or if one of `scripts` never answered."
        idle = [prompt for (_, prompt), script in scripts.items() if id(script) not in self.used]
        found = [*self.mistakes, *(f"The script for {prompt!r} was never used." for prompt in idle)]
        if found:
            raise AssertionError("\n".join(["The simulator is strict.", *dict.fromkeys(found)]))
