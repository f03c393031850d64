"""Finds the passages and lines that answer a question.

retrieval.py fetches candidate passages, search.py ranks them, rerank.py ranks the lines within the best, and
excerpts.py joins those into excerpts. Which excerpts become the quote is decided in answering/quote.py.
"""
