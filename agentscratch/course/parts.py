"""The parts of the learner's agent, and how a cell becomes one.

A part is one cell that starts with `%%part NAME`. The learner's cell is exported to `my_agent/`,
and the folded answer below it to `agentscratch/mini/`, by the same function.
"""

import tempfile
from pathlib import Path

import agentscratch
from agentscratch.grader.notebooks import notebook_of

# Each part's lesson and job. A part imports only those above it.
PARTS = {
    "model": ("00_client", "One call to the model"),
    "tools": ("01_tools", "Describing functions to the model, and running its calls"),
    "loop": ("02_loop", "The loop"),
    "agent": ("03_agent", "A conversation, and its reasons to stop"),
    "chat": ("04_coding_agent", "The chat in the terminal"),
    "files": ("05_files", "Reading and editing files"),
    "search": ("06_search", "Finding files and lines"),
    "shell": ("07_shell", "Running commands"),
    "approvals": ("08_approvals", "Asking before a call"),
    "sandbox": ("09_sandbox", "A shell that can change only the project"),
    "prompt": ("10_prompt", "The system prompt"),
    "plan": ("11_planning", "A checklist for a long job"),
    "memory": ("11_planning", "Notes that outlast a conversation"),
    "context": ("12_context", "Compacting a long history"),
    "sessions": ("13_sessions", "Saving a conversation, and resuming it"),
    "undo": ("13_sessions", "Taking back a prompt and its edits"),
    "subagents": ("14_subagents", "An agent as a tool"),
    "skills": ("15_skills", "Instructions that are read when needed"),
    "mcp": ("16_mcp", "Tools from other programs"),
    "hooks": ("17_hooks", "The user's commands around a call"),
    "coder": ("18_assembly", "All the parts, put together"),
    "cli": ("18_assembly", "The command line"),
    "evals": ("19_evals", "Scoring an agent"),
}


def exported(part: str, code: str, notebooks: str = "..") -> str:
    "The module that nbdev makes of a cell. `notebooks` is the way from it to the lessons."
    from nbdev.export import nb_export  # type: ignore[import-untyped]

    lesson, job = PARTS[part]
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch, "course", "lessons", "my_agent")
        notebook = (package / notebooks / f"{lesson}.ipynb").resolve()
        notebook.parent.mkdir(parents=True)
        cell = f'#| export\n"""{job}."""\n\n{code.strip()}'
        notebook.write_text(notebook_of([("code", cell)]), encoding="utf-8")
        nb_export(notebook, package.resolve(), name=part, solo_nb=True)
        return (package / f"{part}.py").read_text(encoding="utf-8")


def starting_files() -> dict[str, bytes]:
    "What `my_agent/` holds before any part is written."
    package = Path(agentscratch.__file__).parent
    starter = sorted(package.glob("course/starter/*.py.txt"))
    files = {f"my_agent/{path.stem}": path.read_bytes() for path in starter}
    for part in PARTS:
        files[f"my_agent/reference/{part}.py"] = (package / "mini" / f"{part}.py").read_bytes()
    return files
