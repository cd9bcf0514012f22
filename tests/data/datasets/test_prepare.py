"""DSEC and MVSEC: their geometry, and the benchmarks that `prepare` makes of them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import layouts
import numpy as np
import pytest
from helpers import (
    NARROW_STEDNET,
    ROOT,
    assert_same_events,
    cut_off,
    load_image,
    psnr,
    results_in,
    save_image,
    snapshot,
)

from evdeblur.data.datasets import dsec, prepared
from evdeblur.data.datasets.catalog import DataSettings, load_split
from evdeblur.data.datasets.dsec_geometry import DsecGeometry
from evdeblur.data.datasets.mvsec import MvsecGeometry
from evdeblur.data.events.arrays import Events
from evdeblur.data.sampling.inputs import polarity_sum

# Two points in front of cam0, at (0, 0, 10) and (-2, 1, 5) metres, as each camera sees them.
CAM1, CAM3 = [(730.469, 578.581), (264.155, 807.357)], [(310.452, 223.082), (58.630, 329.223)]
CAM1_TO_CAM2 = [58.675, 117.235]
COMMON_VIEW = {  # the frame's pixels, then the events'
    "dsec": ([(339.608, 220.147), (103.683, 335.959)], [(307.213, 220.122), (39.745, 335.617)]),
    "authors": ([(339.904, 225.714), (103.548, 341.672)], [(307.467, 225.651), (39.439, 341.214)]),
}


def blob(size, centre, sigma):
    rows, columns = np.indices(size)
    return np.exp(-((columns - centre[0]) ** 2 + (rows - centre[1]) ** 2) / 2 / sigma**2).astype(
        "f4"
    )


def centre_of(image):
    return [
        (axis * image[..., 0]).sum() / image.sum() for axis in np.indices(image.shape[:2])[::-1]
    ]


@pytest.mark.parametrize("name", COMMON_VIEW)
def test_dsec_geometry(name, tmp_path):
    geometry = DsecGeometry(
        layouts.write_yaml(tmp_path / "c.yaml", layouts.dsec_calibration()), name
    )
    in_frame, in_events = COMMON_VIEW[name]
    np.testing.assert_allclose(geometry.rectify_points(np.array(CAM3)), in_events, atol=0.005)
    for k, (x, y) in enumerate(in_frame):
        warped = geometry.warp_frame(blob((1080, 1440), CAM1[k], 4)[..., None])
        assert centre_of(warped) == pytest.approx((x, y), abs=0.02)
        plane = geometry.warp_disparity(np.full((1080, 1440), CAM1_TO_CAM2[k]))
        assert plane[round(y), round(x)] == pytest.approx(x - in_events[k][0], abs=0.02)


def test_mvsec_geometry(tmp_path):
    left = {
        "intrinsics": [226.380185, 226.150029, 173.647081, 133.732715],
        "distortion_coeffs": [-0.0480314, 0.011331, -0.0553782, 0.021501],
        "rectification_matrix": layouts.rotation([-0.0050069, -0.0044851, -0.0150089]).tolist(),
        "projection_matrix": [
            [199.653012, 0, 177.432764, 0],
            [0, 199.653012, 126.812157, 0],
            [0, 0, 1, 0],
        ],
    }
    layouts.mvsec_calibration(tmp_path, (260, 346), left=left)
    geometry = MvsecGeometry(tmp_path)
    warped = geometry.warp_frame(blob((260, 346), (50, 40), 1.2))
    assert centre_of(warped) == pytest.approx((39.811, 27.258), abs=0.05)
    np.testing.assert_allclose(
        geometry.disparity(np.array([2, 0, np.nan])), [9.970886, np.nan, np.nan]
    )


def test_our_dsec_split():
    assert (len(set(dsec.TRAIN)), len(set(dsec.TEST)), len(set(dsec.NIGHT))) == (23, 10, 8)
    assert len({*dsec.TRAIN, *dsec.TEST, *dsec.NIGHT}) == 41


def download(root, dataset, layout="merged"):
    names = (
        ["indoor_flying1", "indoor_flying2"]
        if dataset == "mvsec"
        else ["zurich_city_04_a", "interlaken_00_c"]
    )
    for name, top in zip(names, (300, 120), strict=True):
        fine, times, events = layouts.footage(top, grey=dataset == "mvsec")
        if dataset == "mvsec":
            layouts.mvsec(root, name, fine[::8], times, events)
        else:
            layouts.dsec(root, name, fine[::8], times, events, layout)
    (root / "zurich_city_09_a").mkdir()  # a night sequence
    (root / ".DS_Store").touch()
    return fine, times, events


@pytest.mark.parametrize(
    ("dataset", "layout"),
    [
        ("dsec", "merged"),
        ("dsec", "four roots"),
        ("dsec", "per sequence"),
        ("dsec-small", "merged"),
        ("mvsec", ""),
    ],
)
def test_prepare_gives_back_the_scene_and_trains(dataset, layout, tmp_path, cli):
    root = tmp_path / "télé chargé"
    fine, times, events = download(root, dataset, layout)
    before = snapshot(root)
    cli("prepare", dataset, root)
    assert snapshot(root) == before

    (recording,) = prepared.load_own(tmp_path / "datasets" / dataset, "test", dataset)
    first, second, end = (1, 7, 13) if dataset == "dsec" else (0, 6, 12)
    assert list(recording.exposures) == [(times[first], times[second]), (times[second], times[end])]
    exposed = fine[8 * second : 8 * end + 1]
    assert (np.array(recording.truth(1, 7)) == exposed[::8]).all()
    assert psnr(recording.frame(1), np.mean(exposed, axis=0)) > 38
    expected = events.between(times[second], times[end])
    if dataset == "dsec-small":
        expected = Events(expected.t, expected.x, expected.y, -expected.p)
    assert_same_events(recording.exposure_events(1), expected)
    shift, total = 0 if dataset == "dsec" else 1, np.zeros((40, 57))  # as each rectification has it
    np.add.at(total, (expected.y, expected.x + shift), expected.p)
    np.testing.assert_allclose(polarity_sum(recording, 1), total[:, :56], atol=1e-3)
    if dataset != "dsec-small":
        # DSEC's middle is frame 10, whose map has 14 px at twice the size, over 0.509 m.
        truth = 19.941772 / 10 if dataset == "mvsec" else 14 / 2 * 0.5547969 * 1.9640233
        assert np.isnan(recording.true_disparity(1)[:4]).all()
        np.testing.assert_allclose(recording.true_disparity(1)[6:], truth, atol=0.004)

    config = "stednet/ablations/ex5" if dataset == "dsec-small" else f"stednet/{dataset}"
    flip = f"data.flip_polarity={dataset == 'dsec-small'}"  # as the fixture's events need
    cli(
        "train",
        "--config",
        config,
        *NARROW_STEDNET,
        "train.steps=1",
        "train.crop=24",
        "train.watch_frames=1",
        flip,
        "output=run",
    )
    cli("test", "--checkpoint", "run/last.safetensors")
    results = results_in("run")
    assert results["dataset"]["preparation"][0]["interpolator"] == "opencv-dis"
    assert ("epe" in results["metrics"]) == (dataset != "dsec-small")


def test_an_interrupted_preparation_is_refused_then_finished(tmp_path, cli, refused):
    download(tmp_path / "raw", "dsec")
    frame = tmp_path / "raw/interlaken_00_c/images/left/rectified/000010.png"
    whole = frame.read_bytes()
    cut_off(frame)
    assert "000010.png cannot be read" in refused("prepare", "dsec", "raw", "--workers", 1)
    assert list((tmp_path / "datasets/dsec/test").iterdir()) == []
    test = ["test", "--config", "stednet/dsec", "--method", "blurry", "test.lpips=false"]
    assert "lacks interlaken_00_c. Run the same `evdeblur prepare` again" in refused(*test)
    frame.unlink()
    assert "lacks the files numbered 10" in refused("prepare", "dsec", "raw")
    frame.write_bytes(whole)
    assert "train/zurich_city_04_a is finished already" in cli("prepare", "dsec", "raw")
    assert "2 frame(s)" in cli(*test)

    assert "lies in the input" in refused("prepare", "dsec", "raw", "-o", "raw/out")
    assert "Choose another output" in refused("prepare", "dsec", "raw", "--geometry", "dsec")
    assert "evdeblur prepare dsec" in refused(*test, "data.root=raw")
    assert "was prepared as dsec" in refused(
        *test, "data.name=dsec-small", "data.root=datasets/dsec"
    )


def test_frames_from_an_outside_interpolator(tmp_path, cli, refused):
    fine, _, _ = download(tmp_path / "raw", "mvsec")
    (tmp_path / "raw/indoor_flying1_data.hdf5").unlink()
    cli("prepare", "mvsec", "raw", "--export-frames", "-o", "real")
    assert (load_image(tmp_path / "real/indoor_flying2/000002.png") == fine[16]).all()
    command = ["prepare", "mvsec", "raw", "-o", "out", "--interpolated"]
    assert "8x interpolation of 14 gives 105" in refused(*command, "real")
    for k, frame in enumerate(fine):
        save_image(tmp_path / "rife/indoor_flying2" / f"{k:07d}.png", frame.repeat(3, 2))
        save_image(tmp_path / "backwards/indoor_flying2" / f"{len(fine) - k}.png", frame)
    assert "is not the real frame" in refused(*command, "backwards")
    assert "not the whole benchmark" in cli(*command, "rife")
    (recording,) = prepared.load_own(tmp_path / "out", "test", "mvsec")
    assert (recording.frame(0) == np.rint(np.mean(fine[:49], axis=0))).all()
    assert recording.provenance["interpolator"] == "rife"


# What matters of RIFE's script: it takes every name with "png" in it for a number, needs three
# channels, writes to vid_out/ in the current folder, and may exit before its last frame is written.
RIFE_STAND_IN = """
import argparse, os, cv2
parser = argparse.ArgumentParser()
parser.add_argument("--img")
parser.add_argument("--exp", type=int)
given = parser.parse_args()
names = sorted((n for n in os.listdir(given.img) if "png" in n), key=lambda n: int(n[:-4]))
real = [cv2.imread(f"{given.img}/{n}", cv2.IMREAD_UNCHANGED)[:, :, :3] for n in names]
os.makedirs("vid_out", exist_ok=True)
times = 2**given.exp
for k in range((len(real) - 1) * times):
    (n, step) = divmod(k, times)
    mixed = cv2.addWeighted(real[n], 1 - step / times, real[n + 1], step / times, 0)
    cv2.imwrite(f"vid_out/{k:07d}.png", mixed)
"""


@pytest.mark.parametrize("dataset", ["dsec", "mvsec"])
def test_the_manuals_commands_work_in_their_order(dataset, tmp_path, cli):
    fine, _, _ = download(tmp_path / "raw", dataset)
    save_image(Path("ECCV2022-RIFE/vid_out/0000500.png"), fine[0])  # from a longer sequence
    Path("ECCV2022-RIFE/inference_video.py").write_text(RIFE_STAND_IN)
    page = (ROOT / "docs/datasets.md").read_text().partition("## Preparing DSEC")[2]
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    script = script.replace("/data/DSEC", "raw").replace("dsec", dataset)
    search = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for step in re.split(r"(?m)^(evdeblur .*)$", script):
        if step.startswith("evdeblur"):
            cli(*shlex.split(step, comments=True)[1:], "--workers", 1)
        else:
            subprocess.run(["bash", "-ec", step], env=os.environ | search, check=True)

    (recording,) = prepared.load_own(Path(f"datasets/{dataset}-rife"), "test", dataset)
    real = fine[8:57:8] if dataset == "dsec" else fine[:49:8]
    faded = np.average(real, axis=0, weights=[4.5, 8, 8, 8, 8, 8, 4.5])
    assert np.abs(recording.frame(0) - faded).max() < 1
    assert recording.provenance["interpolator"] == "rife"


def test_rife_may_replace_a_frame_of_a_camera_at_rest(cli):
    fine, times, events = layouts.footage(120, grey=True)
    noise = np.random.default_rng(0).normal(0, 4, (14, 40, 56, 1))
    real = list((fine[0] + noise).clip(0, 255).astype("u1"))
    layouts.mvsec(Path("raw"), "indoor_flying2", real, times, events)
    for k in range(105):
        frame = real[k // 8] if k != 24 else real[2] // 2 + real[4] // 2
        save_image(Path(f"rife/indoor_flying2/{k}.png"), frame)
    cli("prepare", "mvsec", "raw", "--interpolated", "rife", "--workers", 1)


BLURRY = ["test", "--config", "stednet/dsec", "--method", "blurry", "test.lpips=false"]


def test_test_sequences_replace_our_split(cli, refused):
    shutil.copytree(ROOT / "tests/stored/v1/datasets", "datasets")

    def names(split, *tested):
        found = load_split(DataSettings(name="mvsec", test_sequences=tested), split)
        return [recording.name[-1] for recording in found]

    assert (names("train"), names("test")) == (["1"], ["2"])
    assert (names("train", "indoor_flying1"), names("test", "indoor_flying1")) == (["2"], ["1"])
    both = "indoor_flying2", "indoor_flying1"
    assert (names("train", *both), names("test", *both)) == ([], ["1", "2"])

    test = [*BLURRY, "data.name=mvsec"]
    cli(*test, "data.test_sequences=[indoor_flying1]", "output=out")
    assert list(results_in("out")["sequences"]) == ["indoor_flying1"]
    assert results_in("out")["dataset"]["preparation"][0]["split"] == "tested on indoor_flying1"
    assert "names flying1, but" in refused(*test, "data.test_sequences=[flying1]")
    assert "no effect" in refused(*BLURRY, "data.name=gopro", "data.test_sequences=[a]")
    own = DataSettings(name="recording", root="datasets/mvsec", test_sequences=["indoor_flying1"])
    with pytest.warns(UserWarning, match="ignores data.test_sequences"):
        assert load_split(own, "test")[0].name == "indoor_flying2"


def test_dsec_of_version_0_3_opens_and_is_told_apart(tmp_path, cli, refused):
    """stored/dsec holds one download as 0.3.0 prepared it, and with blurs that start on frame 1."""
    shutil.copytree(ROOT / "tests/stored/dsec", ".", dirs_exist_ok=True)
    for root, frame in (("early", 2), ("centred", 4)):
        (recording,) = prepared.load_own(Path(root), "test", "dsec")
        truth = (4 + frame) / 2 * 0.5547969 * 1.9640233
        assert np.nanmedian(recording.true_disparity(0)) == pytest.approx(truth, abs=0.004)
        data = "data.name=dsec", f"data.root={root}", "test.pictures=0"
        printed = cli("test", "--checkpoint", "stednet-small", *data, f"output=runs/{root}")
        assert ("adds to the EPE" in printed) == (root == "early")
    table = cli("table", "stednet-4", "runs", "--format", "markdown")
    assert table.count("50 ms before") == table.count("disparity: of each blur's middle") == 1

    download(tmp_path / "raw", "dsec")
    before = snapshot(Path("early"))
    assert "as evdeblur 0.3 prepared it" in refused("prepare", "dsec", "raw", "-o", "early")
    assert snapshot(Path("early")) == before
    cli("prepare", "dsec", "raw", "-o", "early", "--overwrite", "--workers", 1)
    assert "disparity" in prepared.load_own(Path("early"), "test", "dsec")[0].provenance
