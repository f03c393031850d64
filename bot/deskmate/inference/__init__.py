"""Fetching and converting models, and running the small encoders."""
