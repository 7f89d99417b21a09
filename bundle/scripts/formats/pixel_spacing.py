"""The size of a pixel, where a DICOM or NIfTI file really states one."""

import math

# Cameras and converters write these resolutions, in dots per inch, without knowing how large the subject is.
PRINT_RESOLUTIONS = (72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 314, 350, 600)


def real_spacing(rows: float, columns: float, mm_per_unit: float = 1) -> tuple[float, float] | None:
    """Millimetres between rows and between columns, or None for a placeholder, such as 1 x 1 or 72 dpi."""
    spacing = rows * mm_per_unit, columns * mm_per_unit
    if 1 in (rows, columns) or not all(0 < length < 1 for length in spacing):
        return None
    is_for_print = (any(math.isclose(mm, 25.4 / dpi, rel_tol=0.002) for dpi in PRINT_RESOLUTIONS) for mm in spacing)
    return None if all(is_for_print) else spacing
