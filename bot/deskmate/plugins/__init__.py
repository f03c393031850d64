"""Runs what plugins add to a course: their commands, tools, checks and jobs, each under a deadline."""
