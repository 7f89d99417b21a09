"""Finds photo and mask pairs, checks them and splits them. Nothing here imports torch or monai."""
