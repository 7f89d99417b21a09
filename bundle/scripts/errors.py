"""The errors that dermseg raises on purpose. Their messages are written for the user."""

import importlib.util
from collections.abc import Callable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class DermsegError(ValueError):
    """A photo, mask, dataset or model cannot be used. The message names the file and the cause.

    Examples
    --------
    >>> try:
    ...     dermseg.segment("missing.jpg")
    ... except dermseg.DermsegError as error:
    ...     print("missing.jpg" in str(error))
    True
    """


class UsageError(DermsegError):
    """The call itself is wrong: an option, a path, or a missing extra."""


class NothingThere(UsageError):
    """No lesion lies at the point that a person gave."""


def attempting(work: Callable[[Item], Result]) -> Callable[[Item], Result | DermsegError]:
    """`work`, changed to return a DermsegError and not raise it, so that one bad photo does not stop the rest."""

    def attempt(item: Item) -> Result | DermsegError:
        try:
            return work(item)
        except DermsegError as error:
            error.__context__ = None  # That and the traceback would keep the photo's pixels alive.
            return error.with_traceback(None)

    return attempt


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if not all(importlib.util.find_spec(module) for module in modules):
        raise UsageError(f'{purpose} needs the [{extra}] extra. In a checkout of dermseg: pip install ".[{extra}]"')


def first_cause(error: BaseException | None, kind: type[BaseException]) -> BaseException | None:
    """MONAI wraps whatever a config's component or a transform raises; this finds it again."""
    seen = set()  # Two errors can be each other's cause.
    while error and not isinstance(error, kind) and id(error) not in seen:
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return error if isinstance(error, kind) else None
