"""The smallest lesion that a user wants listed. The command line imports this, so it must not import NumPy."""

import math
import re
from dataclasses import dataclass

from ..errors import DermsegError, UsageError

FORM = re.compile(r"\s*(?P<number>\d+\.?\d*|\.\d+)\s*(?P<unit>mm|px)?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class MinSize:
    """A diameter. Without a unit, it is in millimetres for a photo that has a scale, and in pixels for any other."""

    value: float
    unit: str = ""  # "mm", "px" or ""

    @classmethod
    def parse(cls, given: "str | float | MinSize") -> "MinSize":
        if isinstance(given, MinSize):
            return given
        if not isinstance(given, str) and 0 <= given < math.inf:
            return cls(float(given))
        found = FORM.fullmatch(str(given))
        if not found:
            raise UsageError(f"the minimum size must be a diameter such as 2mm or 12px, not {given!r}")
        return cls(float(found["number"]), (found["unit"] or "").lower())

    def __str__(self) -> str:
        return f"{self.value:g}{self.unit}"

    def in_pixels(self, mm_per_pixel: float | None) -> float:
        if mm_per_pixel and self.unit != "px":
            return self.value / mm_per_pixel
        if self.unit == "mm" and self.value:
            raise DermsegError(f"the minimum size is {self}, but the photo has no scale; give a scale, or a size in px")
        return self.value
