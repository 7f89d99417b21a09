"""Fits a finished model to some masks, without torch: its confidence, and how tight it draws."""
