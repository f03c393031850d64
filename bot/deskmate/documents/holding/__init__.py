"""Decides which documents are kept from students until staff publish them by name."""
