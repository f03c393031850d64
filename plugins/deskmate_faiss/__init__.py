"""Locality-sensitive hashing and product quantization, through faiss."""
