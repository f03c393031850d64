"""Gaps: what students asked and got no good answer to, grouped by meaning.

grouping.py decides which questions belong together. upkeep.py stores that, and takes out the questions that the
documents or staff have answered since. listing.py reads the list, and runs no model.
"""
