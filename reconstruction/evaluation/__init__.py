"""Scores on simulated exams, whose truth is known."""
