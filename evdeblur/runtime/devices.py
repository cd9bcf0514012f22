"""Choosing the device and precision, and describing them."""

import ctypes
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import torch

from evdeblur.data.errors import UserError

from .gpus import unusable_gpu


def choose_device(name: str = "auto") -> torch.device:
    """CUDA, else MPS, else the CPU. Under torchrun each process takes its own GPU."""
    own = int(os.environ.get("LOCAL_RANK", "0"))
    problem = unusable_gpu(own) if name == "auto" else None
    if problem:
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:  # the other nodes may have chosen their GPUs
            raise UserError(f"{problem}\nTo use the CPU all the same, give device=cpu.")
        print(f"{problem}\nUsing the CPU.", file=sys.stderr)
        name = "cpu"
    if name == "auto":
        name = _best_kind()
    kind, _, number = name.partition(":")
    if kind == "cuda" and (number or "0").isdigit():
        index = int(number or own)
        if problem := unusable_gpu(index):
            raise UserError(problem)
        if index >= torch.cuda.device_count():
            raise UserError(
                f"The device is cuda:{index}, but torch sees {torch.cuda.device_count()} GPU(s). "
                "Choose the device cpu, or start one process for each GPU."
            )
        torch.cuda.set_device(index)
        return torch.device("cuda", index)
    if name == "cpu" or (name == "mps" and torch.backends.mps.is_available()):
        return torch.device(name)
    raise UserError(f"The device {name!r} is not available here. Choose auto, cpu, cuda or mps.")


def _best_kind() -> str:
    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available():
        return "mps"
    return "cpu"


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is 16-bit only where the hardware computes in it; emulation is slower than float32."""
    if precision in ("float32", "bfloat16", "float16"):
        return getattr(torch, precision)
    if precision != "auto":
        raise UserError(
            f"The precision must be auto, float32, bfloat16 or float16, not {precision!r}."
        )
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        if major >= 8:
            return torch.bfloat16
        if major == 7:
            return torch.float16
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        if features.get("avx512_bf16") or features.get("amx_bf16"):
            return torch.bfloat16
    return torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> AbstractContextManager[object]:
    mixed = dtype != torch.float32
    if mixed and device.type == "cpu" and "torchvision.ops" in sys.modules:
        _deform_in_float32()
    return torch.autocast(device.type, dtype if mixed else None, enabled=mixed)


def _deform_in_float32() -> None:
    """torchvision's deformable convolution lacks bfloat16, and casts by itself only on CUDA."""
    operator = "torchvision::deform_conv2d"
    if not torch._C._dispatch_has_kernel_for_dispatch_key(operator, "AutocastCPU"):
        torch.library.register_autocast(operator, "cpu", torch.float32)


@contextmanager
def true_float32() -> Iterator[None]:
    """By default, cuDNN rounds the inputs of float32 convolutions to 10 bits.

    A caller's program may have allowed as much for matrix products, or on a CPU.
    """
    backends: Any = torch.backends
    switches = [backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul]
    switches += [backends.mkldnn.conv, backends.mkldnn.rnn, backends.mkldnn.matmul]
    rounding = {s: s.fp32_precision for s in switches if s.fp32_precision in ("tf32", "bf16")}
    older = _older_switch_is_on()
    if older:  # `cudnn.flags`, which a model may use, fails unless it agrees with the newer ones
        backends.cudnn.allow_tf32 = False
    for switch in rounding:
        switch.fp32_precision = "ieee"
    try:
        yield
    finally:
        if older:
            backends.cudnn.allow_tf32 = True
        for switch, precision in rounding.items():
            switch.fp32_precision = "none"  # so that it follows its backend again, if it did
            if switch.fp32_precision != precision:
                switch.fp32_precision = precision


def _older_switch_is_on() -> bool:
    try:
        return bool(torch.backends.cudnn.allow_tf32)
    except RuntimeError:  # the caller's program has moved on to the newer ones
        return False


def convolves_in_tf32() -> bool:
    return torch.backends.cudnn.conv.fp32_precision == "tf32"  # type: ignore[attr-defined]


@contextmanager
def tuned_convolutions() -> Iterator[None]:
    """cuDNN times its kernels for each new shape, which takes seconds, and keeps the fastest."""
    before = torch.backends.cudnn.benchmark
    torch.backends.cudnn.benchmark = before or not torch.are_deterministic_algorithms_enabled()
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


def keep_freed_memory() -> None:
    """Have glibc reuse freed blocks. It would return each tensor and fault it in again.

    The very largest still go back, since the holes that they leave would double the memory in use.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        trim_threshold = -1  # the options' numbers in malloc.h
        mmap_threshold = -3
        if not mallopt(mmap_threshold, 100 << 20):
            mallopt(mmap_threshold, 32 << 20)  # the most that glibc before 2.35 allows
        mallopt(trim_threshold, 2**31 - 1)


def synchronise(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)


def pinned(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """In memory that a GPU copies from by itself, if `device` is one."""
    if device.type != "cuda":
        return tensor
    with torch.cuda.device(device):  # a new thread would otherwise wake GPU 0
        return tensor.pin_memory()


def cpu_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def ranks_here() -> int:
    """Under torchrun, the processes of this node."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def memory_budget(device: torch.device) -> int:
    """The bytes that inference may plan on: most of a GPU's free memory, or half of the host's."""
    if device.type == "cuda":
        return int(0.7 * (torch.cuda.mem_get_info(device)[0] + _spare_in_torch(device)))
    if not hasattr(os, "sysconf"):
        return 4 << 30
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    membership = Path("/proc/self/cgroup")
    if membership.exists():  # containers and Slurm jobs get less
        group = Path("/sys/fs/cgroup" + membership.read_text().split(":")[-1].strip())
        for folder in (group, *group.parents):
            limit = folder / "memory.max"
            if limit.exists():
                text = limit.read_text().strip()
                if text.isdigit():
                    limits.append(int(text))
    return min(limits) // 2


def _spare_in_torch(device: torch.device) -> int:
    """The bytes that torch holds for any new tensor. A graph's pool serves only that graph."""
    return sum(
        segment["total_size"] - segment["allocated_size"]
        for segment in torch.cuda.memory_snapshot()
        if segment["device"] == device.index and tuple(segment["segment_pool_id"]) == (0, 0)
    )


def peak_memory(device: torch.device) -> int | None:
    """The most bytes so far: of a GPU's tensors, or else of the process. Windows does not tell."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    if device.type == "mps":
        return f"{name}, MPS"
    return f"{name}, {torch.get_num_threads()} threads"


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    phrases = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)


def to_channels_last[M: torch.nn.Module](model: M) -> M:
    """Unlike `Module.to`, this leaves a user's 3-D convolutions alone.

    A weight that lies so already keeps its memory, which a CUDA graph may be using.
    """
    for parameter in model.parameters():
        if parameter.ndim == 4:
            moved = parameter.data.to(memory_format=torch.channels_last)
            if moved.stride() != parameter.stride():
                parameter.data = moved
    return model
