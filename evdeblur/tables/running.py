"""Running a table's jobs side by side on several GPUs."""

import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event

from .reproducing import RowJob


def command_lines(job: RowJob, gpus: int) -> list[list[str]]:
    """On the most of these GPUs that the batch can be split over."""
    train = job.settings().train
    ranks = gpus
    if job.row.trains:
        fits = [n for n in range(1, gpus + 1) if train.batch % (n * train.accumulate) == 0]
        ranks = max(fits, default=1)
    lines = []
    for command in job.commands():
        line = [sys.executable]
        if ranks > 1 and command[0] in ("train", "test"):
            line += ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={ranks}"]
        line += ["-m", "evdeblur", *command]
        lines.append(line)
    return lines


def run_jobs(jobs: Sequence[RowJob], gpus: int) -> list[int]:
    """Each job's exit status. A job waits for an earlier one whose run it starts from."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = visible.split(",")[:gpus] if visible else [str(k) for k in range(gpus)]
    share = max(len(devices) // len(jobs), 1)
    free: SimpleQueue[list[str]] = SimpleQueue()
    for first in range(0, len(devices) - share + 1, share):
        free.put(devices[first : first + share])
    running: list[subprocess.Popen[bytes]] = []
    stopping = False
    ended = {job.output: Event() for job in jobs}

    def run_when_ready(number: int) -> int:
        job = jobs[number]
        try:
            for earlier in jobs[:number]:
                if job.starts_from(earlier):
                    ended[earlier.output].wait()
            reason = job.why_it_must_wait()
            if reason:
                print(reason, flush=True)
                return 1
            return run(job)
        finally:
            ended[job.output].set()

    def run(job: RowJob) -> int:
        mine = free.get()
        log = job.output.parent / f"{job.output.name}.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        print(f"{job.output} starts on GPU {','.join(mine)}; its log is {log}", flush=True)
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": ",".join(mine)}
        status = 0
        with log.open("ab") as file:
            for line in command_lines(job, len(mine)):
                if status or stopping:
                    break
                process = subprocess.Popen(line, stdout=file, stderr=file, env=environment)
                running.append(process)
                status = process.wait()
        free.put(mine)
        if status:
            print(f"{job.output} failed; see {log}", flush=True)
            return 1
        print(f"{job.output} has ended", flush=True)
        return 0

    with ThreadPoolExecutor(free.qsize()) as pool:
        try:
            return list(pool.map(run_when_ready, range(len(jobs))))
        finally:  # after a signal, each run saves its state and stops
            stopping = True
            for process in running:
                process.terminate()
