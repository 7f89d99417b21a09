import json
from pathlib import Path

from setuptools import setup


def packages(folder: str, name: str) -> list[str]:
    folders = (path.relative_to(folder) for path in Path(folder).glob("**/") if path.name != "__pycache__")
    return [".".join((name, *path.parts)) for path in folders]


setup(
    version=json.loads(Path("bundle/configs/metadata.json").read_bytes())["version"],
    packages=[*packages("bundle/scripts", "dermseg"), *packages("bundle/configs", "dermseg.configs"), "dermseg.models"],
)
