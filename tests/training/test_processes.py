"""Signals, kills and several ranks, with real processes."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
import torch
from forked import Forked
from helpers import (
    ROOT,
    TINY_CMTA,
    TINY_STEDNET,
    TOY,
    assert_identical,
    free_port,
    results_in,
    state_of,
    weights_of,
    write_page,
)

PATIENCE = 240  # seconds after which a process counts as hung

# An epoch has 9 samples, so a batch straddles its end; the rate drops late in the run.
RECIPE = [
    "train.steps=20",
    "train.schedule=step",
    "train.milestones=[3]",
    "train.ema=0.9",
    "train.save_every=4",
    "train.validate_every=8",
]
MODELS = {"cmta": [*TINY_CMTA, *RECIPE], "stednet": [*TINY_STEDNET, *RECIPE]}


class Job:
    def __init__(self, *arguments, fresh=False, **environment):
        """Only a `fresh` one has Python's own start and exit, which take seconds."""
        self.log, arguments = Path(f"log-{time.monotonic_ns()}"), [*map(str, arguments)]
        environment = os.environ | {key: str(value) for key, value in environment.items()}
        with self.log.open("w") as log:
            if fresh:
                options = {"stdout": log, "stderr": log, "start_new_session": True}
                command = [sys.executable, *arguments]
                self.process = subprocess.Popen(command, env=environment, **options)
            else:
                self.process = Forked(arguments, environment, self.log)

    def until(self, happened):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline and self.process.poll() is None:
            with suppress(FileNotFoundError):
                if happened():
                    return
            time.sleep(0.02)
        pytest.fail(self.log.read_text())

    def reach(self, folder, step):
        saved = cache(lambda _written: state_of(folder)["step"])  # reading it is slow
        self.until(lambda: saved(Path(folder, "state.pt").stat().st_mtime_ns) >= step)

    def ends(self, status):
        found, text = self.process.wait(PATIENCE), self.log.read_text()
        assert found == status, text
        assert "Traceback" not in text
        return text


@pytest.fixture
def start():
    jobs = []

    def launch(*arguments, **environment):
        jobs.append(Job(*arguments, **environment))
        return jobs[-1]

    yield launch
    for job in jobs:
        with suppress(ProcessLookupError):
            os.killpg(job.process.pid, signal.SIGKILL)


@pytest.fixture
def ranks(start):
    """Two ranks without torchrun, so that each one's own end can be seen."""

    def launch(script, *arguments, **environment):
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": 2}
        return [
            start(ROOT / script, *arguments, RANK=rank, **group, **environment) for rank in (0, 1)
        ]

    return launch


@pytest.fixture(autouse=True)
def _on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")


@pytest.mark.parametrize("model", MODELS)
def test_a_stopped_and_a_killed_run_end_like_an_unbroken_one(model, start, cli):
    settings = MODELS[model]
    cli("train", *settings, "output=unbroken")
    for stop in (signal.SIGTERM, signal.SIGKILL):
        job = start(ROOT / "train.py", *settings, f"output={stop.name}", "train.workers=2")
        job.reach(stop.name, 4)
        if stop == signal.SIGTERM:
            os.killpg(job.process.pid, stop)  # as Slurm does: the workers get it too
            step = re.search(r"SIGTERM: saved at step (\d+)", job.ends(128 + stop))[1]
            assert state_of(stop.name)["step"] == int(step) < 20
        else:
            os.kill(job.process.pid, stop)
            job.ends(-stop)
        assert "Resuming" in cli("train", *settings, f"output={stop.name}", "train.workers=0")
        assert_identical("unbroken", stop.name)
        for name in ("last.safetensors", "best.safetensors"):
            assert Path(stop.name, name).read_bytes() == Path("unbroken", name).read_bytes()


def test_one_job_to_a_run_and_ctrl_c_saves(start, refused):
    settings = [*TOY, "train.steps=100000", "train.save_every=1", "train.workers=1", "output=run"]
    job = start(ROOT / "train.py", *settings, fresh=True)
    job.reach("run", 1)
    assert "Another job is writing to run" in refused("train", *settings)
    os.killpg(job.process.pid, signal.SIGINT)
    text = job.ends(130)
    assert f"SIGINT: saved at step {state_of('run')['step']}." in text


@pytest.mark.parametrize("model", MODELS)
def test_two_ranks_match_one_process_and_resume_exactly(model, ranks, cli):
    """A split batch rounds differently from a whole one, and a longer run magnifies that."""
    settings = MODELS[model]
    cli("train", *settings, "train.steps=3", "output=whole")
    cli("train", *settings, "train.steps=3", "train.accumulate=2", "output=split")
    torch.testing.assert_close(weights_of("split"), weights_of("whole"), atol=1e-4, rtol=0)

    cli("train", *settings, "train.accumulate=2", "output=one")
    for job in ranks("train.py", *settings, "output=two"):
        job.ends(0)
    torch.testing.assert_close(weights_of("two"), weights_of("one"), atol=0, rtol=0)

    jobs = ranks("train.py", *settings, "output=stopped")
    jobs[0].reach("stopped", 4)
    os.kill(jobs[1].process.pid, signal.SIGUSR1)
    for job in jobs:  # only one rank had the signal
        job.ends(128 + signal.SIGUSR1)
    assert state_of("stopped")["step"] < 20
    for job in ranks("train.py", *settings, "output=stopped"):
        job.ends(0)
    assert_identical("two", "stopped")


def test_two_ranks_score_an_odd_number_of_frames_like_one(ranks, cli, tiny_cmta):
    cli("test", "--checkpoint", tiny_cmta, "output=one")
    for job in ranks("test.py", "--checkpoint", tiny_cmta, "output=two"):
        job.ends(0)
    one, two = results_in("one"), results_in("two")
    assert one["frames"] == two["frames"] == 9
    assert two["metrics"] == pytest.approx(one["metrics"], abs=1e-9)
    assert {p.name for p in Path("two/pictures").iterdir()} == {
        p.name for p in Path("one/pictures").iterdir()
    }


def test_two_torchrun_agents_train_together(start, cli):
    settings = [*TINY_CMTA, "train.steps=3", "train.batch=4", "train.accumulate=2"]
    # The store lives here: an agent that hosted it could exit while the other still reads from it.
    store = torch.distributed.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    torchrun = [
        *("-m", "torch.distributed.run", "--nnodes=2", "--local-addr=127.0.0.1"),
        *("--rdzv-backend=c10d", f"--rdzv-endpoint=127.0.0.1:{store.port}", "--rdzv-id=test"),
        "--rdzv-conf=is_host=0",
    ]
    script = [ROOT / "train.py", *settings, "output=two"]
    agents = [start(*torchrun, *script, fresh=True) for _ in range(2)]
    assert "; 2 x " in "".join([agent.ends(0) for agent in agents])
    cli("train", *settings, "output=one")
    torch.testing.assert_close(weights_of("two"), weights_of("one"), atol=1e-4, rtol=0)


def test_under_torchrun_sigterm_during_a_validation_loses_no_step(start, cli):
    settings = [*TOY, "train.steps=5", "train.validate_every=3", "data.simulated.val_scenes=2"]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    script = [f"--master-port={free_port()}", ROOT / "train.py", *settings, "output=run"]
    job = start(*torchrun, *script, fresh=True, WAIT_IN_EVAL=1)
    job.until(lambda: Path("scoring-0").exists() and Path("scoring-1").exists())
    job.process.terminate()
    job.process.wait(PATIENCE)
    text = job.log.read_text()
    assert "SIGTERM: saved at step 3." in text and "validation PSNR" not in text, text
    printed = cli("train", *settings, "output=run")
    assert "from step 3" in printed and "Step 3: validation PSNR" in printed


def test_two_ranks_train_a_users_parts_and_an_unused_head(ranks, cli, plain):
    write_page("extending.md")
    net = Path("lab/net.py")
    text = net.read_text().replace("__init__()", "__init__()\n        self.unused = nn.PReLU()")
    net.write_text(text.replace('"stages":', '"aux": self.unused(first), "stages":'))
    shutil.copytree(plain, "scenes/train/a")
    settings = ["--config", "lab.yaml", "train.steps=3", "train.workers=1", "precision=float32"]
    settings += ["train.groups=[{match: first.0.*, lr_scale: 0}, {match: second.*, lr_scale: 2}]"]
    logs = [job.ends(0) for job in ranks("train.py", *settings, "data.cache=kept", "output=two")]
    assert len(list(Path("kept").glob("*/*"))) == 4  # which both ranks filled at once
    assert "they do not learn: unused.weight." in logs[0]
    cli("train", *settings, "output=one")
    torch.testing.assert_close(weights_of("two"), weights_of("one"), atol=1e-4, rtol=0)


def test_a_nan_on_one_rank_is_skipped_on_both_and_a_dead_rank_ends_the_job(ranks, cli):
    settings = [*TOY, "train.steps=9", "train.save_every=1", "output=run"]
    main, other = ranks("train.py", *settings, FAULTY_RANK=1, NAN_AT=3, DIE_AT=4)
    other.ends(-signal.SIGKILL)
    text = main.ends(1)
    assert "Step 3 was skipped" in text
    assert "Another rank died" in text
    before, after = (state_of("run", name) for name in ("state.previous.pt", "state.pt"))
    assert (before["step"], after["step"]) == (2, 3)
    torch.testing.assert_close(
        after["learner"]["model"], before["learner"]["model"], atol=0, rtol=0
    )
    assert "from step 3" in cli("train", *settings)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_an_error_on_every_rank(ranks, cli):
    cli("train", *TOY, "train.steps=2", "output=run")
    Path("run/..state.incoming.partial").symlink_to("/dev/full")
    for job in ranks("train.py", *TOY, "train.steps=4", "output=run"):
        assert "No space left on device" in job.ends(1)
    assert state_of("run")["step"] == 2
