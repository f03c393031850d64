"""Finds the installed plugins, keeps each course's switches and settings for them, and runs them under a deadline.

What a plugin may import is in `deskmate.plugin`.
"""
