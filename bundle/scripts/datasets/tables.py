"""A user's table, joined to a dataset's rows."""

from collections.abc import Sequence

from .classes import MASK_COLUMNS, NAME_COLUMNS
from .metadata import rows_for, with_table
from .truth import Truth

__all__ = ["rows_for", "user_columns", "with_table"]


def user_columns(rows: Sequence[Truth]) -> list[str]:
    """The columns that the user's tables add to the rows, without those that name files."""
    columns = dict.fromkeys(column for row in rows for column in row.columns)
    return [column for column in columns if column not in (*NAME_COLUMNS, *MASK_COLUMNS)]
