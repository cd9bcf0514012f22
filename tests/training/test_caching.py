"""`data.cache=auto` belongs to its job, and a named folder serves only what is still true."""

import errno
import os
import pickle
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from helpers import ROOT, TOY, cut_off, on_recordings, save_events, snapshot

import evdeblur
from evdeblur.data.io import job_folders
from evdeblur.data.sampling import cache, keys
from evdeblur.training import caching

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they use locks and its mounts")

SMALL = [
    "data.name=recording",
    "data.allow_misfit=true",
    f"model.name={ROOT}/tests/toy_model.py:Toy",
]


@pytest.fixture(autouse=True)
def mount(tmp_path, monkeypatch):
    """The temporary folders are `first tmp` and `second`, on a disk until this says otherwise."""
    for name in ("first tmp", "second"):
        (tmp_path / name).mkdir()
    monkeypatch.delenv("SLURM_TMPDIR", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "first tmp"))
    monkeypatch.setattr(job_folders, "USUAL_PLACES", [tmp_path / "second"])
    monkeypatch.setattr(job_folders, "MOUNTS", tmp_path / "mounts")
    Path("mounts").write_text("/dev/sda1 / ext4 rw 0 0\n")

    def add(name, device, kind):
        point = str(tmp_path / name).replace(" ", r"\040")
        with Path("mounts").open("a") as mounts:
            mounts.write(f"{device} {point} {kind} rw 0 0\n")

    return add


def dataset(root, *overrides):
    return evdeblur.dataset("cmta/gopro", "train", [*SMALL, f"data.root={root}", *overrides])


def assert_right(cached, root, *overrides):
    found = []
    for each in (cached, dataset(root, *overrides, "data.cache=false")):
        torch.manual_seed(0)
        found.append([each[k] for k in range(len(each))])
    torch.testing.assert_close(*found, rtol=0, atol=0)


def job_caches():
    return sorted(Path().glob("*/evdeblur-job-*"))


def exposures():
    return sorted(Path("kept").glob("*/*.exposure"))


def test_auto_is_private_and_lasts_as_long_as_its_dataset(plain, monkeypatch):
    first, second = dataset(plain), dataset(plain)
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in job_caches()] == [0o700] * 2
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", None)  # ours is too long a path for a worker's socket
        assert len(list(torch.utils.data.DataLoader(first, num_workers=1, timeout=120))) == 4
    copy = pickle.loads(pickle.dumps(first))  # as a spawned worker gets it
    del copy, second
    (folder,) = job_caches()
    assert len(list(folder.iterdir())) == 4
    assert_right(first, plain)
    del first
    assert not job_caches()


def test_a_run_says_where_its_cache_is_and_leaves_none(plain, cli):
    train = ["train", *on_recordings(TOY, plain), "data.allow_misfit=true", "train.steps=2"]
    said = cli(*train, "output=a")
    assert f" MB in {Path('first tmp').absolute()}/evdeblur-job-" in said and not job_caches()
    said = cli(*train, "data.cache=kept", "output=b")
    size = sum(file.stat().st_size for file in exposures())
    assert f"about {size / 1e6:.1f} MB in {exposures()[0].parent.absolute()}" in said


@pytest.mark.parametrize(("size", "mentioned"), [(900_000, False), (2_500_000, True)])
def test_caches_of_other_data_are_mentioned_from_a_megabyte_on(size, mentioned, plain, cli):
    other = Path("kept/samples-other")
    other.mkdir(parents=True)
    (other / "0.exposure").write_bytes(bytes(size))
    train = ["train", *on_recordings(TOY, plain), "data.allow_misfit=true", "train.steps=1"]
    said = cli(*train, "data.cache=kept", "output=run")
    assert (f"Another {size / 1e6:.1f} MB" in said) == mentioned


def test_the_ranks_of_a_node_share_one_until_the_last_ends(plain, monkeypatch):
    def rank(number, port):
        group = {"MASTER_ADDR": "node", "MASTER_PORT": port, "WORLD_SIZE": 4, "LOCAL_WORLD_SIZE": 2}
        for name, value in (group | {"RANK": 2 + number, "LOCAL_RANK": number}).items():
            monkeypatch.setenv(name, str(value))
        caching.times_made.clear()  # as in a process of its own
        return dataset(plain)

    first, second, other_job = rank(0, 1), rank(1, 1), rank(0, 2)
    assert [len(list(folder.iterdir())) for folder in job_caches()] == [4, 4]
    del first, other_job
    assert len(job_caches()) == 1
    del second
    assert not job_caches()


def test_the_next_job_clears_up_after_a_killed_one_even_if_a_worker_lives_on(plain):
    script = (
        "import os, pathlib, sys; from evdeblur.data.io.job_folders import JobFolder\n"
        "folder = JobFolder(pathlib.Path('second'), 'killed')\n"
        "if not os.fork(): print(flush=True)\n"
        "sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as job:
        job.stdout.readline()
        dataset(plain)
        assert job_caches() == [Path("second/evdeblur-job-killed")]
        job.kill()
        job.wait()
        dataset(plain)
        assert not job_caches()


@pytest.mark.parametrize(
    ("device", "kind"), [("tmpfs", "tmpfs"), ("server:/tmp", "nfs4"), ("/dev/zram1", "ext4")]
)
def test_auto_takes_neither_memory_nor_the_network(device, kind, plain, mount):
    mount("first tmp", device, kind)
    cached = dataset(plain)
    assert [folder.parent.name for folder in job_caches()] == ["second"]
    mount("second", "10.0.0.1@tcp:/fs", "lustre")
    with pytest.warns(UserWarning, match="second: it is on lustre.*goes on without"):
        cached = dataset(plain)
    assert cached.clips.cache is None and not job_caches()


@pytest.mark.parametrize("fault", ["no room", "another job takes it", "a quota"])
def test_on_a_full_disk_only_auto_goes_on(fault, plain, monkeypatch):
    usage, write = shutil.disk_usage("."), cache.write_store

    def free(folder):
        taken = fault == "no room" or (fault != "a quota" and any(Path(folder).iterdir()))
        return usage._replace(free=1000 if taken else 10**9)

    def limited(path, arrays):
        if any(path.parent.iterdir()):
            raise OSError(errno.EDQUOT, "Disk quota exceeded")
        write(path, arrays)

    monkeypatch.setattr(shutil, "disk_usage", free)
    monkeypatch.setattr("evdeblur.training.filling.MOST_THREADS", 1)
    if fault == "a quota":
        monkeypatch.setattr(cache, "write_store", limited)
    with pytest.warns(UserWarning, match="(is free|filling up|quota).*goes on without"):
        cached = dataset(plain)
    assert not job_caches()
    assert_right(cached, plain)
    with pytest.raises(evdeblur.UserError, match=r"cannot be kept in .*kept: "):
        dataset(plain, "data.cache=kept")


def rewrite(file, content):
    """In place, and with its old times."""
    before = file.stat()
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_named_cache_follows_the_files_that_are_read_and_removes_none(plain, clip, monkeypatch):
    monkeypatch.setattr(keys, "SETTLED", 0)

    def added(root, *overrides):
        before = snapshot(Path("kept"))
        assert_right(dataset(root, *overrides, "data.cache=kept"), root, *overrides)
        assert snapshot(Path("kept")).items() >= before.items()
        return len(set(exposures()) - before.keys())

    root = plain / "events.npz"  # the frames and the truth lie outside it
    assert added(root) == 4
    assert added(root, "train.crop=20") == 0
    assert added(shutil.copytree(plain, "moved")) == 0
    assert added(root, "data.flip_polarity=true") == 4
    assert added(root, "events.bins=8") == 4
    rewrite(plain / "sharp/000001.png", (plain / "sharp/000000.png").read_bytes())
    assert added(root) == 1
    save_events(plain, clip.events[clip.events.t < clip.exposures[3][1] - 9000])
    assert added(root) == 1
    monkeypatch.delattr(cache.Cache, "key")  # files that nobody has touched are not read again
    assert added(root) == 0


def test_a_named_cache_follows_a_link_in_an_hdf5_file(plain, clip, monkeypatch):
    monkeypatch.setattr(keys, "SETTLED", 0)
    (plain / "events.npz").unlink()
    with h5py.File(plain / "events.h5", "w") as file:
        for name in "txy":
            file[name] = getattr(clip.events, name)
        file["p"] = h5py.ExternalLink(str(Path("signs.h5").absolute()), "p")
    for sign in (1, -1):  # of one size
        with h5py.File("signs.h5", "w") as file:
            file["p"] = sign * clip.events.p
        assert_right(dataset(plain, "data.cache=kept"), plain)


def test_data_that_changes_during_a_job_is_not_stored_as_what_it_was(plain):
    running, truth = dataset(plain, "data.cache=kept"), plain / "sharp/000001.png"
    original = truth.read_bytes()
    for file in exposures():
        file.unlink()
    shutil.copy(plain / "sharp/000000.png", truth)
    running[1]
    truth.write_bytes(original)
    assert_right(dataset(plain, "data.cache=kept"), plain)


@pytest.mark.filterwarnings("ignore:.*is damaged")
@pytest.mark.parametrize("more", [[], ["data.degrade.drop=0.1"]], ids=["grids", "events"])
def test_a_flipped_bit_changes_no_sample_and_a_damaged_file_is_made_again(more, plain):
    cached, rng = dataset(plain, "data.cache=kept", *more), np.random.default_rng(0)
    sound = snapshot(Path("kept"))
    for _ in range(5):
        for file in exposures():
            content = bytearray(file.read_bytes())
            content[rng.integers(len(content) * 0.9)] ^= 1 << int(rng.integers(8))
            file.write_bytes(content)
        assert_right(cached, plain, *more)
    for path, content in sound.items():
        path.write_bytes(content)
    cut_off(exposures()[0])
    with pytest.warns(UserWarning, match=f"{exposures()[0].name} is damaged"):
        assert_right(cached, plain, *more)
    assert snapshot(Path("kept")) == sound
