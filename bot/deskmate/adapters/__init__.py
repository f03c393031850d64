"""Platform in, platform out; no decisions."""
