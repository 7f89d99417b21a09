from ..imaging.bending import Kind
from ..imaging.windows import canvas_of as widened
from ..imaging.windows import spanning

__all__ = ["Kind", "spanning", "widened"]
