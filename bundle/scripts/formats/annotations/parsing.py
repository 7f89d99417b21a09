"""Parses an annotation file by its suffix, and turns any fault in it into an error that names the file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ...errors import DermsegError
from ..limits import check_file_size


def parsed(path: Path) -> Any:
    """A file that is not JSON, XML or YAML gives its lines."""
    check_file_size(path.stat().st_size)
    suffix, content = path.suffix.lower(), path.read_bytes()
    if suffix in (".json", ".geojson"):
        return json.loads(content)
    if suffix == ".xml":
        return ElementTree.fromstring(content)
    if suffix in (".yaml", ".yml"):
        import yaml

        return yaml.safe_load(content)
    return content.decode("utf-8-sig", "replace").splitlines()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except DermsegError as error:
        raise DermsegError(f"{path}: {error}") from None
    except OSError as error:
        raise DermsegError(f"{path}: {error.strerror}") from None
    except KeyError as error:
        raise DermsegError(f"{path}: an entry lacks {error}") from None
    except RecursionError:
        raise DermsegError(f"{path}: it is nested too deeply; the limit is 100 levels") from None
    except Exception as error:  # A value of the wrong type raises all kinds of errors.
        raise DermsegError(f"{path}: damaged or cut off ({error})") from None
