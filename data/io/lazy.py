"""A sequence whose items are read when they are asked for."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, overload

_TURN = threading.RLock()  # `keys` may be a user's own reader, which two threads must not share


class Lazy[T](Sequence[T]):
    """`Lazy(read, keys)[i]` is `read(keys[i])`. It pickles if both do, as loader workers need."""

    def __init__(self, read: Callable[[Any], T], keys: Sequence[Any]) -> None:
        self.read = read
        self.keys = keys

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[T]:
        return map(self.read, self.keys)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> "Lazy[T]": ...
    def __getitem__(self, index: int | slice) -> "T | Lazy[T]":
        if isinstance(index, slice):
            return Lazy(self.read, self.keys[index])
        with _TURN:
            key = self.keys[index]
        return self.read(key)
