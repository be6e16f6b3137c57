"""Simulated exams, for training, the demo and the tests."""
