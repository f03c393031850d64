"""The console (the staff's web pages) and the HTTP API. A route parses a request, calls a service and renders it."""
