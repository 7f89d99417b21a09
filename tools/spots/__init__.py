"""Trains `spots`, the network that finds every small lesion in a wide photo, on made-up scenes."""
