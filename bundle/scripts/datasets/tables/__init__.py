"""Users' tables and lists of splits, joined to a dataset's rows."""

from .photo_rows import rows_for, user_columns, with_table

__all__ = ["rows_for", "user_columns", "with_table"]
