"""scripts/train.slurm with stand-ins for Slurm and torchrun. scripts/slurm-test has real ones."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import ROOT

STAND_INS = {
    "scontrol": '[ "$1" = show ] && printf "node1\\nnode2\\n" || echo "scontrol $*" >>calls',
    "scancel": 'echo "scancel $*" >>calls; kill -TERM "$(cat pid)"',
    "srun": 'echo "srun $1" >>calls; shift; exec "$@"',
    "torchrun": """
        echo "torchrun $TORCH_ELASTIC_SHUTDOWN_TIMEOUT $(printf '[%s]' "$@")" >>calls
        [ -n "$STATUS" ] && exit "$STATUS"
        trap 'sleep 0.2; echo saved >>calls; exit 1' TERM
        echo $$ >pid; echo running
        for _ in $(seq 600); do sleep 0.05; done
    """,
}
JOB = {"JOB_NODELIST": "node[1-2]", "JOB_ID": "42", "JOB_NUM_NODES": "2", "CPUS_PER_TASK": "32"}


def submit(**environment):
    for name, text in STAND_INS.items():
        Path(name).write_text(f"#!/bin/bash\n{text}\n")
        Path(name).chmod(0o755)
    environment |= {f"SLURM_{name}": value for name, value in JOB.items()}
    return subprocess.Popen(
        ["bash", ROOT / "scripts" / "train.slurm", "data.root=my data"],
        env=environment | {"PATH": f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
    )


def calls():
    return Path("calls").read_text().splitlines()


@pytest.mark.parametrize("status", [0, 3])
def test_the_ranks_get_the_cores_and_time_to_save_and_their_status_is_the_jobs(status):
    assert submit(STATUS=str(status)).wait(60) == status
    assert calls() == [
        "srun --cpus-per-task=32",
        "torchrun 270 [--nnodes=2][--nproc-per-node=gpu][--rdzv-backend=c10d]"
        "[--rdzv-endpoint=node1:20042][--rdzv-id=42][-m][evdeblur][train][data.root=my data]",
    ]


def test_before_the_time_limit_it_requeues_but_only_after_the_save():
    job = submit()
    job.stdout.readline()
    job.send_signal(signal.SIGUSR1)
    job.wait(60)
    assert calls()[2:] == ["scancel --signal=TERM 42", "saved", "scontrol requeue 42"]


def test_a_cancelled_job_waits_for_the_save_and_does_not_requeue():
    job = submit()
    job.stdout.readline()
    job.send_signal(signal.SIGTERM)
    os.kill(int(Path("pid").read_text()), signal.SIGTERM)
    assert job.wait(60) == 1
    assert calls()[2:] == ["saved"]
