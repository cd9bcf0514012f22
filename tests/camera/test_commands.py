"""What each command does about a misfit."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import (
    TOY,
    load_image,
    make_rig,
    on_recordings,
    psnr,
    results_in,
    save_events,
    snapshot,
    write_plain,
)

import evdeblur
from evdeblur.camera.calibration.estimation import faults
from evdeblur.data.calibration import Calibration
from evdeblur.data.corrections import correct
from evdeblur.data.events.arrays import Events


@pytest.fixture(scope="module")
def rigs():
    return [make_rig(number, (64, 96), 4, threshold=(0.3, 0.3)) for number in (2, 5)]


def crooked(folder, clip, late=12_000):
    """Mirrored, late and with the other polarity."""
    e = clip.events
    save_events(write_plain(Path(folder), clip), Events(e.t + late, 95 - e.x, e.y, -e.p))
    return Path(folder)


def edi(root, *overrides):
    data = ["data.name=recording", f"data.root={root}", "output=tested", *overrides]
    return ["test", "--config", "demo", "--method", "edi", *data]


def test_deblur_mends_says_so_and_records_it(rigs, cli, refused):
    command = ["deblur", crooked("scene", rigs[0]), "-o", "out", "--method", "edi"]
    assert "polarity is flipped" in refused(*command, "--no-calibrate")
    said = cli(*command)
    assert re.search("Calibrated: .*flipped; .* late by .*; .* mirrored", said)
    found = json.loads(Path("out/deblur.json").read_text())["calibration"]
    assert found["time_offset"] == pytest.approx(-12_000, abs=1500)
    assert (found["flip_polarity"], found["homography"][0]) == (True, [-1, 0, 95])
    cli(
        *command[:3],
        "given",
        *command[4:],
        "--threshold",
        re.search(r"threshold of (\S+)\.", said)[1],
    )
    cli(*command[:3], "usual", *command[4:], "--threshold", 0.2)
    ours, given, usual = (load_image(Path(f, "000001.png")) for f in ("out", "given", "usual"))
    assert (ours == given).all()
    assert psnr(ours, rigs[0].sharp[1][3]) > psnr(usual, rigs[0].sharp[1][3])


def test_what_the_user_gives_is_kept_or_refused(rigs, cli, refused):
    command = ["deblur", crooked("scene", rigs[0]), "-o", "out", "--method", "edi"]
    assert "Kept as given, though the events are late" in cli(*command, "--time-offset=-9500")
    assert json.loads(Path("out/deblur.json").read_text())["calibration"]["time_offset"] == -9500
    assert "leave out --time-offset" in refused(*command, "--time-offset=5000")
    assert "leave out --swap-xy" in refused(*command, "--swap-xy")
    Path("scene/homography.txt").write_text("1 0 0\n0 1 0\n0 0 1")
    assert "leave out --homography" in refused(*command)
    assert "do not fit" in cli(*command, "--allow-misfit", "--overwrite")


def test_one_calibration_serves_a_rigs_other_recordings_and_every_command(rigs, cli, refused):
    first, other = crooked("rig/train/a", rigs[0]), crooked("rig/test/b", rigs[1])
    for command in (edi("rig"), ["train", *on_recordings(TOY, "rig")]):
        assert re.search("polarity is flipped.*evdeblur calibrate", refused(*command))
    cli("calibrate", first, "-o", "rig/calibration.yaml")
    assert yaml.safe_load(Path("rig/calibration.yaml").read_text())["flip_polarity"]
    assert load_image(Path("rig/calibration.png")).shape[1] == 2 * 96 + 4
    before = snapshot(Path("rig"))
    assert "--overwrite" in refused("calibrate", other, "-o", "rig/calibration.yaml")
    assert snapshot(Path("rig")) == before

    cli("train", *on_recordings(TOY, "rig"), "train.steps=1")
    assert "No problems found" in cli("check", other)
    cli(
        "test",
        "--checkpoint",
        "cmta-small",
        "data.name=recording",
        "data.root=rig",
        "output=tested",
    )
    assert "Calibrated" not in cli("deblur", other, "-o", "out", "--precision", "float32")
    cli("score", "out", other, "-o", "scored")
    assert results_in("scored")["metrics"] == results_in("tested")["metrics"]
    blurry = np.mean([psnr(b, s[3]) for b, s in zip(rigs[1].blurry, rigs[1].sharp, strict=True)])
    assert results_in("tested")["metrics"]["psnr"] > blurry + 3

    elsewhere = crooked("another day", rigs[1], late=10**9)
    printed = cli("deblur", elsewhere, "-o", "again", "--calibration", "rig/calibration.yaml")
    assert re.search(r"Calibrated: the events are late by \d+\.\n", printed)


def test_another_tools_calibration_file_is_left_alone(plain, cli):
    (plain / "calibration.yaml").write_text("%YAML:1.0\ncamera_matrix: !!opencv-matrix\n  rows: 3")
    assert "Applied" not in cli("deblur", plain, "-o", "out", "--method", "edi")


def test_train_and_test_refuse_a_clear_misfit_unless_the_config_asks_for_it(rigs, cli, refused):
    clip, folder = rigs[0], write_plain(Path("scene"), rigs[0])
    for asked in ("data.flip_polarity=true", "data.time_offset=20000"):
        cli(*edi(folder, asked))
    e = clip.events
    for fields, cause in [({"t": e.t + 9000}, "late by"), ({"y": (e.y + 3) % 64}, "shifted by")]:
        save_events(folder, e, **fields)
        assert cause in refused(*edi(folder))
    cli(*edi(folder, "data.allow_misfit=true"))
    assert results_in("tested")["dataset"]["preparation"] == []  # and nothing was corrected
    save_events(folder, e[:0])
    assert "no events at all" in refused(*edi(folder))


def test_a_published_dataset_is_never_refused_for_its_fit(cli):
    import layouts

    clip = make_rig(2, (64, 96), 6, gap=0)
    e, test = clip.events, ["test", "--config", "cmta/gopro", "--method", "edi", "data.root=gopro"]
    layouts.gopro(Path("gopro"), "test", clip)
    assert "fit poorly" not in cli(*test)
    layouts.gopro(Path("gopro"), "test", clip._replace(events=Events(e.t, e.x, e.y, -e.p)))
    assert re.search("fit poorly.*used as they stand", cli(*test, "output=again"))


def test_stated_exposures_beat_the_rigs_but_not_an_option(plain, clip):
    (plain.parent / "calibration.yaml").write_text("exposure: 20000")
    assert list(evdeblur.open_recording(plain).exposures) == clip.exposures
    start, end = evdeblur.open_recording(plain, exposure=20_000).exposures[0]
    assert end - start == 20_000
    stamps = [start for start, _ in clip.exposures]
    rig = {"calibration": plain.parent / "calibration.yaml"}
    assert evdeblur.open_recording(
        clip.blurry, events=clip.events, exposures=stamps, **rig
    ).exposures[0] == (stamps[0] - 10_000, stamps[0] + 10_000)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("homography: [[1, 0, 2], [0, 1, 0], [0, 0, 1]]", "homography"),
        (
            "\ufeff# mine\r\n  homography:\r\n  - [1, 0, 2]\r\n  - [0, 1, 0]\r\n  - [0, 0, 1]\r\n",
            "homography",
        ),
        ('{"time_offset": 5}', "time_offset"),
        ("---\nstereo: true", "stereo"),
        ("threshold: 0.3", "threshold"),
    ],
)
def test_a_typed_calibration_with_few_keys_is_applied(plain, text, key):
    (plain / "calibration.yaml").write_bytes(text.encode())
    assert list(evdeblur.open_recording(plain).applied.calibration.changes()) == [key]


def test_a_misspelt_key_is_an_error(plain):
    (plain / "calibration.yaml").write_text("time_ofset: 5")
    with pytest.raises(evdeblur.UserError, match="time_offset"):
        evdeblur.open_recording(plain)


def test_a_colour_mosaic_is_refused_by_name(rigs, refused):
    pattern = np.tile([[0.6, 1], [1, 0.8]], (32, 48))[..., None]
    raw = [(frame[..., 1:2] * pattern).astype("u1") for frame in rigs[0].blurry]
    folder = write_plain(Path("scene"), rigs[0]._replace(blurry=raw))
    assert "Bayer" in refused("deblur", folder, "-o", "out")


def test_blurry_frames_are_no_source_of_truth(rigs, refused):
    command = ["simulate", write_plain(Path("scene"), rigs[0]), "--real-events", "--average", 3]
    assert "blurry themselves" in refused(*command, "-o", "pairs")
    assert not Path("pairs").exists()


def test_check_measures_a_shift(rigs, refused):
    e = rigs[0].events
    save_events(write_plain(Path("scene"), rigs[0]), e[e.y > 1], y=e.y[e.y > 1] - 2)
    found = re.search(r"shifted by \((\S+), (\S+)\) px", refused("check", "scene"))
    assert [float(value) for value in found.groups()] == pytest.approx([0, -2], abs=0.25)


@pytest.mark.parametrize(
    ("unit", "delay", "stated"),
    [(1, 2961.313042, "2961"), (1e-6, 0.002961313042, "0.002961"), (1, 1e9 + 7.3, "1000000007")],
)
def test_a_delay_is_stated_to_a_useful_precision(unit, delay, stated, rigs):
    clip = rigs[0]
    given = evdeblur.open_recording(
        clip.blurry,
        events={"t": np.arange(4) * unit, "x": [0, 1, 2, 3], "y": [0] * 4, "p": [0, 1, 0, 1]},
        exposures=[(k * 50_000 * unit, (k * 50_000 + 40_000) * unit) for k in range(4)],
    )
    found = correct(given, Calibration(time_offset=-delay))
    assert faults(given, found)["time_offset"].split(" (")[0] == f"the events are late by {stated}"
