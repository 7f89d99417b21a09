"""A fold of training, or a shard of predicting, is written as K/N."""

import re

from .errors import UsageError


def parse_part(text: str, kind: str) -> tuple[int, int]:
    """Reads the K/N of a fold or a shard."""
    found = re.fullmatch(r"(\d+)/(\d+)", str(text))
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"a {kind} is K/N with K from 1 to N, such as 2/5, not {text}")
    return int(found[1]), int(found[2])
