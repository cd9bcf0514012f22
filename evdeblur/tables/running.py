"""Running a table's jobs side by side on several GPUs."""

import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

from .reproducing import Job


def command_lines(job: Job, gpus: int) -> list[list[str]]:
    """On the most of these GPUs that the batch can be split over."""
    train = job.settings().train
    fits = (n for n in range(1, gpus + 1) if train.batch % (n * train.accumulate) == 0)
    ranks = max(fits, default=1) if job.row.trains else gpus
    torchrun = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={ranks}"]
    launchers = dict.fromkeys(("train", "test"), torchrun if ranks > 1 else [])
    return [
        [sys.executable, *launchers.get(words[0], ()), "-m", "evdeblur", *words]
        for words in job.commands()
    ]


def run_jobs(jobs: Sequence[Job], gpus: int) -> list[int]:
    """Each job's exit status."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = visible.split(",")[:gpus] if visible else [str(k) for k in range(gpus)]
    share = max(len(devices) // len(jobs), 1)
    free: SimpleQueue[list[str]] = SimpleQueue()
    for first in range(0, len(devices) - share + 1, share):
        free.put(devices[first : first + share])
    running: list[subprocess.Popen[bytes]] = []
    stopping = False

    def run(job: Job) -> int:
        mine, log = free.get(), job.output.parent / f"{job.output.name}.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        print(f"{job.output} starts on GPU {','.join(mine)}; its log is {log}", flush=True)
        environment, status = os.environ | {"CUDA_VISIBLE_DEVICES": ",".join(mine)}, 0
        with log.open("ab") as file:
            for line in command_lines(job, len(mine)):
                if not (status or stopping):
                    process = subprocess.Popen(line, stdout=file, stderr=file, env=environment)
                    running.append(process)
                    status = process.wait()
        free.put(mine)
        print(f"{job.output} {f'failed; see {log}' if status else 'has ended'}", flush=True)
        return min(abs(status), 1)

    with ThreadPoolExecutor(free.qsize()) as pool:
        try:
            return list(pool.map(run, jobs))
        finally:  # after a signal, each run saves its state and stops
            stopping = True
            for process in running:
                process.terminate()
