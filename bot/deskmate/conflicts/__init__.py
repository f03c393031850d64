"""Finds where a course's documents contradict each other, and keeps what staff decide about it.

statements.py reads the lines that could clash, compare.py judges a pair of them, and finding.py goes through the
documents. documents/corrections.py applies staff's picks to whatever is read for an answer.
"""
