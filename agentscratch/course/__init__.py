"""What the lessons use besides the library: who answers, exercises, and the learner's agent."""

from agentscratch.course.exercises import expect_error, your_turn
from agentscratch.course.project import Project
from agentscratch.course.session import Course, start
from agentscratch.course.settings import SettingsError
from agentscratch.course.workbench import copy_source, load_my_agent, show_progress
from agentscratch.course.workshop import Workshop

__all__ = [
    "Course",
    "Project",
    "SettingsError",
    "Workshop",
    "copy_source",
    "expect_error",
    "load_my_agent",
    "show_progress",
    "start",
    "your_turn",
]
