"""Courses and their settings, channels, staff and students, sign-in, and the rule on who may read a document."""
