"""Finds the passages and lines that answer a question: retrieval, reranking and excerpts."""
