"""The document formats that the core reads. Others come from plugins."""
