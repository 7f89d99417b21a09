"""Derm7pt: files such as train_indexes.csv give each split as row numbers of meta.csv, counted from 0."""

TABLE = "meta.csv"
SPLIT_FILES = {"train_indexes.csv": "train", "valid_indexes.csv": "validation", "test_indexes.csv": "test"}
