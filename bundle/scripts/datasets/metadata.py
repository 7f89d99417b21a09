from .tables import rows_for

__all__ = ["rows_for"]
