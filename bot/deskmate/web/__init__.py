"""The staff's web pages, and the HTTP API."""
