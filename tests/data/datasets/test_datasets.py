"""What goes into each dataset's format must come out of its loader, and train and test."""

import multiprocessing
import shutil
from functools import cache, partial

import layouts
import numpy as np
import pytest
import torch
from helpers import (
    NARROW_CMTA,
    NARROW_STEDNET,
    assert_same_events,
    cut_off,
    grid_of,
    make_clip,
    results_in,
    snapshot,
    voxelise,
)
from torch.utils.data import DataLoader

from evdeblur.config import load_config
from evdeblur.data.datasets.catalog import load_split
from evdeblur.data.datasets.common import gapless
from evdeblur.data.events.encodings import Encoding
from evdeblur.data.events.views import Window
from evdeblur.data.sampling.clips import Augmentation, ClipKey, Clips

WRITERS = {
    "gopro": ("cmta/gopro", layouts.gopro),
    "highrev-refid": ("cmta/highrev", layouts.highrev_refid),
    "highrev-ntire": ("cmta/highrev", layouts.highrev_ntire),
    "evrb": ("cmta/evrb", layouts.evrb),
    "steic": ("stednet/steic", layouts.authors),
    "authors-dsec": ("stednet/dsec", partial(layouts.authors, kind="dsec")),
    "authors-mvsec": ("stednet/mvsec", partial(layouts.authors, kind="mvsec")),
}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "données brutes"


@cache
def training_clip(size, frames):
    return make_clip(size, frames, number=1)


def write(name, root, clip, small=False, **options):
    config, writer = WRITERS[name]
    training = training_clip((24, 32), 3) if small else training_clip((40, 56), 4)
    writer(root, "train", training, **options)
    writer(root, "test", clip, **options)
    for folder in [root, *(path for path in root.rglob("*") if path.is_dir())]:
        for stray in (".DS_Store", "._00000.png", "._x.h5", "._0.npz", "Thumbs.db"):
            (folder / stray).write_bytes(b"junk")
    narrow = NARROW_CMTA if "cmta" in config else NARROW_STEDNET
    return ["--config", config, *narrow, f"data.root={root}", "train.batch=2", "train.crop=24"]


def recordings_of(settings, split="test"):
    return load_split(load_config(settings[1], settings[2:]).data, split)


def train_and_test(cli, settings):
    cli("train", *settings, "train.steps=1", "train.watch_frames=1", "output=run")
    cli("test", "--checkpoint", "run/last.safetensors")
    return results_in("run")


@pytest.mark.parametrize("name", WRITERS)
def test_each_layout_gives_back_the_scene(name, root, clip, cli):
    settings = write(name, root, clip, small=True)
    before = snapshot(root)
    (recording,) = recordings_of(settings)
    kept = [1, 2] if name == "gopro" else [0, 1, 2, 3]
    assert len(recording) == len(kept)
    for index, k in enumerate(kept):
        assert (recording.frame(index) == clip.blurry[k]).all()
        assert (recording.truth(index)[0] == clip.sharp[k][3]).all()
        assert_same_events(recording.exposure_events(index), clip.exposure_events(k), times=False)
        if name == "gopro":  # its window reaches halfway to the next exposure
            start, end = clip.exposures[k]
            expected = [
                voxelise(clip.events, start - 3000, end + 3000, recording.whole, Encoding(bins=3))
            ]
        else:  # frame times are not stored, so each file spans its own first to last event
            parts = layouts.pieces(clip, k, {"evrb": 1, "high": 10}.get(name[:4], 6))
            expected = [voxelise(e, *e.span(), recording.whole, Encoding(bins=3)) for e in parts]
        grid = grid_of(recording, index, Encoding(intervals=len(expected), bins=3))
        np.testing.assert_allclose(grid, np.concatenate(expected), atol=1e-3)
    results = train_and_test(cli, settings)
    assert results["frames"] == len(kept)
    assert ("psnr_sequence" in results["metrics"]) == ("stednet" in settings[1])
    checked = cli("check", *settings)
    if name == "highrev-refid":  # the published count is that of NTIRE's release
        assert "published" not in checked
    else:
        assert "DIFFERENT" in checked
    assert snapshot(root) == before


def test_a_model_of_either_paper_trains_on_the_others_data(root, clip, cli):
    write("evrb", root, clip)
    settings = ["--config", "stednet/dsec", *NARROW_STEDNET, "data.name=evrb", f"data.root={root}"]
    assert set(train_and_test(cli, settings)["metrics"]) == {"psnr", "ssim"}


def test_the_authors_disparity_is_read_only_with_its_scale(root, clip):
    settings = write("steic", root, clip)
    assert recordings_of(settings)[0].disparity is None
    (recording,) = recordings_of([*settings, "data.authors.disparity_scale=250"])
    assert (recording.true_disparity(1) == 4).all()
    assert (np.array(recording.truth(3, 7)) == clip.sharp[3]).all()


def test_evrb_from_stored_grids(root, clip, cli, refused):
    grids = [
        voxelise(clip.events, *times, Window(0, 0, 40, 56), Encoding()) for times in clip.exposures
    ]
    settings = write("evrb", root, clip, store=lambda k, _: ("event_voxel", grids[k]))
    (recording,) = recordings_of(settings)
    assert (grid_of(recording, 2, Encoding(), Window(3, 5, 8, 9)) == grids[2][:, 3:11, 5:14]).all()
    assert train_and_test(cli, settings)["dataset"]["preparation"] == [
        {"events": "stored voxel grids"}
    ]
    cli("test", *settings, "--method", "edi", "output=edi")
    assert results_in("edi")["metrics"]["psnr"] > results_in("run")["metrics"]["psnr"]
    assert "has shape (16, 40, 56)" in refused("train", *settings, "events.bins=8")
    assert "data (16, 40, 56) float32. Set data.evrb.key" in refused(
        "train", *settings, "data.evrb.key=v"
    )


def test_evrb_reports_what_it_found(root, clip, refused):
    settings = write(
        "evrb",
        root,
        clip,
        store=lambda _, e: ("raw", np.column_stack([e.x * 128, e.y * 128, e.t, e.p])),
    )
    assert "blur_processed, gt_processed, raw. Set data.evrb.event_folder" in refused(
        "train", *settings
    )
    settings.append("data.evrb.event_folder=raw")
    assert ", 4) int64, in which t, x, y, p cannot be told" in refused("train", *settings)
    settings.append("data.evrb.columns=xytp")
    assert "outside the 56x40 frame" in refused("train", *settings)
    (recording,) = recordings_of([*settings, "data.evrb.coordinate_scale=128"])
    assert_same_events(recording.exposure_events(1), clip.exposure_events(1), times=False)


def only(root, pattern):
    return next(
        path for path in sorted(root.rglob(pattern)) if "train" in str(path.relative_to(root))
    )


@pytest.mark.parametrize(
    ("name", "pattern", "damage", "message"),
    [
        ("gopro", "GOPR*.h5", cut_off, "GOPR0384_11_05.h5 cannot be read"),
        ("highrev-refid", "00000017_0.png", "unlink", "blur lacks the files numbered 17"),
        ("highrev-refid", "00000014.npz", "unlink", "event lacks the files numbered 14"),
        ("highrev-refid", "00000014.npz", cut_off, "00000014.npz cannot be read"),
        ("highrev-ntire", "*00029_10.npz", "unlink", "00029_* lacks the files numbered 10"),
        ("highrev-ntire", "blur/*00029.png", "unlink", "no frame for my_train_00029.png"),
        ("evrb", "blur_processed/00002.png", "unlink", "lacks the files numbered 2"),
        ("steic", "sharps/00008.png", "unlink", "sharps lacks the files numbered 8"),
        ("steic", "00007.h5", cut_off, "00007.h5 cannot be read"),
    ],
)
def test_damage_is_named(name, pattern, damage, message, root, clip, refused):
    settings = write(name, root, clip)
    only(root, pattern).unlink() if damage == "unlink" else damage(only(root, pattern))
    assert message in refused("train", *settings, "train.steps=4")
    assert message in refused("check", *settings)


@pytest.mark.parametrize(
    "name", ["recording", "gopro", "highrev", "evrb", "dsec", "mvsec", "steic"]
)
def test_a_wrong_root_is_named(name, root, refused):
    command = ["train", "--config", "demo", f"data.name={name}", f"data.root={root}"]
    assert f"There is no folder {root}" in refused(*command)
    (root / "holiday").mkdir(parents=True)
    assert "holiday" in refused(*command)


def test_the_other_gopro_downloads_point_to_the_right_one(root, clip, refused):
    command = ["train", "--config", "cmta/gopro", f"data.root={root}"]
    (root / "train" / "GOPR0372_07_00" / "blur").mkdir(parents=True)
    assert "evdeblur simulate" in refused(*command)
    layouts.scer(root, "train", clip)
    assert "needs raw events. Download EFNet's GOPRO_rawevents" in refused(
        *command, "train.batch=1"
    )


def test_validation_sequences_leave_the_training_split(root, clip):
    settings = [*write("evrb", root, clip), "data.val_sequences=[train-00001]"]
    shutil.copytree(root / "train" / "00000", root / "train" / "00001")
    names = [[r.name for r in recordings_of(settings, split)] for split in ("train", "val", "test")]
    assert names == [["train-00000"], ["train-00001"], ["test-00000"]]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_read_what_the_main_process_reads(method, root, clip, plain):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {method}")
    recordings = [r for name in WRITERS for r in recordings_of(write(name, root / name, clip))]
    recordings += recordings_of(["", "demo", "data.name=recording", f"data.root={plain}"])
    recordings += recordings_of(["", "demo", "data.simulated.test_scenes=1"])
    clips = Clips(recordings, Encoding(), (16, 16), Augmentation(reverse=True))
    keys = [ClipKey(0, 0, number, 3) for number in range(len(clips))]
    expected = [clips[key] for key in keys]  # the main process has read every file first
    count = 2 if method == "fork" else 1  # spawned workers share nothing, and are slow to start
    loader = DataLoader(clips, None, False, keys, num_workers=count, multiprocessing_context=method)
    for ours, theirs in zip(expected, loader, strict=True):
        assert all(torch.equal(ours[name], theirs[name]) for name in ours)
    assert torch.equal(clips[keys[-6]]["events"], expected[-6]["events"])  # its spool outlived them


@pytest.mark.parametrize(("name", "period"), [("highrev-ntire", 1.2), ("evrb", 1.125)])
def test_gaps_between_exposures_are_kept_but_leave_the_fingerprint(name, period, root, clip):
    (recording,) = recordings_of(write(name, root, clip))
    (start, end), (following, _) = recording.exposures[:2]
    assert (following - start) / (end - start) == pytest.approx(period, abs=0.02)
    closed = gapless(recording)
    assert closed.exposures[0][1] == closed.exposures[1][0]
    assert_same_events(closed.exposure_events(3), recording.exposure_events(3), times=False)
