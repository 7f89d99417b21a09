"""Serves the bundle with MONAI Label, on loopback. Run it with the Python of `make label`'s environment."""

import argparse
import os
import shutil
import sys
from pathlib import Path

from monailabel.config import settings
from monailabel.main import Main

from dermseg.formats.picture_formats import SUFFIXES

ROOT = Path(__file__).resolve().parents[1]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", type=Path)
parser.add_argument("--port", default="8000")
parser.add_argument("--app", type=Path, default=ROOT / "label-app", help="keeps the weights trained in MONAI Label")
call = parser.parse_args()
if not call.studies.is_dir():
    parser.error(f"{call.studies}: no such folder")

bundle = call.app / "model" / "dermseg"
if not (call.app / "main.py").exists():
    shutil.copytree(Path(sys.prefix, "monailabel", "sample-apps", "monaibundle"), call.app, dirs_exist_ok=True)
for part in ("configs", "scripts"):
    shutil.copytree(ROOT / "bundle" / part, bundle / part, dirs_exist_ok=True)
if not (bundle / "models").exists():
    shutil.copytree(ROOT / "bundle" / "models", bundle / "models", ignore=shutil.ignore_patterns("lite.*", "*.onnx"))

settings.MONAI_LABEL_DATASTORE_FILE_EXT = [f"*{form}" for suffix in SUFFIXES for form in (suffix, suffix.upper())]
# By default any web page that is open in a browser on this machine could read the photos.
settings.MONAI_LABEL_CORS_ORIGINS = [f"http://127.0.0.1:{call.port}"]
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # for its training processes

sys.argv[1:] = ["start_server", "--host", "127.0.0.1", "--port", call.port]
sys.argv += ["--app", str(call.app.absolute()), "--studies", str(call.studies.absolute())]
for key, value in {"models": "dermseg", "zoo_source": "ngc", "sam2": "false"}.items():
    sys.argv += ["--conf", key, value]
Main().run()
