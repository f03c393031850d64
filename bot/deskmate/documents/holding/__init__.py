"""Decides which documents to hold, that is, keep from students until staff publish each by name."""
