"""Winograd's minimal filtering (Lavin and Gray, CVPR 2016), for float32 inference on a CPU.

oneDNN's direct convolution already runs at a CPU's peak rate, so only fewer multiplications make
it faster. On 8x8 tiles, a 3x3 convolution needs 5.1 times fewer, and a 5x5 one 6.3 times fewer:

    Y = Aᵀ [ (G g Gᵀ) ⊙ (Bᵀ d B) ] A        for each tile d and kernel g.

Summed over the input channels, the product in brackets is 64 matrix products, which torch does.
The result is the same convolution, up to rounding.
"""

import itertools
import os
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch
from numba import int64, njit, void
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import Tensor
from torch.overrides import TorchFunctionMode

Floats = NDArray[np.float32]

# The interpolation points, with the factor that each one's row of G carries. The eighth is ∞.
_POINTS = torch.tensor([0, 1, -1, 2, -2, 0.5, -0.5], dtype=torch.float64)
_FACTORS = torch.tensor([1, -2 / 9, -2 / 9, 1 / 90, 1 / 90, 32 / 45, 32 / 45], dtype=torch.float64)

LANES = 32  # channels transformed together; a constant, so that the compiler vectorises over it
TILES = 63  # tiles transformed together, which keeps them in the cache
MIN_INPUTS = 64  # with fewer channels, or on a small map, the transforms cost what they save
MIN_PIXELS = 48 * 48


class FastConvolutions(TorchFunctionMode):
    """While this is on, the convolutions that gain from it use Winograd's algorithm."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.conv2d and not kwargs and _gains(*args):
            return convolve(*args[:3])
        return func(*args, **(kwargs or {}))


def _gains(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> bool:
    size = weight.shape[2]
    plain = stride in (1, (1, 1)) and dilation in (1, (1, 1)) and groups == 1 and bias is not None
    return (
        plain
        and weight.shape[2:] in ((3, 3), (5, 5))
        and padding in (size // 2, (size // 2, size // 2))
        and weight.shape[0] >= LANES
        and weight.shape[1] >= MIN_INPUTS
        and (x.ndim, x.shape[1], x.device.type, x.dtype)
        == (4, weight.shape[1], "cpu", torch.float32)
        and x.shape[2] * x.shape[3] >= MIN_PIXELS
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    )


def convolve(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A 3x3 or 5x5 convolution of (B, C, H, W) that keeps the size. The result is channels-last."""
    outputs, inputs, size, _ = weight.shape
    g = torch.cat(
        [_FACTORS[:, None] * _POINTS[:, None] ** torch.arange(size), torch.eye(size)[-1:]]
    )
    kernels = torch.kron(g, g).float() @ weight.permute(2, 3, 1, 0).reshape(size * size, -1)
    kernels = kernels.view(64, inputs, outputs)

    source = x.detach().permute(0, 2, 3, 1).contiguous()  # (B, H, W, C)
    batch, height, width, _ = source.shape
    result, step = torch.empty(batch, height, width, outputs), 9 - size
    count = -(-height // step) * -(-width // step)
    images, targets, offsets = source.numpy(), result.numpy(), bias.detach()
    jobs = queue.SimpleQueue[tuple[int, int] | None]()
    threads = torch.get_num_threads()
    for job in [*itertools.product(range(batch), range(0, count, TILES)), *[None] * threads]:
        jobs.put(job)

    def work(_: int) -> None:
        # One spare tile keeps the 64 planes from lying a power of two apart, on one cache line.
        tiles, products = torch.zeros(64, TILES + 1, inputs), torch.empty(64, TILES + 1, outputs)
        for image, first in iter(jobs.get, None):
            number = min(TILES, count - first)
            _transform_tiles(images[image], tiles.numpy(), first, number, step)
            torch.bmm(tiles, kernels, out=products)
            products[9] += offsets  # the point (1, 1) reaches every pixel with weight 1
            _assemble(products.numpy(), targets[image], first, number, step)

    list(_workers(threads, os.getpid()).map(work, range(threads)))
    return result.permute(0, 3, 1, 2)


@cache
def _workers(count: int, _process: int) -> ThreadPoolExecutor:
    """Threads in which torch uses one core, so that a block of tiles stays in that core's cache."""
    pool, all_started = ThreadPoolExecutor(count), threading.Barrier(count)

    def start(_: int) -> None:
        torch.get_num_threads()  # lets torch set the thread up, which would undo the next line
        torch.set_num_threads(1)
        all_started.wait()

    list(pool.map(start, range(count)))
    torch.set_num_threads(count)  # that also changed the default of threads yet to come
    return pool


@njit(inline="always", fastmath=True)
def _apply_b(d: Floats, out: Floats, start: int, gap: int) -> None:
    """Bᵀ on the eight values that lie `gap` apart, for each lane."""
    f = np.float32
    for i in range(start, start + LANES):
        d0, d1, d2, d3 = d[i], d[i + gap], d[i + 2 * gap], d[i + 3 * gap]
        d4, d5, d6, d7 = d[i + 4 * gap], d[i + 5 * gap], d[i + 6 * gap], d[i + 7 * gap]
        out[i] = d0 - d6 + f(5.25) * (d4 - d2)
        even, odd = d2 + d6 - f(4.25) * d4, d1 + d5 - f(4.25) * d3
        out[i + gap], out[i + 2 * gap] = even + odd, even - odd
        even, odd = d6 + f(0.25) * d2 - f(1.25) * d4, f(0.5) * d1 - f(2.5) * d3 + f(2) * d5
        out[i + 3 * gap], out[i + 4 * gap] = even + odd, even - odd
        even, odd = d6 + f(4) * d2 - f(5) * d4, f(2) * d1 - f(2.5) * d3 + f(0.5) * d5
        out[i + 5 * gap], out[i + 6 * gap] = even + odd, even - odd
        out[i + 7 * gap] = d7 - d1 + f(5.25) * (d3 - d5)


@njit(inline="always", fastmath=True)
def _apply_a(m: Floats, out: Floats, start: int, gap: int, step: int) -> None:
    """Aᵀ likewise. Row k holds the points' k-th powers, and ∞ joins the last of the `step` rows."""
    f = np.float32
    last_of_four = f(step == 4)
    for i in range(start, start + LANES):
        sum1, diff1 = m[i + gap] + m[i + 2 * gap], m[i + gap] - m[i + 2 * gap]
        sum2, diff2 = m[i + 3 * gap] + m[i + 4 * gap], m[i + 3 * gap] - m[i + 4 * gap]
        sum3, diff3 = m[i + 5 * gap] + m[i + 6 * gap], m[i + 5 * gap] - m[i + 6 * gap]
        first, infinity = m[i], m[i + 7 * gap]
        out[i] = first + sum1 + sum2 + sum3
        out[i + gap] = diff1 + f(2) * diff2 + f(1 / 2) * diff3
        out[i + 2 * gap] = sum1 + f(4) * sum2 + f(1 / 4) * sum3
        out[i + 3 * gap] = diff1 + f(8) * diff2 + f(1 / 8) * diff3 + last_of_four * infinity
        out[i + 4 * gap] = sum1 + f(16) * sum2 + f(1 / 16) * sum3
        out[i + 5 * gap] = diff1 + f(32) * diff2 + f(1 / 32) * diff3 + infinity


@intrinsic
def _copy(_context: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
    """target.flat[to : to + LANES] = source.flat[start : start + LANES], as vector moves.

    The compiler would copy number by number, since it cannot rule out that the arrays overlap.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        ends = [
            builder.gep(
                context.make_array(signature.args[k])(context, builder, values[k]).data,
                [values[k + 1]],
            )
            for k in (0, 2)
        ]
        cgutils.raw_memcpy(builder, *ends, context.get_constant(int64, LANES), itemsize=4)

    return void(target, int64, source, int64), generate


@njit(cache=True, nogil=True, fastmath=True)
def _transform_tiles(image: Floats, tiles: Floats, first: int, count: int, step: int) -> None:
    """(H, W, C) -> Bᵀ d B of `count` tiles, as (64, tiles, C)."""
    height, width, channels = image.shape
    a, b = np.zeros(64 * LANES, np.float32), np.zeros(64 * LANES, np.float32)
    zeros = np.zeros(LANES, np.float32)
    for tile in range(count):
        row, column = divmod(first + tile, -(-width // step))
        top, left = row * step - (8 - step) // 2, column * step - (8 - step) // 2
        for group in range(0, channels, LANES):
            low = min(group, channels - LANES)  # the last group overlaps the one before
            for k in range(64):
                y, x = top + k // 8, left + k % 8
                if 0 <= y < height and 0 <= x < width:
                    _copy(a, k * LANES, image, (y * width + x) * channels + low)
                else:
                    _copy(a, k * LANES, zeros, 0)
            for k in range(8):
                _apply_b(a, b, k * LANES, 8 * LANES)
            for k in range(8):
                _apply_b(b, a, k * 8 * LANES, LANES)
            for k in range(64):
                _copy(tiles, (k * tiles.shape[1] + tile) * channels + low, a, k * LANES)


@njit(cache=True, nogil=True, fastmath=True)
def _assemble(products: Floats, image: Floats, first: int, count: int, step: int) -> None:
    """(64, tiles, C) -> Aᵀ m A, written into (H, W, C)."""
    height, width, channels = image.shape
    a, b = np.zeros(64 * LANES, np.float32), np.zeros(64 * LANES, np.float32)
    for tile in range(count):
        row, column = divmod(first + tile, -(-width // step))
        top, left = row * step, column * step
        for group in range(0, channels, LANES):
            low = min(group, channels - LANES)
            for k in range(64):
                _copy(a, k * LANES, products, (k * products.shape[1] + tile) * channels + low)
            for k in range(8):
                _apply_a(a, b, k * LANES, 8 * LANES, step)
            for k in range(6):
                _apply_a(b, a, k * 8 * LANES, LANES, step)
            for y in range(min(step, height - top)):
                for x in range(min(step, width - left)):
                    place = ((top + y) * width + left + x) * channels + low
                    _copy(image, place, a, (y * 8 + x) * LANES)
