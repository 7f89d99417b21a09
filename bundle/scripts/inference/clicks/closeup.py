"""The click network's channels, for training."""

from ..click_network import KINDS

__all__ = ["KINDS"]
