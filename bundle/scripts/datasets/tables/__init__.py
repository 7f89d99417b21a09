"""Users' tables and lists of splits, joined to a dataset's photos."""

from ..columns import check_headings
from .photo_rows import join_table, rows_for, user_columns, with_table
from .table_reading import typed_headings

__all__ = ["check_headings", "join_table", "rows_for", "typed_headings", "user_columns", "with_table"]
