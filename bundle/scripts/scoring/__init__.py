"""Scores, curves and the report. Nothing here imports torch or monai."""
