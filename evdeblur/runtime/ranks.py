"""The processes of one job under torchrun; a single process is a world of one."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from tqdm import tqdm

from evdeblur.data.errors import UserError

NCCL_GRACE = 60  # seconds that NCCL waits longer than we do
_NO_ANSWER = (
    "Another rank died or stopped answering. Saved files are intact: run the same command again "
    "to go on."
)


@dataclass(frozen=True)
class World:
    device: torch.device
    rank: int = 0
    size: int = 1
    control: Any = None  # a gloo group: agreeing on a flag must not wait for the GPU
    nccl_timeout: float | None = None  # seconds, if the ranks use NCCL

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def say(self, message: str) -> None:
        if self.is_main:
            tqdm.write(message)
            sys.stdout.flush()  # a job's log file would hold it back

    def gather[T](self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        dist.all_gather_object(values, value, self.control)
        return values

    def largest(self, *flags: int) -> list[int]:
        """Each flag's maximum over the ranks."""
        if self.size == 1:
            return list(flags)
        shared = torch.tensor(flags)
        dist.all_reduce(shared, dist.ReduceOp.MAX, self.control)
        return shared.tolist()

    def together[T](self, work: Callable[[], T]) -> T:
        """Run `work` on every rank. If it fails on one, all fail with its message; none waits."""
        try:
            result = work()
        except (UserError, OSError) as error:
            self.gather(str(error))
            raise
        if problem := next(filter(None, self.gather("")), None):
            raise UserError(problem)
        return result

    def on_main(self, work: Callable[[], object]) -> None:
        def work_if_main() -> None:
            if self.is_main:
                work()

        self.together(work_if_main)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Around work that may wait for the other ranks' GPUs.

        If one of them hangs, NCCL ends this process without raising. So the advice comes first.
        """
        if self.nccl_timeout is None:
            yield
            return
        timer = threading.Timer(self.nccl_timeout, _print_advice)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _print_advice() -> None:
    print(f"error: {_NO_ANSWER}", file=sys.stderr, flush=True)


@contextmanager
def join_world(device: torch.device, timeout: float) -> Iterator[World]:
    size = int(os.environ.get("WORLD_SIZE", 1))
    if size == 1:
        yield World(device)
        return
    wait = timedelta(seconds=timeout)
    nccl = device.type == "cuda" and dist.is_nccl_available()  # Windows has none
    try:
        if nccl:
            dist.init_process_group("nccl", timeout=wait + timedelta(seconds=NCCL_GRACE))
        else:
            dist.init_process_group("gloo", timeout=wait)
        control = dist.new_group(backend="gloo", timeout=wait)
    except RuntimeError as error:
        raise UserError(
            f"The {size} ranks cannot connect. Check that all of them started, and that the nodes "
            "reach each other; on nodes with several networks, name the interface in "
            f"GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME. ({_gist(error)})"
        ) from error
    try:
        yield World(device, dist.get_rank(), size, control, timeout if nccl else None)
    except RuntimeError as error:
        if advice := _advice(error):
            raise UserError(f"{advice} ({_gist(error)})") from error
        raise
    finally:
        # gloo's threads abort the process if Python exits while they still hold a tensor.
        time.sleep(0.5)
    dist.destroy_process_group()


def _advice(error: RuntimeError) -> str | None:
    """For a failure among ranks that had connected."""
    said = str(error).lower()
    if "nccl" in said and ("shared memory" in said or "/dev/shm" in said):
        return (
            "NCCL cannot get shared memory. Give /dev/shm more space (in Docker, --shm-size=8g), "
            "or set NCCL_SHM_DISABLE=1, which may be slower."
        )
    if "nccl" in said and not any(word in said for word in ("remote", "timeout", "timed out")):
        return (
            "NCCL failed; NCCL_DEBUG=INFO shows why. On nodes with several networks, name the "
            "interface in NCCL_SOCKET_IFNAME. Saved files are intact."
        )
    if isinstance(error, dist.DistError) or "gloo" in said:
        return _NO_ANSWER
    return None


def _gist(error: RuntimeError) -> str:
    """NCCL names the cause in its last line, and the others in their first."""
    head, _, last = str(error).partition("Last error:")
    return (last.strip() or head).partition("\n")[0][:300]
