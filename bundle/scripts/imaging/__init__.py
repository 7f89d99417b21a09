"""Geometry, regions and measures: arrays in, arrays out."""
