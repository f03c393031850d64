"""Reads and stores a course's documents, and decides who may see each. search/ searches them.

library.py adds a file: readers/ turn it into blocks, holding/ decides whether to keep it from students, split.py cuts
it into passages, and versions.py stores those with their embeddings.
"""
