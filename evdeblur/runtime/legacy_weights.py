"""The files that `torch.save` wrote before PyTorch 1.6, read without running code.

Many released weights have this format, those of LPIPS among them, and torch 2.16 opens it only by
unpickling freely. A file holds five pickles: a magic number, a version, facts about the system,
the content, and the keys of the storages. Each storage follows, as its length and its numbers.
"""

import os
import pickle
from collections import Counter, OrderedDict
from io import BufferedReader
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

_MAGIC = pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)

_PLAIN: dict[str, Any] = {
    "collections.OrderedDict": OrderedDict,
    "collections.Counter": Counter,
    "__builtin__.set": set,
    "torch.DoubleStorage": torch.float64,
    "torch.FloatStorage": torch.float32,
    "torch.HalfStorage": torch.float16,
    "torch.BFloat16Storage": torch.bfloat16,
    "torch.LongStorage": torch.int64,
    "torch.IntStorage": torch.int32,
    "torch.ShortStorage": torch.int16,
    "torch.CharStorage": torch.int8,
    "torch.ByteStorage": torch.uint8,
    "torch.BoolStorage": torch.bool,
}


def is_legacy(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read_legacy(path: Path) -> Any:
    """As `torch.load` to the CPU. Anything but tensors and plain data is an UnpicklingError."""
    with path.open("rb") as file:
        file.seek(len(_MAGIC))
        _Unpickler(file).load()  # the version
        _Unpickler(file).load()  # the system; the numbers are little-endian on all
        unpickler = _Unpickler(file)
        content = unpickler.load()
        keys = _Unpickler(file).load()
        if sorted(keys) != sorted(unpickler.storages):
            raise pickle.UnpicklingError("the listed storages are not those of the tensors")
        for key in keys:
            _fill(unpickler.storages[key], file)
    return content


def _fill(storage: Tensor, file: BufferedReader) -> None:
    length = int.from_bytes(file.read(8), "little")
    filled = file.readinto(storage.view(torch.uint8).numpy().data)
    if length != len(storage) or filled != storage.nbytes:
        raise pickle.UnpicklingError("a storage is not whole")


class _Unpickler(pickle.Unpickler):
    """Its tensors are views of `storages`, which are still to be filled."""

    def __init__(self, file: BufferedReader) -> None:
        super().__init__(file, encoding="utf-8")
        self.storages: dict[str, Tensor] = {}
        self.bytes_left = os.fstat(file.fileno()).st_size

    def find_class(self, module: str, name: str) -> Any:
        full_name = f"{module}.{name}"
        if full_name in ("torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2"):
            return self._tensor
        if full_name == "torch._utils._rebuild_parameter":
            return self._parameter
        if full_name not in _PLAIN:
            raise pickle.UnpicklingError(f"{full_name} is not plain data")
        return _PLAIN[full_name]

    def persistent_load(self, saved: Any) -> Tensor:
        _, dtype, key, _device, length, view = saved
        if key not in self.storages:
            self.bytes_left -= length * dtype.itemsize
            if self.bytes_left < 0:
                raise pickle.UnpicklingError("the storages are larger than the file")
            self.storages[key] = torch.zeros(length, dtype=dtype, device="cpu")
        if view is None:
            return self.storages[key]
        _, start, length = view
        return self.storages[key][start : start + length]

    def _tensor(self, storage: Tensor, offset: int, size: Any, stride: Any, *_: object) -> Tensor:
        return storage.as_strided(size, stride, storage.storage_offset() + offset)

    def _parameter(self, tensor: Tensor, *_: object) -> Tensor:
        return tensor
