import csv
import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import (
    EPOCH,
    Clip,
    load_image,
    make_clip,
    psnr,
    save_events,
    save_image,
    snapshot,
    write_plain,
)

import evdeblur
from evdeblur.camera import output
from evdeblur.camera.slow_motion import examples
from evdeblur.camera.slow_motion.candidates import DARK, fit_thresholds
from evdeblur.camera.slow_motion.silences import lacks_events_inside
from evdeblur.camera.slow_motion.timeline import Timeline
from evdeblur.data.calibration import Calibration
from evdeblur.data.corrections import correct
from evdeblur.data.events.views import NO_FLIPS, Window
from evdeblur.data.formats.time_table import read_times
from evdeblur.data.simulation.esim import EventCamera, Sensor
from evdeblur.data.simulation.scenes import Scene
from evdeblur.data.simulation.settings import SceneSettings

UNIT = 10_000  # microseconds in an exposure
QUICK = ["--no-calibrate", "--precision", "float32"]


def make_scene(size=(48, 64), **settings):
    settings = {"blur": (6, 8), "gap": (1, 1), "frames": 3, "continuous": True} | settings
    return Scene(SceneSettings(test_size=size, **settings), "test", 0)


def write(scene, folder="rec"):
    recording, last = scene.recording(), scene.bounds(scene.settings.frames - 1)[1]
    events = scene.between(0, last)
    events = replace(events, t=EPOCH + np.rint(events.t * UNIT).astype(np.int64))
    spans = [tuple(EPOCH + round(t * UNIT) for t in span) for span in recording.exposures]
    return write_plain(Path(folder), Clip([*recording.frames], [*recording.sharp], spans, events))


def rows_of(folder):
    return list(csv.DictReader(Path(folder, "slow/times.csv").read_text().splitlines()))


def scores(scene, folder):
    return np.array(
        [
            psnr(
                load_image(Path(folder, "slow", row["file"])),
                scene.instant((float(row["time"]) - EPOCH) / UNIT),
            )
            for row in rows_of(folder)
        ]
    )


def test_slow_motion_beats_the_integral_and_passes_through_the_deblurred_frames(cli):
    write(scene := make_scene())
    said = cli("deblur", "rec", "-o", "out", "--slow", 4, "--video", *QUICK)
    cli("deblur", "rec", "-o", "edi", "--slow", 4, "--method", "edi", "--threshold", 0.2, *QUICK)
    rows = rows_of("out")
    assert [int(row["time"]) - EPOCH for row in rows] == list(range(0, 50_001, 5000))
    assert [k for k, row in enumerate(rows) if row["exposure"] == "between"] == [3, 7]
    assert "11 frame(s)" in said and not any(row["note"] for row in rows)
    assert (scores(scene, "out") > scores(scene, "edi") + 1).all()
    for k in range(3):
        assert (
            Path(f"out/slow/{4 * k + 1:06d}.png").read_bytes()
            == Path(f"out/{k:06d}.png").read_bytes()
        )
    assert cv2.VideoCapture("out/before-after.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 11

    times = EPOCH + np.array([35_000, 0, 25_000, 24_950, 25_050, 35_000])
    got = list(evdeblur.frames_at("rec", times, calibrate=False, precision="float32"))
    for place, k in ((0, 7), (1, 0), (2, 5), (5, 7)):
        assert np.array_equal(got[place], load_image(Path(f"out/slow/{k:06d}.png")))
    assert min(psnr(got[2], got[3]), psnr(got[2], got[4])) > 48  # no jump at the middle


def test_an_interrupted_run_goes_on_to_the_same_files(cli, monkeypatch):
    write(make_scene())
    command = ["deblur", "rec", "--slow", 2, *QUICK, "-o"]
    cli(*command, "whole")
    written, real = [], output.as_png

    def failing(image):
        written.append(image)
        if len(written) == 6:
            raise RuntimeError("killed")
        return real(image)

    monkeypatch.setattr(output, "as_png", failing)
    with pytest.raises(RuntimeError, match="killed"):
        cli(*command, "out")
    cli(*command, "out")
    assert len(written) == 3 + 5 + 1
    for path in Path("whole/slow").iterdir():
        assert path.read_bytes() == Path("out/slow", path.name).read_bytes()


def test_missing_events_are_reported_and_bridged(cli):
    write(scene := make_scene(continuous=False))
    assert "2 instant(s) may be blurry or mistimed: events missing" in cli(
        "deblur", "rec", "-o", "out", "--slow", 4, *QUICK
    )
    assert [k for k, row in enumerate(rows_of("out")) if row["note"]] == [3, 7]
    assert scores(scene, "out")[3] > psnr(scene.instant(1), scene.instant(1.5)) + 2


def test_a_frame_that_lost_events_inside_its_exposure_is_marked(cli):
    folder = write(make_scene())
    events = evdeblur.open_recording(folder).events.between(0, 2 * EPOCH)
    lost = abs(events.t - (EPOCH + 2.4 * UNIT)) < 0.15 * UNIT
    save_events(folder, events[~lost])
    assert "events missing" in cli("deblur", "rec", "-o", "out", "--slow", 8, *QUICK)
    notes = {(float(row["time"]) - EPOCH) / UNIT: row["note"] for row in rows_of("out")}
    assert all(note for time, note in notes.items() if 2 <= time <= 3)
    assert not any(note for time, note in notes.items() if time <= 1 or time >= 4)


@pytest.mark.parametrize("seed", range(12))
def test_lost_events_are_told_from_a_turn_a_pause_between_exposures_and_bursts(seed):
    rng = np.random.default_rng(seed)
    clip = make_clip((64, 96), 3, seed, swing=1, blur=(8, 16), continuous=seed % 2 == 0)
    events = clip.events
    if seed % 3 == 0:
        events = replace(events, t=events.t // 3000 * 3000)

    def damaged(events):
        recording = evdeblur.open_recording(clip.blurry, events=events, exposures=clip.exposures)
        return [lacks_events_inside(recording, k) for k in range(3)]

    assert damaged(events) == [False] * 3
    busiest = np.median(clip.exposure_events(1).t)
    lost = abs(events.t - busiest) < rng.uniform(6000, 12_000)
    assert damaged(events[~lost])[1]


@pytest.mark.parametrize("seed", range(8))
def test_bursts_and_stray_events_on_a_scene_at_rest_are_no_loss(seed):
    """A DAVIS fires a burst of events whenever it reads a frame out.

    The stragglers are too few to count as busy by themselves. More would look like a true loss.
    """
    rng = np.random.default_rng(seed)
    exposures = [(k * 50_000, k * 50_000 + 40_000) for k in range(3)]
    readouts = np.arange(rng.uniform(0, 9000), 150_000, rng.uniform(12_000, 20_000))
    shape = (len(readouts), rng.integers(60, 200))
    stragglers = rng.random(shape) < 0.15
    bursts = readouts[:, None] + rng.random(shape) * np.where(stragglers, 2000, 50)
    strays = rng.uniform(0, 150_000, 40)
    times = np.sort(np.concatenate([bursts.ravel(), strays])).astype(np.int64)
    x, y, polarity = rng.integers(0, [[32], [32], [2]], (3, len(times)))
    recording = evdeblur.open_recording(
        rng.integers(0, 256, (3, 32, 32, 3), np.uint8),
        events={"t": times, "x": x, "y": y, "p": polarity},
        exposures=exposures,
    )
    assert [lacks_events_inside(recording, k) for k in range(3)] == [False] * 3


@pytest.mark.filterwarnings("ignore:Running in overlapping")
def test_tiles_and_grey_16_bit_frames():
    scene = make_scene((40, 150), grey=1, frames=2)
    frames = np.stack([scene.blurry(k)[..., 0] for k in range(2)]).astype(np.uint16) * 257
    given = {"events": vars(scene.between(0, 3)), "exposures": [(0.0, 1.0), (2.0, 3.0)]}
    whole, tiled = (
        next(evdeblur.frames_at(frames, [1.4], tile=tile, calibrate=False, **given))
        for tile in (None, 64)
    )
    assert whole.shape == (40, 150) and whole.dtype == tiled.dtype == np.uint16
    truth = scene.instant(1.4)[..., 0]
    whole, tiled = (psnr((image / 257).round().astype(np.uint8), truth) for image in (whole, tiled))
    assert tiled > whole - 1 > psnr(scene.instant(0.5)[..., 0], truth) + 3


def test_a_stereo_pair_gets_the_instants_inside_its_exposures(cli):
    write(make_scene((48, 96), disparity=(4, 6), frames=2))
    stereo = ["--checkpoint", "stednet-small", *QUICK]
    assert "1 instant(s) lie between" in cli("deblur", "rec", "-o", "out", "--slow", 4, *stereo)
    assert [int(row["time"]) - EPOCH for row in rows_of("out")] == [
        0,
        5000,
        10_000,
        20_000,
        25_000,
        30_000,
    ]
    assert (
        Path("out/slow/000003.png").read_bytes() == Path("out/sequence/0/000001.png").read_bytes()
    )
    with pytest.raises(evdeblur.UserError, match="between exposures"):
        evdeblur.frames_at("rec", [EPOCH + 15_000], "stednet-small", calibrate=False)


def test_simulated_instants_are_scored_by_time(cli, refused):
    scene = make_scene(blur=(3, 3))
    for k in range(14):
        save_image(Path(f"footage/{k:02d}.png"), scene.instant(k / 2))
    cli("simulate", "footage", "-o", "rec", "--average", 5, "--skip", 2, "--instants")
    assert read_times(Path("rec/instants/times.csv")) == [round(k * 1e6 / 240) for k in range(12)]
    cli("deblur", "rec", "-o", "out", "--slow", 7, *QUICK)
    parts = json.loads(cli("score", "out/slow", "rec", "--json"))["sequences"]
    each = [
        psnr(*(load_image(Path(f)) for f in (f"out/slow/{k:06d}.png", f"footage/{k:02d}.png")))
        for k in range(12)
    ]
    assert parts["between"]["metrics"]["psnr"] == pytest.approx(np.mean(each[5:7]), abs=1e-3)
    assert parts["inside"]["metrics"]["psnr"] == pytest.approx(
        np.mean(each[:5] + each[7:]), abs=1e-3
    )
    cli("deblur", "rec", "-o", "other", "--slow", 2, "--method", "edi", *QUICK)
    assert "has no truth at" in refused("score", "other/slow", "rec")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("5\n", "lie outside"),
        ("", "holds no times"),
        ("1\nsoon\n", "line 2"),
        ("1 2\n", "one time"),
        ("time\nNaN\n1\n", "line 2"),
    ],
)
def test_bad_times_are_refused_before_anything_is_written(refused, text, cause):
    write(make_scene(frames=1))
    Path("times.txt").write_text(text)
    before = snapshot(Path())
    assert cause in refused("deblur", "rec", "-o", "out", "--at", "times.txt", *QUICK)
    assert snapshot(Path()) == before


@pytest.mark.parametrize("seed", range(8))
def test_even_instants_hold_every_middle_whatever_the_events_clock(seed):
    rng = np.random.default_rng(seed)
    count, periods = int(rng.integers(1, 9)), [1, 1, 2, 1, 1]  # one frame was dropped
    starts = rng.uniform(0, 1e6) + np.cumsum([0, *periods]) * 40 + rng.uniform(-1, 1, 6)
    spans = [(start, start + 20) for start in starts]
    recording = replace(make_scene(frames=6).recording(), exposures=spans)
    fix = Calibration(time_offset=rng.normal(0, 100), time_scale=10 ** rng.uniform(-3, 3))
    times = Timeline(correct(recording, fix)).evenly(count)
    places = abs(times[:, None] - (starts + 10)).argmin(0)
    assert times[places] == pytest.approx(starts + 10, abs=1e-6)
    assert np.diff(places).tolist() == [count * n for n in periods]
    assert -0.1 < times[0] - starts[0] < 43 / count


def test_both_thresholds_are_found_from_two_frames():
    scene, times = make_scene((64, 96)), np.linspace(0, 1, 12)
    video = np.stack([scene.instant(t).mean(2) / 255 for t in times]).astype(np.float32)
    sensor = Sensor(threshold=0.05, threshold_sigma=0, imbalance=1.44, dark_level=DARK)
    events = EventCamera(sensor, (64, 96), np.random.default_rng(0)).watch(video, times)
    counts = np.zeros((2, 64, 96), np.float32)
    np.add.at(counts, ((events.p < 0).astype(int), events.y, events.x), 1)
    assert fit_thresholds([(video[0], video[-1], counts)]) == pytest.approx([0.06, 0.0417], rel=0.2)


def test_an_instants_planes_are_the_same_bits_each_time():
    """A resumed run needs that."""
    scenes = SceneSettings(train_scenes=2, size=(48, 48))
    of_two_frames = examples.interpolator_examples("train", scenes)[examples.INSTANTS :: 4]

    def planes():
        return [e.sample(Window(0, 0, 48, 48), NO_FLIPS)["planes"].numpy() for e in of_two_frames]

    assert np.array_equal(planes(), planes())
