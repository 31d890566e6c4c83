"""What the lessons use besides the library: who answers, exercises, and the working folder."""

from agentscratch.course.exercises import expect_error, your_turn
from agentscratch.course.session import Course, start
from agentscratch.course.settings import SettingsError
from agentscratch.course.workshop import Workshop

__all__ = ["Course", "SettingsError", "Workshop", "expect_error", "start", "your_turn"]
