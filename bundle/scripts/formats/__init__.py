"""Reads and writes photos, masks and polygon files: one module a format."""
