import json
from pathlib import Path

from setuptools import setup

setup(version=json.loads(Path("bundle/configs/metadata.json").read_bytes())["version"])
