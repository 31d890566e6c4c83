"""Run commands, with or without a sandbox."""

from agentscratch.coder.shell._environment import SECRET_PATTERNS, clean_env
from agentscratch.coder.shell._scratch import in_scratch
from agentscratch.coder.shell.jobs import Jobs
from agentscratch.coder.shell.process import run_process
from agentscratch.coder.shell.sandbox import why_no_sandbox
from agentscratch.coder.shell.tool import LAUNCHER, obeys_launcher, shell_tool

__all__ = [
    "LAUNCHER",
    "SECRET_PATTERNS",
    "Jobs",
    "clean_env",
    "in_scratch",
    "obeys_launcher",
    "run_process",
    "shell_tool",
    "why_no_sandbox",
]
