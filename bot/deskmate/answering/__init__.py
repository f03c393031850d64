"""Answers a question. `Pipeline.steps` in pipeline.py is the whole path, and each step has a file."""
