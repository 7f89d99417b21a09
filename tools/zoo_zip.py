"""Builds what the MONAI Model Zoo takes: the bundle's archive, and the list of its large files."""

import argparse
import hashlib
import zipfile
from pathlib import Path

import yaml

from dermseg.storage.model_files import version

BUNDLE = Path(__file__).resolve().parents[1] / "bundle"
CONTENTS = ("LICENSE", "configs/**/*.*", "docs/*.*", "models/*.*", "scripts/**/*.*")
LARGE = 1_000_000  # bytes

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--url", default="ADDRESS", help="where you will publish the large files")
call = parser.parse_args()

paths = sorted(path for pattern in CONTENTS for path in BUNDLE.glob(pattern) if "__pycache__" not in path.parts)
large_files = [
    {
        "path": path.relative_to(BUNDLE).as_posix(),
        "url": f"{call.url.rstrip('/')}/{path.name}",
        "hash_val": hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest(),
        "hash_type": "md5",
    }
    for path in paths
    if path.stat().st_size > LARGE
]
call.folder.mkdir(parents=True, exist_ok=True)
listing, target = call.folder / "large_files.yml", call.folder / f"dermseg_v{version()}.zip"
listing.write_text(yaml.safe_dump({"large_files": large_files}, sort_keys=False))
with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
    for path in paths:
        archive.write(path, Path("dermseg", path.relative_to(BUNDLE)))
print(target, listing, sep="\n")
if call.url == parser.get_default("url"):
    print(f"Publish the files that {listing.name} lists, and put their address in place of {call.url}")
