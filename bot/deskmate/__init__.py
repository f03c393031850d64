"""A course assistant that answers from the documents and shows the page."""

import os

# ONNX Runtime starts a thread that reports to Microsoft, and only this variable, set before its import, prevents that.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
