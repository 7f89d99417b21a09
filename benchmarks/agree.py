"""Times `agree` on three readers against `score` on two of them, on one core, in CPU time. For Linux.

python benchmarks/agree.py [PHOTOS] [WIDTH]

The masks are the practice set's made-up readers', WIDTH pixels wide (default 320), linked under PHOTOS names (10000).
"""

import os
import sys
import tempfile
from pathlib import Path

from PIL import Image
from study import cost

from dermseg.datasets.practice_set import write_practice_set

DRAWN = 40


def linked_readers(folder: Path, photos: int, width: int) -> list[Path]:
    write_practice_set(folder / "drawn", DRAWN, readers=True)
    readers = []
    for drawn in sorted((folder / "drawn/masks").iterdir()):
        masks = sorted(drawn.iterdir())
        for path in masks:
            smooth = Image.open(path).resize((width, width * 3 // 4), Image.Resampling.BILINEAR)
            smooth.point(lambda level: 255 * (level > 127)).save(path)
        readers.append(folder / drawn.name)
        readers[-1].mkdir()
        for number in range(photos):
            os.link(masks[number % DRAWN], readers[-1] / f"photo_{number}_segmentation.png")
    return readers


def main(photos: int = 10_000, width: int = 320) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        readers = linked_readers(Path(scratch), photos, width)
        print(f"{photos} photos of {width} x {width * 3 // 4}")
        plain = cost("score", "score", *readers[:2])
        full = cost("score -o", "score", *readers[:2], "-o", Path(scratch, "scores"))
        agree = cost("agree", "agree", *readers, "-o", Path(scratch, "agreement"))
    print(f"  agree takes {agree.seconds / plain.seconds:.2f} times score")
    print(f"  and {agree.seconds / full.seconds:.2f} times score -o, which also gives HD95 and a report")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
