"""Courses, people, and who may see what."""
