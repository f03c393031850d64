"""Runs the models: the chat engine, the small encoders, their download and conversion, and the registry."""
