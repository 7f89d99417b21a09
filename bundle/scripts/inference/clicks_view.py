from .clicks.closeup import KINDS, PEAK, REACH
from .clicks.closeup import Closeup as View

__all__ = ["KINDS", "PEAK", "REACH", "View"]
