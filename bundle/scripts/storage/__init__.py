"""Atomic writes, locks, the journal, tables and model descriptions."""
