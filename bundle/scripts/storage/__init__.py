"""Atomic writes, locks, tables and model descriptions."""
