from pathlib import Path

import numpy as np
import pytest
from helpers import psnr, save_events, save_image

import evdeblur
from evdeblur.data.events.arrays import Events
from evdeblur.data.io.images import to_grey
from evdeblur.data.simulation.esim import EventCamera, Sensor
from evdeblur.data.simulation.photos import photograph

STEP = 2  # pixels between recorded frames


def record(folder, count=11, unit=0.04, origin=1.6e9, dropped=()):
    """A slow pan, in Unix seconds. Returns the view at each pixel of its way, and the events."""
    photo = (photograph("astronaut.png", False) * 255).round().astype("u1")
    views = np.array([photo[100:148, 150 + k : 214 + k] for k in range(STEP * (count - 1) + 1)])
    camera = EventCamera(Sensor(), (48, 64), np.random.default_rng(0))
    seen = camera.watch(to_grey(views), np.arange(len(views)) / STEP)
    events = Events((origin + seen.t * unit).astype(type(origin)), seen.x, seen.y, seen.p)
    rows = ["file,start,end"]
    for k in sorted(set(range(count)) - set(dropped)):
        save_image(Path(folder, "frames", f"{k}.png"), views[STEP * k])
        start, end = (type(origin)(origin + (k + side) * unit) for side in (-0.05, 0.05))
        rows.append(f"{k}.png,{start!r},{end!r}")
    Path(folder, "exposures.csv").write_text("\n".join(rows))
    save_events(Path(folder), events)
    return views, seen


@pytest.mark.parametrize(("unit", "origin"), [(0.04, 1.6e9), (40_000, 1_600_000_000_000_000)])
def test_pairs_have_the_true_blur_a_recorded_truth_and_the_cameras_events(cli, unit, origin):
    views, events = record("slow", unit=unit, origin=origin)
    cli("simulate", "slow", "--real-events", "-o", "pairs", "--average", 5, "--sharp-frames", 3)
    pairs = evdeblur.open_recording("pairs")
    assert list(pairs.exposures) == [(2000, 162_000), (202_000, 362_000)]
    assert (np.array(pairs.truth(1, 3)) == views[[10, 14, 18]]).all()
    true_blur = (views[10:18] / 2 + views[11:19] / 2).mean(0)
    assert psnr(pairs.frame(1)[:, 4:-4], true_blur[:, 4:-4]) > 42
    kept = pairs.events.between(0, 10**9)
    assert kept.t == pytest.approx(2000 + 40_000 * events.between(0, 9).t, abs=1.5)
    assert (kept.x == events.between(0, 9).x).all()


def test_a_homography_goes_along(cli):
    record("slow", 7)
    matrix = [[1, 0, 0.5], [0, 1, 0], [0, 0, 1]]
    np.savetxt("shift.txt", matrix)
    cli("simulate", "slow", "--real-events", "-o", "pairs", "--homography", "shift.txt")
    assert evdeblur.open_recording("pairs").homography.tolist() == matrix


def test_a_blur_over_a_dropped_frame_is_left_out(cli):
    views, _ = record("slow", dropped=[2])
    with pytest.warns(UserWarning, match="1 of 2 blurs"):
        cli("simulate", "slow", "--real-events", "-o", "pairs", "--average", 5)
    assert (evdeblur.open_recording("pairs").truth(0)[0] == views[16]).all()


def test_what_cannot_work_is_refused(refused):
    record("slow", 5)
    command = ["simulate", "slow", "--real-events", "-o", "pairs"]
    assert "one blur needs 7" in refused(*command)
    assert "slow" in refused(*command, "--average", 3, "--time-offset", 100)
    assert "lies in the input" in refused(*command, "-o", "slow/pairs")
    assert not Path("pairs").exists()
