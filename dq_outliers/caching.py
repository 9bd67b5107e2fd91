"""An attribute that is computed once, on objects that threads share."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

_Answer = TypeVar("_Answer")


class cached_attribute(cached_property[_Answer]):
    """`cached_property` without the lock that Python 3.11 shares among all instances of a class.

    Threads that work on different columns would queue at that lock.
    """

    def __init__(self, compute: Callable[[Any], _Answer]) -> None:
        super().__init__(compute)
        self.lock = nullcontext()
