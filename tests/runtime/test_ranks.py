"""Each way for ranks to fail gets its own advice."""

import io
import time

import pytest
import torch
import torch.distributed as dist
from helpers import TOY, free_port

from evdeblur.runtime.ranks import join_world

NCCL = "NCCL error in: NCCLUtils.cpp:77, unhandled system error\nncclSystemError: failed.\n"


@pytest.fixture
def connected(monkeypatch):
    """Rank 0 of 2, with no real group. It gives the backends that were asked for."""
    backends = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(dist, "init_process_group", lambda name, **_: backends.append(name))
    monkeypatch.setattr(dist, "new_group", lambda **_: None)
    monkeypatch.setattr(dist, "get_rank", lambda: 0)
    monkeypatch.setattr(dist, "destroy_process_group", lambda: None)
    monkeypatch.setattr("time.sleep", lambda _: None)
    return backends


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (
            dist.DistBackendError(
                f"{NCCL}Last error:\nError while creating shared memory segment /dev/shm/nccl-x"
            ),
            "NCCL_SHM_DISABLE=1, which may be slower. (Error while creating shared memory",
        ),
        (dist.DistBackendError(f"{NCCL}Last error:\nNo route to host"), "NCCL_SOCKET_IFNAME"),
        (dist.DistBackendError("NCCL error: remote process exited"), "Another rank died"),
        (RuntimeError("unable to allocate shared memory(shm) for file"), "Lower train.workers"),
    ],
)
def test_a_failure_is_blamed_on_its_cause(connected, refused, monkeypatch, error, advice):
    monkeypatch.setattr(dist, "all_gather_object", raising(error))
    assert advice in refused("train", *TOY)


def test_a_group_that_cannot_connect_is_no_dead_rank(connected, refused, monkeypatch):
    monkeypatch.setattr(dist, "new_group", raising(RuntimeError("Gloo connectFullMesh failed")))
    printed = refused("train", *TOY)
    assert "GLOO_SOCKET_IFNAME" in printed and "died" not in printed


def test_a_rank_that_never_comes_is_reported(refused, monkeypatch):
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": 2, "RANK": 0}
    for name, value in group.items():
        monkeypatch.setenv(name, str(value))
    assert "The 2 ranks cannot connect" in refused("train", *TOY, "train.timeout=1")


def test_gpus_use_gloo_where_there_is_no_nccl(connected, monkeypatch):
    for present in (True, False):
        monkeypatch.setattr(dist, "is_nccl_available", lambda present=present: present)
        with join_world(torch.device("cuda", 0), 1):
            pass
    assert connected == ["nccl", "gloo"]


def test_the_advice_on_a_hung_rank_comes_before_nccl_ends_the_process(connected, monkeypatch):
    printed = io.StringIO()  # capsys loses what another thread prints while it is being read
    monkeypatch.setattr("sys.stderr", printed)
    timeouts = {}
    monkeypatch.setattr(dist, "is_nccl_available", lambda: True)
    monkeypatch.setattr(
        dist, "init_process_group", lambda _, timeout: timeouts.update(nccl=timeout)
    )
    monkeypatch.setattr(dist, "new_group", lambda backend, timeout: timeouts.update(gloo=timeout))
    with join_world(torch.device("cuda", 0), 0.01) as world, world.watched():
        deadline = time.monotonic() + 60
        while "run the same command again" not in printed.getvalue():
            assert time.monotonic() < deadline
            time.sleep(0.01)  # as a step waits for a GPU that waits for another
    assert "error: Another rank died or stopped answering." in printed.getvalue()
    assert timeouts["nccl"] > timeouts["gloo"]
