"""Builds the archive that the MONAI Model Zoo takes: python tools/zoo_zip.py FOLDER"""

import sys
import zipfile
from pathlib import Path

from dermseg.storage.models import version

BUNDLE = Path(__file__).resolve().parents[1] / "bundle"
CONTENTS = ("LICENSE", "configs/**/*.*", "docs/*.*", "models/*.*", "scripts/**/*.py", "scripts/reports/*.*s")

target = Path(sys.argv[1]) / f"dermseg_v{version()}.zip"
target.parent.mkdir(parents=True, exist_ok=True)
with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
    for path in sorted(path for pattern in CONTENTS for path in BUNDLE.glob(pattern)):
        archive.write(path, Path("dermseg", path.relative_to(BUNDLE)))
print(target)
